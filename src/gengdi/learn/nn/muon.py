"""Muon (Jordan et al. 2024): momentum whose steps are made orthogonal, for convolutions too.

On a budget of minutes it gets further than AdamW. Steps are scaled so that both take the same rate
(Liu et al. 2025).
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from gengdi.learn.nn.device import training_dtype

MOMENTUM = 0.9


def orthogonalised(matrix: Tensor) -> Tensor:
    """With singular values near 1, by four Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    x = (matrix / (matrix.norm() + 1e-7)).to(training_dtype(matrix.device))
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.float()


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], rate: float, decay: float) -> None:
        super().__init__(weights, {"lr": rate, "decay": decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
            # Inputs last, as convolutions are stored.
            ahead = weight.grad.lerp(momentum, MOMENTUM).movedim(1, -1)
            move = orthogonalised(ahead.flatten(1))
            size = 0.2 * max(move.shape) ** 0.5
            weight.mul_(1 - group["lr"] * group["decay"])
            weight.add_(move.reshape(ahead.shape).movedim(-1, 1), alpha=-group["lr"] * size)
