"""Mish (Misra 2020): x * tanh(ln(1 + exp(x))), which unlike ReLU lets negative values through."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class _BySigmoid(torch.autograd.Function):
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
    def backward(context: Any, slope: Tensor) -> Tensor:
        return slope * context.saved_tensors[0]


class Mish(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return _BySigmoid.apply(x) if x.is_cpu else functional.mish(x)
