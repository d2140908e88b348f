"""The one function through which per-cell work runs, a tile at a time, on Dask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

import dask
import numpy as np
from dask.system import CPU_COUNT
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from gengdi import progress

J = TypeVar("J")
T = TypeVar("T")
Shape = tuple[int, int]
Window = tuple[slice, slice]

TILE_SHAPE = (512, 1024)


class Cells(Protocol):
    """A raster that gives up a window at a time: an array, or something lazier."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, window: Window, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Tile:
    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> Shape:
        return self.bottom - self.top, self.right - self.left

    @property
    def window(self) -> Window:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def ranges(self) -> tuple[Shape, Shape]:
        """The window as rasterio takes it."""
        return (self.top, self.bottom), (self.left, self.right)

    @property
    def is_empty(self) -> bool:
        return min(self.shape) <= 0

    def grown(self, halo: int) -> "Tile":
        return Tile(self.top - halo, self.left - halo, self.bottom + halo, self.right + halo)

    def clipped(self, shape: tuple[int, ...]) -> "Tile":
        top, bottom = (min(max(row, 0), shape[0]) for row in (self.top, self.bottom))
        left, right = (min(max(column, 0), shape[1]) for column in (self.left, self.right))
        return Tile(top, left, bottom, right)

    def within(self, outer: "Tile") -> Window:
        """This tile's window in an array that holds `outer`."""
        rows = slice(self.top - outer.top, self.bottom - outer.top)
        return rows, slice(self.left - outer.left, self.right - outer.left)

    def thinned(self, factor: int) -> tuple["Tile", Window]:
        """Its part of an overview of every `factor`th row and column, and its own such cells."""
        small = Tile(
            *(-(-edge // factor) for edge in (self.top, self.left, self.bottom, self.right))
        )
        return small, (
            slice(-self.top % factor, None, factor),
            slice(-self.left % factor, None, factor),
        )

    def read(self, cells: Cells, halo: int = 0, fill: float = 0) -> NDArray[Any]:
        """This tile of a raster with `halo` cells around it, and `fill` beyond the edges."""
        wanted = self.grown(halo)
        found = wanted.clipped(cells.shape)
        margins = (
            (found.top - wanted.top, wanted.bottom - found.bottom),
            (found.left - wanted.left, wanted.right - found.right),
        )
        return np.pad(cells[found.window], margins, constant_values=fill)

    def cell_numbers(self, width: int) -> NDArray[np.int64]:
        """Each cell's position in the whole map, counted along the rows."""
        rows = np.arange(self.top, self.bottom, dtype=np.int64)
        return rows[:, None] * width + np.arange(self.left, self.right)


def map_tiles(
    work: Callable[[Tile], T],
    shape: tuple[int, ...],
    *,
    into: Any = None,
    label: str | None = None,
    tile_shape: Shape | None = None,
    most_threads: int | None = None,
) -> list[T]:
    """Run `work` on each tile of a map, and return the results in reading order.

    With `into`, each result is stored in its window of that raster and not kept. `work` runs on
    several threads at once, so the kernels that it calls are serial and release the GIL.
    """
    height, width = tile_shape or TILE_SHAPE
    tiles = [
        Tile(top, left, top + height, left + width).clipped(shape)
        for top in range(0, shape[0], height)
        for left in range(0, shape[1], width)
    ]
    if into is None:
        return map_jobs(work, tiles, label, most_threads)
    map_jobs(lambda tile: into.__setitem__(tile.window, work(tile)), tiles, label, most_threads)
    return []


def map_jobs(
    work: Callable[[J], T],
    jobs: Sequence[J],
    label: str | None = None,
    most_threads: int | None = None,
) -> list[T]:
    """Run `work` on each job, on several threads with one BLAS thread each. Keeps the order.

    `most_threads` keeps the memory of large jobs from growing with the machine's cores.
    """
    threads = dask.config.get("num_workers", None) or CPU_COUNT
    with progress.task(label, len(jobs)) as advance, threadpool_limits(1, user_api="blas"):

        def run(job: J) -> T:
            result = work(job)
            advance()
            return result

        tasks = [dask.delayed(partial(run, job), pure=False)() for job in jobs]
        return list(
            dask.compute(
                *tasks, scheduler="threads", num_workers=min(threads, most_threads or threads)
            )
        )
