"""Muon (Jordan et al. 2024): momentum whose steps are made orthogonal, for convolutions too.

It converges faster than AdamW on a budget of minutes. Its steps are scaled so that both take the
same learning rate (Liu et al. 2025).
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from gengdi.learn.nn.device import training_dtype

MOMENTUM = 0.9


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values near 1, by four Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    ortho = (matrix / (matrix.norm() + 1e-7)).to(training_dtype(matrix.device))
    for _ in range(4):
        gram = ortho @ ortho.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        ortho = torch.addmm(ortho, polynomial, ortho, beta=3.4445)
    return ortho.float()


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
            # The input channels go last, which is how convolutions are stored.
            nesterov = weight.grad.lerp(momentum, MOMENTUM).movedim(1, -1)
            update = orthogonalised(nesterov.flatten(1))
            size = 0.2 * max(update.shape) ** 0.5
            weight.mul_(1 - group["lr"] * group["decay"])
            weight.add_(update.reshape(nesterov.shape).movedim(-1, 1), alpha=-group["lr"] * size)
