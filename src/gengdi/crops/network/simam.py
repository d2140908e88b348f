"""SimAM (Yang et al. 2021): parameter-free attention to what stands out in its channel."""

import torch
from torch import Tensor, nn
from torch.nn import functional

REGULARISER = 1e-4


class SimAM(nn.Module):
    """x * sigmoid((x - mean)² / (4 (variance + lambda)) + 1/2), per channel.

    In training, mean and variance are the tile's. In a larger image they would depend on where it
    was cut, and draw seams. So in prediction they are those of a window of about a tile around
    each place (Chu et al. 2022), taken on a lattice of `step` features.
    """

    def __init__(self, tile: int, step: int) -> None:
        super().__init__()
        self._step, self._window = step, (tile // step - 1) | 1

    def _local_mean(self, x: Tensor) -> Tensor:
        cells = functional.avg_pool2d(x, self._step).float()
        return functional.avg_pool2d(cells, self._window, 1, self._window // 2, False, False)

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            squares = (x - x.mean((2, 3), keepdim=True)).square()
            scale = 0.25 / (squares.mean((2, 3), keepdim=True) + REGULARISER)
            return x * torch.sigmoid(squares * scale + 0.5)
        mean, square = self._local_mean(x), self._local_mean(x.square())
        scale = 0.25 / ((square - mean.square()).clamp(min=0) + REGULARISER)
        mean, scale = (
            functional.interpolate(coarse.to(x.dtype), x.shape[2:], mode="bilinear")
            for coarse in (mean, scale)
        )
        return mean.sub_(x).square_().mul_(scale).add_(0.5).sigmoid_().mul_(x)
