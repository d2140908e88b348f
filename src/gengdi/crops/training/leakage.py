"""Keeping the training labels out of the test labels and the reference points."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.core import InputError, Notes
from gengdi.core.arrays import Floats, Mask
from gengdi.crops.areas.reference import Reference
from gengdi.crops.classes import ClassReader
from gengdi.crops.training.mosaic import UNLABELLED, Mosaic, classes_at
from gengdi.geo.grid import Grid, to_grid
from gengdi.runtime.tiles import Shape, Tile, map_jobs

MAX_IN_TRAINING = 0.2  # of the reference points, beyond what chance explains

InTraining = Callable[[NDArray[Any], NDArray[Any]], Mask]
"""Whether rows and columns of the mapped image lie on a training label."""


def training_places(grid: Grid, training_grid: Grid, mosaic: Mosaic) -> InTraining:
    def in_training(rows: Floats, columns: Floats) -> Mask:
        places = np.nan_to_num(to_grid(grid, rows, columns, training_grid), nan=-1)
        pixels = np.floor(np.clip(places, -1, 2**30)).astype(np.intp)
        return classes_at(mosaic.classes, mosaic.find(*pixels)) != UNLABELLED

    return in_training


def check_unseen(reference: Reference, in_training: InTraining, shape: Shape) -> None:
    """A random point may fall on a label. Labels that were put on the points flatter the map."""
    anywhere = np.random.default_rng(0).random((2, 5000)) * np.array(shape)[:, None]
    leaked = in_training(reference.rows, reference.columns)
    if leaked.mean() > MAX_IN_TRAINING + 2 * in_training(*anywhere).mean():
        raise InputError("crops.training.reference_leaks", count=leaked.sum(), total=len(leaked))


def unseen_labels(
    read: ClassReader, tiles: list[Tile], in_training: InTraining, notes: Notes
) -> tuple[ClassReader, list[Tile]]:
    """A test area's labels, less those that lie on a training label."""

    def read_unseen(tile: Tile) -> NDArray[np.uint8]:
        classes = read(tile)
        rows, columns = np.nonzero(classes != UNLABELLED)
        leaked = in_training(rows + tile.top + 0.5, columns + tile.left + 0.5)
        classes[rows[leaked], columns[leaked]] = UNLABELLED
        return classes

    def count(tile: Tile) -> list[np.intp]:
        return [np.count_nonzero(reader(tile) != UNLABELLED) for reader in (read, read_unseen)]

    total, unseen = np.sum(map_jobs(count, tiles), 0)
    if not unseen:
        raise InputError("crops.training.test_is_training")
    if unseen < total:
        notes.add("crops.training.test_leaks", count=total - unseen, total=total)
    return read_unseen, tiles
