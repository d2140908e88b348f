"""ImageNet weights for a ResNet, widened to any channels."""

import pickle
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from gengdi.core.errors import InputError
from gengdi.crops.network.design import Design
from gengdi.crops.network.resnet import ResNet

FILE = "model.safetensors"
SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
COLOURS = ("red", "green", "blue")

Weights = dict[str, Tensor]


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, FILE))
    except Exception as error:  # the hub's, its HTTP library's or the system's
        raise InputError(
            f"{name} is no folder here, and could not be downloaded ({type(error).__name__}). On a "
            f"machine with internet, save https://huggingface.co/{name}/resolve/main/{FILE} into a "
            'folder, and give that as `weights`. Or set weights = "none"'
        ) from None


def find_weights(source: str | Path, backbone: str) -> Path:
    if isinstance(source, str):
        return _download(f"timm/{backbone}.a1_in1k" if source == "imagenet" else source)
    if source.is_file():
        return source
    if files := [path for suffix in SUFFIXES for path in sorted(source.glob(f"*{suffix}"))]:
        return files[0]
    raise InputError(f"{source} is no file, and no folder with a {FILE}")


def read_weights(path: Path, backbone: str) -> Weights:
    """As timm and torchvision name them."""
    try:
        if path.suffix == ".safetensors":
            found = load_file(path)
        else:
            found = torch.load(path, map_location="cpu", weights_only=True)
    except (SafetensorError, RuntimeError, EOFError, pickle.UnpicklingError):
        raise InputError(f"{path.name} holds no weights, or is damaged") from None
    with torch.device("meta"):
        wanted = ResNet(len(COLOURS), Design(backbone, 4, 256)).state_dict()
    shapes = {name: own.shape for name, own in wanted.items() if own.ndim}
    stages = {name: own.shape for name, own in found.items() if name in shapes or "layer" in name}
    if {name: shape for name, shape in stages.items() if shape} != shapes:
        raise InputError(
            f"{path.name} holds no {backbone}; set `backbone` to the one that it holds"
        )
    return {name: found[name] for name in shapes}


def widened(first: Tensor, channels: Sequence[str]) -> Tensor:
    """Red, green and blue keep their filters, and each other channel takes their mean.

    All are then scaled, so that an image that is the same in every channel gives what it did.
    """
    own = [first[:, COLOURS.index(name)] if name in COLOURS else first.mean(1) for name in channels]
    return torch.stack(own, 1) * len(COLOURS) / len(channels)


def start_from(backbone: ResNet, weights: Weights, channels: Sequence[str]) -> None:
    first = {"conv1.weight": widened(weights["conv1.weight"], channels)}
    backbone.load_state_dict(backbone.state_dict() | weights | first)
