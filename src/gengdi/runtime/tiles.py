"""The functions through which per-cell work runs: a tile at a time, on threads or a cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from gengdi.core import progress
from gengdi.core.messages import Text
from gengdi.runtime import cluster, threads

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

    def moved(self, down: int, right: int) -> "Tile":
        return Tile(self.top + down, self.left + right, self.bottom + down, self.right + right)

    def clipped(self, shape: tuple[int, ...]) -> "Tile":
        top, bottom = (min(max(row, 0), shape[0]) for row in (self.top, self.bottom))
        left, right = (min(max(column, 0), shape[1]) for column in (self.left, self.right))
        return Tile(top, left, bottom, right)

    def __and__(self, other: "Tile") -> "Tile":
        """The cells that both hold; empty if there are none."""
        top, left = max(self.top, other.top), max(self.left, other.left)
        return Tile(top, left, min(self.bottom, other.bottom), min(self.right, other.right))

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
    tile_shape: Shape | None = None,
    **options: Any,
) -> list[Any]:
    """`map_jobs` on each tile of a map, in reading order.

    With `into`, each result is stored in its window of that raster and not kept. `work` runs on
    several threads at once, so the kernels that it calls are serial and release the GIL.
    """
    height, width = tile_shape or TILE_SHAPE
    tiles = [
        Tile(top, left, top + height, left + width).clipped(shape)
        for top in range(0, shape[0], height)
        for left in range(0, shape[1], width)
    ]
    if into is not None:
        options["take"] = lambda tile, values: into.__setitem__(tile.window, values)
    return map_jobs(work, tiles, **options)


@contextmanager
def _on_threads(work: Callable[[J], T], count: int) -> Iterator[Callable[[J], Future[T]]]:
    pool = ThreadPoolExecutor(count, initializer=threads.become_job)
    try:
        with threads.one_blas_thread():
            yield lambda job: pool.submit(work, job)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def map_jobs(
    work: Callable[[J], T],
    jobs: Sequence[J],
    label: Text | None = None,
    max_threads: int | None = None,
    *,
    take: Callable[[J, T], Any] | None = None,
    spread: bool = False,
) -> list[Any]:
    """Run `work` on each job, on several threads with one BLAS thread each. Keeps the order.

    `max_threads` keeps the memory of large jobs from growing with the machine's cores. `take`
    gets each job and its result in this thread, and what it returns is kept in the result's place.
    With `spread`, the jobs go to the cluster if there is one, so `work` may change nothing here.
    """
    remote = cluster.current() if spread else None
    count = remote.threads if remote else min(threads.count(), max_threads or threads.MAX_THREADS)
    found: list[Any] = [None] * len(jobs)
    with progress.task(label, len(jobs)) as advance:

        def keep(position: int, result: T) -> None:
            found[position] = take(jobs[position], result) if take else result
            advance()

        if threads.is_job():
            for position, job in enumerate(jobs):
                keep(position, work(job))
            return found
        with remote.running(work) if remote else _on_threads(work, count) as start:
            waiting = enumerate(jobs)
            running: dict[Future[T], int] = {}
            while True:
                # Only a few ahead, so that results do not pile up.
                running |= {start(job): at for at, job in islice(waiting, 2 * count - len(running))}
                if not running:
                    return found
                # Without a timeout, Windows would not pass on Ctrl-C.
                for done in wait(running, 0.2, FIRST_COMPLETED).done:
                    keep(running.pop(done), done.result())


def map_runs(
    work: Callable[[J], T], jobs: Sequence[J], label: Text | None, take: Callable[[J, T], Any]
) -> list[Any]:
    """Jobs that each fill a machine: side by side on a cluster, and else one after the other."""
    if cluster.current() and jobs:
        return map_jobs(work, jobs, label, take=take, spread=True)
    found = []
    with progress.task(label, len(jobs)) as advance:
        for job in jobs:
            found.append(take(job, work(job)))
            advance()
    return found
