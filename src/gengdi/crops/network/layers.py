"""The convolutions and activations that all parts of the network share."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from gengdi.crops.network.architecture import Architecture


class _MishFromSigmoid(torch.autograd.Function):
    """With s = sigmoid(x) and n = s (2 - s), the tanh is n / (2 - n).

    PyTorch's own three transcendental functions would take a third of a step on a CPU.
    """

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        s = torch.sigmoid(x)
        tanh = (2 - s).mul_(s)
        tanh.div_(2 - tanh)
        if context.needs_input_grad[0]:
            s.mul_(x)
            context.save_for_backward(s.addcmul_(s * tanh, tanh, value=-1).add_(tanh))
        return tanh.mul_(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return gradient * context.saved_tensors[0]


class Mish(nn.Module):
    """x * tanh(ln(1 + exp(x))), which unlike ReLU lets negative values through (Misra 2020)."""

    def forward(self, x: Tensor) -> Tensor:
        return _MishFromSigmoid.apply(x) if x.is_cpu else functional.mish(x)


def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    """A convolution without a bias, with He initialisation."""
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return layer


def activation(architecture: Architecture) -> nn.Module:
    return Mish() if architecture.mish else nn.ReLU()


def conv_block(inputs: int, outputs: int, size: int, architecture: Architecture) -> nn.Sequential:
    layers = convolution(inputs, outputs, size), nn.BatchNorm2d(outputs), activation(architecture)
    return nn.Sequential(*layers)


def upsampled(x: Tensor, like: Tensor) -> Tensor:
    same = x.shape[2:] == like.shape[2:]
    return x if same else functional.interpolate(x, like.shape[2:], mode="bilinear")
