"""The three accounts, and the parameters that they are kept with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gengdi.balance.settings import BalanceSettings
from gengdi.core.arrays import Floats, Mask
from gengdi.land.maps import Land
from gengdi.runtime.tiles import Cells


class Account(NamedTuple):
    """Area, paddy area or grain capacity. A surplus in one does not cover a gap in another."""

    name: str
    stock: str
    """The column of the opening stock."""
    unit: str

    def column(self, part: str) -> str:
        return f"{self.name}_{part}_{self.unit}".removeprefix("area_")

    @property
    def gap_chance(self) -> str:
        return f"{self.name}_gap_chance".removeprefix("area_")


AREA = Account("area", "cropland_ha", "ha")
PADDY = Account("paddy", "paddy_ha", "ha")
CAPACITY = Account("capacity", "capacity_kg", "kg")
ACCOUNTS = AREA, PADDY, CAPACITY


@dataclass(frozen=True)
class AccountParameters:
    """The settings, with the layers and tables that they name."""

    settings: BalanceSettings
    per_zone: Mapping[str, Floats] = field(default_factory=dict)
    """Those of `new_grade`, `new_paddy_share` and `retention_ha` that any zone has; else NaN."""
    basic_farmland: Mask | None = None
    paddy_fields: Mask | None = None
    """On the last map, if no class is paddy."""
    net_shares: Mapping[int, Cells] = field(default_factory=dict)
    """By year, each cell's share without field ridges, where the survey gives it."""
    grades: Mapping[int, Cells] = field(default_factory=dict)
    """By year, each cell's quality grade (等别), where there are any."""

    def kg_per_ha(self, grades: Any) -> Any:
        return (self.settings.worst_grade + 1 - grades) * self.settings.grade_kg

    def grade_of(self, kg_per_ha: Any) -> Any:
        return self.settings.worst_grade + 1 - kg_per_ha / self.settings.grade_kg

    def per_new_hectare(self, account: Account) -> Floats | float | None:
        """What a hectare of new cropland adds to an account; None if that is not given."""
        if account is AREA:
            return 1.0
        if account is PADDY:
            return self.per_zone.get("new_paddy_share")
        return self.kg_per_ha(self.per_zone["new_grade"]) if "new_grade" in self.per_zone else None

    def left_out(self, land: Land) -> list[str]:
        """The parts of the balance that lack their input."""
        has_paddy = bool(land.legend.roles.get("paddy")) or self.paddy_fields is not None
        has_grades = land.years[-1] in self.grades
        lacking = {
            "paddy": not has_paddy,
            "paddy_gains": has_paddy and self.per_new_hectare(PADDY) is None,
            "capacity": not has_grades,
            "capacity_gains": has_grades and self.per_new_hectare(CAPACITY) is None,
            "basic_farmland": self.basic_farmland is None,
            "retention": "retention_ha" not in self.per_zone,
        }
        return [name for name, lacks in lacking.items() if lacks]
