"""The classes of a crop map: their legend, and the map that holds positions in it."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.core import InputError, listing
from gengdi.core.text import fold
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.grid import Grid, OnGrid
from gengdi.geo.io.labels import Labels
from gengdi.geo.io.write import to_data_array, with_codes
from gengdi.geo.legend import MAX_CLASSES, NO_CLASS, Legend, named_legend
from gengdi.land.legends.class_names import ROLE_NAMES, named_as
from gengdi.report.notebook.arrays import with_legend
from gengdi.runtime.tiles import Cells, Tile, map_jobs

ClassReader = Callable[[Tile], NDArray[np.uint8]]

CROP_NAMES = {
    "wheat": "wheat|cereal|麦",
    "rice": "rice|paddy|稻",
    "maize": "maize|corn|玉米",
    "grass": "grass|pasture|草",
    "bare": "bare|fallow|裸|休耕|撂荒",
    "other": "^other|background|^其[他它]|背景",
}


def with_roles(legend: Legend) -> Legend:
    """Roles choose the colours, so that water is drawn blue and wheat golden."""
    roles = {role: tuple(named_as(legend, role)) for role in ROLE_NAMES}
    names = list(map(fold, legend.names))
    for crop, pattern in CROP_NAMES.items():
        roles[crop] = tuple(i for i, name in enumerate(names) if re.search(pattern, name))
    return replace(legend, roles=roles)


def crop_legend(texts: Iterable[str], classes: Mapping[str, str]) -> Legend:
    """Spellings that differ in case, width or leading zeros are one class."""
    codes = {fold(name): code for code, name in classes.items()}
    labels: dict[str, str] = {}
    for text in texts:
        label = codes.get(fold(text), text) if text not in classes else text
        labels.setdefault(re.sub(r"^0*(\d+)(\.0*)?$", r"\1", fold(label)), label)
    if not 2 <= len(labels) <= MAX_CLASSES:
        shown = listing(labels.values(), 5)
        raise InputError("crops.class_count", classes=shown, limit=MAX_CLASSES)
    return with_roles(named_legend(list(labels.values()), classes, 1))


def position_of(legend: Legend, text: str) -> int | None:
    """The position of the class with this code or name."""
    positions = replace(legend, roles={}).matches(text)
    return positions[0] if positions else None


def positions_of(legend: Legend, texts: Iterable[str]) -> list[int]:
    positions = {text: position_of(legend, text) for text in texts}
    if unknown := [text for text, position in positions.items() if position is None]:
        titles = listing(map(legend.title, range(len(legend))), 30)
        raise InputError("crops.unknown_class", unknown=listing(unknown), known=titles)
    return [position for position in positions.values() if position is not None]


def by_position(legend: Legend, values: Mapping[str, float]) -> dict[int, float]:
    return dict(zip(positions_of(legend, values), values.values(), strict=True))


def class_reader(labels: Labels, legend: Legend) -> ClassReader:
    """Reads the labels as positions in the legend."""
    positions = {number: position_of(legend, text) for number, text in labels.texts.items()}

    def read(tile: Tile) -> NDArray[np.uint8]:
        numbers, classes = labels.read(tile), np.full(tile.shape, NO_CLASS, np.uint8)
        for number, position in positions.items():
            if position is not None:
                classes[numbers == number] = position
        return classes

    return read


@dataclass(frozen=True)
class CropMap(OnGrid):
    grid: Grid
    legend: Legend
    cells: Cells
    """Each pixel's class, as its position in the legend."""

    @cached_property
    def metrics(self) -> CellMetrics:
        return CellMetrics(self.grid)

    def pixels_at(self, rows: NDArray[np.float64], columns: NDArray[np.float64]) -> list[Tile]:
        """A tile of one pixel for each point, or an empty one if the point lies off the map."""
        corners = np.floor(np.clip(np.nan_to_num([rows, columns], nan=-1), -1, 2**31)).astype(int)
        return [Tile(r, c, r + 1, c + 1).clipped(self.shape) for r, c in corners.T.tolist()]

    def classes_at(self, pixels: list[Tile]) -> NDArray[np.intp]:
        def read(tile: Tile) -> int:
            return NO_CLASS if tile.is_empty else self.cells[tile.window].item()

        return np.array(map_jobs(read, pixels), np.intp)

    def to_data_array(self) -> Any:
        codes, nodata = with_codes(self.cells[:, :], self.legend)
        return with_legend(to_data_array(codes, self.grid, nodata, "class"), self.legend)
