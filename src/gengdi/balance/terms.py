"""What the account is kept with, beside the maps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gengdi.balance.settings import BalanceSettings
from gengdi.core.arrays import Floats
from gengdi.land.maps import Land
from gengdi.runtime.tiles import Cells

PARTS = ("lost", "gained", "net", "reserve", "gap", "surplus", "credited", "margin")


class Kind(NamedTuple):
    """One of the three accounts. A surplus in one does not cover another."""

    name: str
    stock: str
    """The column of what there is at the start."""
    unit: str

    def column(self, part: str) -> str:
        return f"{self.name}_{part}_{self.unit}".removeprefix("area_")

    @property
    def gap_chance(self) -> str:
        return f"{self.name}_gap_chance".removeprefix("area_")


AREA = Kind("area", "cropland_ha", "ha")
PADDY = Kind("paddy", "paddy_ha", "ha")
CAPACITY = Kind("capacity", "capacity_kg", "kg")
KINDS = AREA, PADDY, CAPACITY


@dataclass(frozen=True)
class Terms:
    settings: BalanceSettings
    per_zone: Mapping[str, Floats] = field(default_factory=dict)
    """Those of `new_grade`, `new_paddy_share` and `retention_ha` that any zone has; else NaN."""
    basic_farmland: NDArray[np.bool_] | None = None
    paddy_fields: NDArray[np.bool_] | None = None
    """On the last map, if no class is paddy."""
    net_shares: Mapping[int, Cells] = field(default_factory=dict)
    grades: Mapping[int, Cells] = field(default_factory=dict)
    """Both for the dates that have them."""

    def kg_per_ha(self, grades: Any) -> Any:
        return (self.settings.worst_grade + 1 - grades) * self.settings.grade_kg

    def grade_of(self, kg_per_ha: Any) -> Any:
        return self.settings.worst_grade + 1 - kg_per_ha / self.settings.grade_kg

    def of_new_land(self, kind: Kind) -> Floats | float | None:
        """What a hectare of new cropland adds to an account."""
        if kind is AREA:
            return 1.0
        if kind is PADDY:
            return self.per_zone.get("new_paddy_share")
        return self.kg_per_ha(self.per_zone["new_grade"]) if "new_grade" in self.per_zone else None

    def left_out(self, land: Land) -> list[str]:
        """The parts of the account that lack their input."""
        has_paddy = bool(land.legend.roles.get("paddy")) or self.paddy_fields is not None
        has_grades = land.years[-1] in self.grades
        lacking = {
            "paddy": not has_paddy,
            "paddy_gains": has_paddy and self.of_new_land(PADDY) is None,
            "capacity": not has_grades,
            "capacity_gains": has_grades and self.of_new_land(CAPACITY) is None,
            "basic_farmland": self.basic_farmland is None,
            "retention": "retention_ha" not in self.per_zone,
        }
        return [name for name, lacks in lacking.items() if lacks]
