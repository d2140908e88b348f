"""The convolutions and activations that all parts of the network share."""

from torch import Tensor, nn
from torch.nn import functional

from gengdi.crops.network.design import Design
from gengdi.crops.network.mish import Mish


def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    """With He's initialisation."""
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return layer


def activation(design: Design) -> nn.Module:
    return Mish() if design.mish else nn.ReLU()


def unit(inputs: int, outputs: int, size: int, design: Design) -> nn.Sequential:
    layers = convolution(inputs, outputs, size), nn.BatchNorm2d(outputs), activation(design)
    return nn.Sequential(*layers)


def enlarged(x: Tensor, like: Tensor) -> Tensor:
    same = x.shape[2:] == like.shape[2:]
    return x if same else functional.interpolate(x, like.shape[2:], mode="bilinear")
