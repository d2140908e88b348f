"""A demand table as areas in the user's unit. Its file holds cells."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gengdi.change.demand.table import YEAR_COLUMN, read_every_year, split_by_zone
from gengdi.core import about
from gengdi.core.arrays import Floats
from gengdi.core.validation import validate
from gengdi.geo.io.tables.table import read_table
from gengdi.geo.io.write import write_csv
from gengdi.geo.settings import Layer
from gengdi.land.flows.fitting import matches_area
from gengdi.report.numbers import PER_HECTARE
from gengdi.workflow.keys import as_table
from gengdi.workflow.planning.files import write_whole
from gengdi.workflow.planning.ground import Ground, Stock

CELLS = "cells"
Rows = dict[int, Floats]
"""Each year's amount per class."""


@dataclass(frozen=True)
class Measure:
    """Between cells and a unit, which is a key of `PER_HECTARE` or else `CELLS`."""

    ground: Ground
    unit: str

    def stock(self, part: Stock) -> Floats:
        return part.cells if self.unit == CELLS else part.hectares * PER_HECTARE[self.unit]

    def part_for(self, amounts: Floats) -> Stock:
        """As in a run, a demand that fits the zones and not the map is for the land in them."""
        mapped, zoned = self.ground.mapped, self.ground.zoned
        fits = [matches_area(amounts, self.stock(part).sum()) for part in (mapped, zoned)]
        return zoned if fits == [False, True] else mapped

    def excess(self, amounts: Floats) -> float:
        """By how much their total exceeds the map's; 0 if they differ by less than half a cell."""
        total = self.stock(part := self.part_for(amounts)).sum()
        excess, cell = amounts.sum() - total, total / part.cells.sum()
        return excess if abs(excess) >= cell / 2 else 0

    def remainder(self, amounts: Floats, position: int) -> float:
        """The amount that the other classes leave for one class."""
        return self.stock(self.part_for(amounts)).sum() - (amounts.sum() - amounts[position])

    def to_cells(self, amounts: Floats) -> Floats:
        if self.unit == CELLS:
            return amounts
        return self.part_for(amounts).to_cells(amounts / PER_HECTARE[self.unit])

    def from_cells(self, cells: Floats) -> Floats:
        if self.unit == CELLS:
            return cells
        part = Measure(self.ground, CELLS).part_for(cells)
        return part.to_hectares(cells) * PER_HECTARE[self.unit]


def units_of(ground: Ground) -> list[str]:
    return [*(PER_HECTARE if ground.has_scale else ()), CELLS]


def read_rows(setting: Any, project: Path, ground: Ground) -> tuple[Rows, bool]:
    """The cells of the table that `demand` names, and whether they are sums over zones."""
    layer = validate(Layer, as_table(setting), project)
    with about(layer.paths[0].name):
        table = read_table(layer, YEAR_COLUMN)
        by_zone = split_by_zone(table, list(ground.zones) or [""])
        parts = [
            read_every_year(part, ground.years[-1], ground.legend, ground.mapped.cells)
            for part in (by_zone.values() if by_zone else [table])
        ]
    years = sorted(set.intersection(*map(set, parts)))
    return {year: np.sum([part[year] for part in parts], axis=0) for year in years}, bool(by_zone)


def write_rows(path: Path, cells: Mapping[int, Floats], ground: Ground) -> None:
    """The headers are codes, which outlast a renamed class. Fractions keep what was typed."""
    table = pd.DataFrame(list(cells.values()), list(cells), ground.legend.labels).sort_index()
    table = table.rename_axis(YEAR_COLUMN[0]).reset_index()
    write_whole(path, lambda draft: write_csv(draft, table, form="%.15g"))
