"""Reading the labelled parts of an image into a mosaic."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter

from gengdi.core import Message, Notes
from gengdi.crops.classes import class_reader
from gengdi.crops.training.mosaic import SIDE, UNLABELLED, Mosaic
from gengdi.geo.align import READ_SHAPE
from gengdi.geo.io.image import Image
from gengdi.geo.io.labels import Labels
from gengdi.geo.legend import Legend
from gengdi.runtime.tiles import Tile, map_tiles

MAX_BYTES, MAX_LABELLED_PIXELS = 700 * 2**20, 8_000_000


def _shuffled_sheets(labels: Labels, seed: int) -> list[Tile]:
    """In random order, but with the classes in turn, so that the first few hold every class."""
    sheets, seen, ranks = list(labels.sheets), Counter[float](), {}
    for position in np.random.default_rng(seed).permutation(len(sheets)):
        if numbers := labels.sheets[sheets[position]].keys() & labels.texts.keys():
            seen.update(numbers)
            ranks[sheets[position]] = min(seen[number] for number in numbers)
    return sorted(ranks, key=ranks.__getitem__)


def _squares(values: NDArray[np.generic]) -> NDArray[np.generic]:
    """The last two axes become row and column of squares, then row and column within."""
    *first, height, width = values.shape
    return values.reshape(*first, height // SIDE, SIDE, width // SIDE, SIDE).swapaxes(-3, -2)


def gather(
    image: Image, labels: Labels, legend: Legend, halo: int, seed: int, notes: Notes
) -> Mosaic:
    """Reads `halo` pixels around each label. Of too many labels, it takes a random part."""
    read, rings = class_reader(labels, legend), -(-halo // SIDE)
    needed = np.zeros([-(-length // SIDE) for length in image.shape], bool)
    labelled: dict[tuple[int, int], NDArray[np.generic]] = {}
    sheets, square_count = _shuffled_sheets(labels, seed), 0
    for taken, sheet in enumerate(sheets):
        size = square_count * len(image.bands) * SIDE**2 * 4
        if size > MAX_BYTES or len(labelled) * SIDE**2 > MAX_LABELLED_PIXELS:
            notes.add("crops.training.too_many_labels", share=taken / len(sheets))
            break
        margins = [(0, -length % SIDE) for length in sheet.shape]
        squares = _squares(np.pad(read(sheet), margins, constant_values=UNLABELLED))
        has_labels = (squares != UNLABELLED).any((2, 3))
        top, left = sheet.top // SIDE, sheet.left // SIDE
        for row, column in np.argwhere(has_labels).tolist():
            labelled[top + row, left + column] = squares[row, column].copy()
        around = Tile(0, 0, *has_labels.shape).moved(top, left).grown(rings)
        inside = around.clipped(needed.shape)
        near = maximum_filter(np.pad(has_labels, rings), 2 * rings + 1)[inside.within(around)]
        square_count += int(np.count_nonzero(near & ~needed[inside.window]))
        needed[inside.window] |= near

    unlabelled = needed.copy()
    unlabelled[tuple(np.transpose(list(labelled)))] = False
    places = np.vstack([list(labelled), np.argwhere(unlabelled)])
    index = np.zeros(needed.shape, np.int32)
    index[tuple(places.T)] = np.arange(1, len(places) + 1)
    values = _read_squares(image, index)
    classes = np.stack([np.full((SIDE, SIDE), UNLABELLED, np.uint8), *labelled.values()])
    classes[np.isnan(values[0, : len(classes)])] = UNLABELLED
    corners = np.vstack([[0, 0], places * SIDE]).astype(np.int32)
    return Mosaic(image.shape, np.pad(index, 1), corners, values, classes)


def _read_squares(image: Image, index: NDArray[np.int32]) -> NDArray[np.float32]:
    values = np.full((len(image.bands), index.max() + 1, SIDE, SIDE), np.nan, np.float32)

    def read(part: Tile) -> None:
        rows, columns = np.nonzero(index[part.window])
        if len(rows):
            rows, columns = rows + part.top, columns + part.left
            edges = np.array([rows.min(), columns.min(), rows.max() + 1, columns.max() + 1])
            squares = _squares(image.around(Tile(*(edges * SIDE).tolist())))
            values[:, index[rows, columns]] = squares[:, rows - edges[0], columns - edges[1]]

    shape = READ_SHAPE[0] // SIDE, READ_SHAPE[1] // SIDE
    label = Message("crops.training.reading", image=image.name)
    map_tiles(read, index.shape, label=label, tile_shape=shape)
    return values
