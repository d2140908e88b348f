"""Grades of a soil property. Grade 1 holds the highest values."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.core.arrays import Floats
from gengdi.core.errors import InputError
from gengdi.core.notes import Notes
from gengdi.core.text import fold, without_unit
from gengdi.geo.colours import BROWNS, shades
from gengdi.soil.settings import SoilSettings, spell_unit

NO_GRADE = 0
# The second national soil survey's grades.
ORGANIC_MATTER_G_PER_KG = (6, 10, 20, 30, 40)
G_PER_KG = {"g/kg": 1, "%": 10}
ORGANIC_MATTER = re.compile(r"s?om|(soil[ _]?)?organic[ _]?matter|(土壤)?有[机機][质質](含量)?")
DEPTH = re.compile(r"\d\s*(cm|厘米)")
MIN_PERCENT = 0.1  # as a median; bare dune sand has more
SURELY_G_PER_KG = 15  # as a median in percent, this would be peat


@dataclass(frozen=True)
class Grades:
    thresholds: tuple[float, ...]
    """Rising."""

    def of(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        grades = np.ones(values.shape, np.uint8)
        for threshold in self.thresholds:
            grades += values <= threshold
        return grades * ~np.isnan(values)

    @property
    def colours(self) -> list[str]:
        return shades(BROWNS, len(self.thresholds) + 1)[::-1]

    @property
    def ranges(self) -> list[str]:
        """Of grade 1, 2 and so on."""
        middle = [f"{low:g}–{high:g}" for low, high in pairwise(self.thresholds)]
        return [f"> {self.thresholds[-1]:g}", *middle[::-1], f"≤ {self.thresholds[0]:g}"]


def unit_in(header: str) -> str | None:
    parts = re.split(r"[()\[\]【】,]", fold(header).removeprefix(without_unit(header)))
    stated = [own for part in parts if (own := part.strip("/ ")) and not DEPTH.search(own)]
    return spell_unit(stated[-1]) if stated else None


def choose_grades(
    settings: SoilSettings, header: str, values: Floats, notes: Notes
) -> Grades | None:
    """The user's thresholds, or for organic matter in a known unit the national ones."""
    if isinstance(settings.grades, list):
        return Grades(tuple(settings.grades)) if settings.grades else None
    if not (settings.grades or ORGANIC_MATTER.fullmatch(without_unit(header))):
        return None
    unit = settings.unit or unit_in(header)
    if unit is None and np.median(values) >= SURELY_G_PER_KG:
        unit = "g/kg"
        notes.add(
            f"{header} is too high for percent, and is graded as organic matter in g/kg.",
            f"{header} 的数值过大，不可能是百分数，按有机质（g/kg）分级。",
        )
    if unit == "%" and np.median(values) < MIN_PERCENT:
        raise InputError(
            f"{header} is about {np.median(values):.2g}, too low for percent. A cell that Excel "
            "shows as 3.4% holds 0.034: multiply the column by 100, or set `grades`"
        )
    if unit in G_PER_KG:
        return Grades(tuple(each / G_PER_KG[unit] for each in ORGANIC_MATTER_G_PER_KG))
    if settings.grades:
        raise InputError('the national grades need unit = "g/kg" or unit = "%"')
    notes.add(
        f'{header} is not graded: set unit = "g/kg" or unit = "%" for the national grades.',
        f'{header} 未分级：设置 unit = "g/kg" 或 unit = "%" 后可按全国标准分级。',
    )
    return None
