"""ImageNet weights for a ResNet, widened to any channels."""

import pickle
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from gengdi.core import InputError
from gengdi.crops.network.architecture import Architecture
from gengdi.crops.network.resnet import ResNet

FILE = "model.safetensors"
SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
COLOURS = ("red", "green", "blue")

Weights = dict[str, Tensor]


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, FILE))
    except Exception as error:  # The hub, its HTTP library and the system each raise their own.
        cause = type(error).__name__
        raise InputError("crops.network.no_download", name=name, cause=cause, file=FILE) from None


def find_weights(source: str | Path, backbone: str) -> Path:
    if isinstance(source, str):
        return _download(f"timm/{backbone}.a1_in1k" if source == "imagenet" else source)
    if source.is_file():
        return source
    if files := [path for suffix in SUFFIXES for path in sorted(source.glob(f"*{suffix}"))]:
        return files[0]
    raise InputError("crops.network.no_file", path=source, file=FILE)


def read_weights(path: Path, backbone: str) -> Weights:
    """The backbone's weights, under the names that timm and torchvision give them."""
    try:
        if path.suffix == ".safetensors":
            stored = load_file(path)
        else:
            stored = torch.load(path, map_location="cpu", weights_only=True)
    except (SafetensorError, RuntimeError, EOFError, pickle.UnpicklingError):
        raise InputError("crops.network.damaged", name=path.name) from None
    with torch.device("meta"):
        expected = ResNet(len(COLOURS), Architecture(backbone, 4, 256)).state_dict()
    shapes = {name: tensor.shape for name, tensor in expected.items() if tensor.ndim}
    stages = {name: stored[name].shape for name in stored if name in shapes or "layer" in name}
    if {name: shape for name, shape in stages.items() if shape} != shapes:
        raise InputError("crops.network.other_backbone", name=path.name, backbone=backbone)
    return {name: stored[name] for name in shapes}


def widened(first_layer: Tensor, channels: Sequence[str]) -> Tensor:
    """Red, green and blue keep their filters, and each other channel takes their mean.

    All are then scaled, so that an image that is the same in every channel gives what it did.
    """
    colours, mean = dict(zip(COLOURS, first_layer.unbind(1), strict=True)), first_layer.mean(1)
    filters = [colours.get(name, mean) for name in channels]
    return torch.stack(filters, 1) * len(COLOURS) / len(channels)


def start_from(backbone: ResNet, weights: Weights, channels: Sequence[str]) -> None:
    first_layer = {"conv1.weight": widened(weights["conv1.weight"], channels)}
    backbone.load_state_dict(backbone.state_dict() | weights | first_layer)
