"""Scores on held-out blocks or on a separate area, beside the commonest class and a forest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi.crops.class_map import ClassMap
from gengdi.crops.examples import Examples
from gengdi.crops.gather import ClassReader
from gengdi.crops.holdout import Role
from gengdi.crops.mapper import Mapper
from gengdi.crops.mapping import classify_where, threads_for
from gengdi.crops.mosaic import UNLABELLED, classes_at
from gengdi.geo.image import Image
from gengdi.geo.labels import SHEET
from gengdi.geo.tiles import Shape, Tile, map_jobs
from gengdi.learn.confusion import Confusion

Classes = NDArray[np.uint8]


@dataclass(frozen=True)
class Test:
    held_out: str
    """blocks, or area."""
    scores: Confusion
    baselines: dict[str, Confusion]

    @property
    def beats_baselines(self) -> bool:
        best = max((own.overall_accuracy for own in self.baselines.values()), default=0)
        return self.scores.overall_accuracy >= best


def _test(
    held_out: str,
    maps: Callable[[Tile], tuple[Classes, list[Classes]]],
    tiles: Sequence[Tile],
    names: Sequence[str],
    commonest: int | None,
    classes: int,
    most_threads: int | None = None,
) -> Test | None:
    """`maps` gives a tile's true classes, then those of the model and of the named baselines."""

    def count(tile: Tile) -> NDArray[np.int64]:
        true, found = maps(tile)
        true = np.where(found[0] == UNLABELLED, UNLABELLED, true)
        return np.array([Confusion.of(true, own, classes).matrix for own in found])

    own, *others = np.sum(map_jobs(count, tiles, "Testing the crop model", most_threads), 0)
    baselines = dict(zip(names, map(Confusion, others), strict=True))
    if commonest is not None:
        naive = Confusion(np.outer(own.sum(1), np.arange(classes) == commonest))
        baselines = {"commonest_class": naive} | baselines
    return Test(held_out, Confusion(own), baselines) if own.any() else None


def on_blocks(
    model: Mapper, baselines: Mapping[str, Mapper], commonest: int, examples: Examples, shape: Shape
) -> Test | None:
    mosaic, held = examples.mosaic, examples.parts[Role.TEST]
    corners = mosaic.corners[np.flatnonzero((held != UNLABELLED).any((1, 2)))]
    sheets = np.unique(corners // SHEET, axis=0) * SHEET
    tiles = [
        Tile(top, left, top + SHEET, left + SHEET).clipped(shape) for top, left in sheets.tolist()
    ]

    def maps(tile: Tile) -> tuple[Classes, list[Classes]]:
        true = classes_at(held, mosaic.positions_in(tile))
        place = mosaic.around, shape, tile, true != UNLABELLED
        return true, [classify_where(own, *place)[0] for own in (model, *baselines.values())]

    threads = threads_for(model.model.reach)
    return _test("blocks", maps, tiles, list(baselines), commonest, examples.classes, threads)


def on_area(
    found: ClassMap,
    baselines: Mapping[str, Mapper],
    commonest: int | None,
    image: Image,
    read: ClassReader,
    tiles: Sequence[Tile],
) -> Test | None:
    """Scores the map itself, as it is written."""

    def maps(tile: Tile) -> tuple[Classes, list[Classes]]:
        true = read(tile)
        place = image.around, image.shape, tile, true != UNLABELLED
        others = [classify_where(own, *place)[0] for own in baselines.values()]
        return true, [found.cells[tile.window], *others]

    return _test("area", maps, tiles, list(baselines), commonest, len(found.legend))
