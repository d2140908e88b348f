"""Scores on held-out blocks or on a separate area, beside the commonest class and a forest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi.crops.class_map import CropMap
from gengdi.crops.mapping.prediction import classify_where, threads_for
from gengdi.crops.mapping.trained_model import Mapper
from gengdi.crops.training.data import Examples
from gengdi.crops.training.gather import ClassReader
from gengdi.crops.training.holdout import Role
from gengdi.crops.training.mosaic import UNLABELLED, classes_at
from gengdi.geo.io.image import Image
from gengdi.geo.io.labels import SHEET
from gengdi.learn.confusion import Confusion
from gengdi.runtime.tiles import Shape, Tile, map_jobs

Classes = NDArray[np.uint8]


@dataclass(frozen=True)
class Validation:
    held_out: str
    """blocks, or area."""
    scores: Confusion
    baselines: dict[str, Confusion]

    @property
    def naive_accuracy(self) -> float:
        return max(own.overall_accuracy for own in self.baselines.values())

    @property
    def beats_baselines(self) -> bool:
        return self.scores.overall_accuracy > self.naive_accuracy


def _test(
    held_out: str,
    maps: Callable[[Tile], tuple[Classes, list[Classes]]],
    tiles: Sequence[Tile],
    names: Sequence[str],
    commonest: int | None,
    classes: int,
    max_threads: int | None = None,
) -> Validation | None:
    """`maps` gives a tile's true classes, then those of the model and of the named baselines."""

    def count(tile: Tile) -> NDArray[np.int64]:
        true, found = maps(tile)
        true = np.where(found[0] == UNLABELLED, UNLABELLED, true)
        return np.array([Confusion.of(true, own, classes).matrix for own in found])

    own, *others = np.sum(map_jobs(count, tiles, "Testing the crop model", max_threads), 0)
    if commonest is None:  # a saved model has no labels of its own
        commonest = own.sum(1).argmax()
    baselines = {
        "commonest_class": Confusion(np.outer(own.sum(1), np.arange(classes) == commonest))
    }
    baselines |= zip(names, map(Confusion, others), strict=True)
    return Validation(held_out, Confusion(own), baselines) if own.any() else None


def on_blocks(
    model: Mapper, baselines: Mapping[str, Mapper], commonest: int, examples: Examples, shape: Shape
) -> Validation | None:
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
    found: CropMap,
    baselines: Mapping[str, Mapper],
    commonest: int | None,
    image: Image,
    read: ClassReader,
    tiles: Sequence[Tile],
) -> Validation | None:
    """Scores the map itself, as it is written."""

    def maps(tile: Tile) -> tuple[Classes, list[Classes]]:
        true = read(tile)
        place = image.around, image.shape, tile, true != UNLABELLED
        others = [classify_where(own, *place)[0] for own in baselines.values()]
        return true, [found.cells[tile.window], *others]

    return _test("area", maps, tiles, list(baselines), commonest, len(found.legend))
