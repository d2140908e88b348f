"""Where networks run, and in which precision they train there."""

import copy
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray

from gengdi.runtime import threads

T = TypeVar("T")

_gpu_copies: WeakKeyDictionary[torch.nn.Module, torch.nn.Module] = WeakKeyDictionary()
_gpu_lock = threading.Lock()


@cache
def choose_device() -> torch.device:
    """PyTorch calls a GPU available even if this build has no code for it."""
    if torch.cuda.is_available():
        with suppress(RuntimeError):
            torch.ones(1, device="cuda").add_(1).item()
            return torch.device("cuda")
    return torch.device("cpu")


def device_of(network: torch.nn.Module) -> torch.device:
    return next(network.parameters()).device


def run_inference(network: torch.nn.Module, work: Callable[[Any], T]) -> T:
    """Runs `work` on a copy of the network on the GPU, or on the CPU if its memory runs out."""
    if (device := choose_device()).type != "cpu":
        with _gpu_lock, suppress(torch.OutOfMemoryError):
            if network not in _gpu_copies:
                _gpu_copies[network] = copy.deepcopy(network).to(device)
            with torch.inference_mode():
                return work(_gpu_copies[network])
    with torch.inference_mode(), torch_threads():
        return work(network)


def training_dtype(device: torch.device) -> torch.dtype:
    """16 bits where the processor has them. Emulated, they are many times slower than 32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16
    return torch.bfloat16 if _has_bfloat16() else torch.float32


def _has_bfloat16() -> bool:
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.cpu._is_avx512_bf16_supported()  # Older releases have only this name for it.


def apply(network: torch.nn.Module, tiles: NDArray[np.float32]) -> torch.Tensor:
    placed = torch.from_numpy(tiles).to(device_of(network))
    return network(placed.contiguous(memory_format=torch.channels_last))


def weights_of(network: torch.nn.Module) -> dict[str, NDArray[Any]]:
    return {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}


def with_weights(network: torch.nn.Module, weights: Mapping[str, NDArray[Any]]) -> torch.nn.Module:
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return network


@contextmanager
def torch_threads() -> Iterator[None]:
    """Sets PyTorch's threads. Inside a tile it has one, so that results do not depend on them."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads.count())
    try:
        yield
    finally:
        torch.set_num_threads(before)
