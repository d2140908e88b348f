"""What a network's training costs on this machine's CPU, from one small step."""

import time
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gengdi.learn.nn.device import torch_threads, training_dtype
from gengdi.learn.nn.folding import channels_last

TILES = 2  # Batch normalisation needs two.
PARAMETER_COPIES = 6  # The weights, their gradients, the optimiser's state and two checkpoints.


class StepCost(NamedTuple):
    seconds_per_pixel: float
    bytes_per_pixel: float
    parameter_bytes: int


def measure_step(build: Callable[[], nn.Module], channels: int, side: int) -> StepCost:
    dtype, activations = training_dtype(torch.device("cpu")), dict[int, int]()

    def count(tensor: Tensor) -> Tensor:
        if tensor.shape[:1] == (TILES,):
            activations[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    def step() -> float:
        activations.clear()
        began = time.perf_counter()
        with (
            torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor),
            torch.autocast("cpu", dtype, dtype != torch.float32),
        ):
            scores = network(tiles)
        scores.float().mean().backward()
        return time.perf_counter() - began

    with torch.random.fork_rng([]), torch_threads():
        network = channels_last(build())
        tiles = torch.randn(TILES, side, side, channels).permute(0, 3, 1, 2)
        seconds = min(step(), step())  # The first step also prepares the kernels.
    weights = sum(parameter.nbytes for parameter in network.parameters())
    pixels = TILES * side**2
    activation_bytes = sum(activations.values())
    return StepCost(seconds / pixels, activation_bytes / pixels, PARAMETER_COPIES * weights)
