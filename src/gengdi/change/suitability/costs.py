"""Each class's probability map, kept on disk: in memory it would be the largest result by far."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi.change.suitability.scoring import CHANCES, Costs
from gengdi.core.arrays import Mask
from gengdi.runtime.scratch import ScratchRaster
from gengdi.runtime.tiles import Cells, Window, map_jobs

STRIP = 64  # rows


class Growth:
    def __init__(self, costs: Costs, mapped: Mask) -> None:
        height, width, classes = costs.shape
        self._planes, self._mapped = ScratchRaster((classes * height, width), np.uint16), mapped

        def store(top: int) -> None:
            for position in range(classes):
                strip = costs[top : top + STRIP, :, position]
                self._planes[position * height + top :, :] = strip

        map_jobs(store, range(0, height, STRIP))

    def of(self, position: int) -> Cells:
        return _Plane(self._planes, position * len(self._mapped), self._mapped)


@dataclass(frozen=True)
class _Plane:
    planes: ScratchRaster
    top: int
    mapped: Mask

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mapped.shape

    def __getitem__(self, window: Window) -> NDArray[np.float32]:
        top, bottom, step = window[0].indices(len(self.mapped))
        costs = self.planes[self.top + top : self.top + bottom : step, window[1]]
        return np.where(self.mapped[window], CHANCES.take(costs), np.float32(np.nan))
