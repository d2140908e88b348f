"""The `[balance]` section of the project file."""

import re
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from gengdi.errors import InputError
from gengdi.geo.settings import AreaLayer, DriverLayer, Layer
from gengdi.settings import Classes, OneOrMore, Settings

ROLES = ("cropland", "built", "forest", "water")
MOST_RULES = 23  # with the eight usual ones, they are the bits of a 32-bit number
EVERY_ZONE = "*"
MAX_SITE_HA = 50

T = TypeVar("T")


def _by_zone(value: Any) -> Any:
    return value if isinstance(value, dict) else {EVERY_ZONE: value}


PerZone = Annotated[dict[str, T], BeforeValidator(_by_zone)]
"""A number, or one per zone."""


class Exclusion(AreaLayer, DriverLayer):
    """A rule of the user's: an area, or limits on a layer's values or on the distance to it."""

    below: float | None = None
    """Land with less than this is not eligible."""
    above: float | None = None

    @property
    def is_soil(self) -> bool:
        """Whether it names the soil step's map."""
        return (
            isinstance(self.path, Path)
            and self.path.name.lower() == "soil"
            and not self.path.is_file()
        )

    @property
    def keeps_lines(self) -> bool:
        return (self.below is not None or self.above is not None) and super().keeps_lines

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        has_limit = self.below is not None or self.above is not None
        if has_limit and ((self.value and not self.field) or self.outside):
            raise ValueError("give `below` and `above`, or an area's `value` and `outside`")
        if self.is_soil and not has_limit:
            raise ValueError("a rule on the soil map needs `below` or `above`")
        if self.below is not None and self.above is not None and self.below > self.above:
            raise ValueError("`below` is more than `above`, which would exclude all land")
        return self


class Recoverable(AreaLayer):
    sources: Classes | None = Field(None, alias="from")
    """The classes that are eligible there; by default all but cropland and built land."""


class BalanceSettings(Settings):
    min_probability: float = Field(0.5, ge=0, le=1)
    """Eligible land is reserve where its chance of gaining cropland in five years is this high."""
    min_mapped_share: float = Field(0.5, ge=0, le=1)
    """A zone of which the maps cover less than this gets no verdict."""
    max_slope: float = Field(25, gt=0, le=90)
    """Land of this slope in degrees, or steeper, is not eligible."""
    red_line: OneOrMore[AreaLayer] = Field(default_factory=list)
    """The ecological red line: land inside is not eligible."""
    closed_classes: Classes = Field(default_factory=list)
    """More classes that may not be converted."""
    exclude: OneOrMore[Exclusion] = Field(default_factory=list, max_length=MOST_RULES)
    """More rules, as { path = "ph.tif", below = 4.5 }. The path "soil" is the soil step's map."""
    recoverable: OneOrMore[Recoverable] = Field(default_factory=list)
    """Areas in which forest, water and classes with no role are eligible, beside marked parcels."""
    basic_farmland: OneOrMore[AreaLayer] = Field(default_factory=list)
    """Permanent basic farmland: the loss inside it is reported."""
    paddy_fields: OneOrMore[AreaLayer] = Field(default_factory=list)
    """Where the cropland is paddy, for land maps that have no such class."""
    quality: Layer | None = None
    """The cropland's quality grades, 1 the best; by default the parcels' GDDB."""
    worst_grade: int = Field(15, ge=2, le=100)
    """The highest number that a grade can have."""
    grade_kg: float = Field(1500, gt=0, le=100_000)
    """What one grade adds to a hectare's grain capacity, in kg."""
    net_areas: bool = True
    """Count the parcels' cropland without its field ridges."""
    new_grade: PerZone[Annotated[float, Field(ge=1)]] = Field(default_factory=dict)
    """The grade of new cropland: a number, or one per zone."""
    new_paddy_share: PerZone[Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=dict)
    """The share of new cropland that is paddy: a number, or one per zone."""
    retention_ha: PerZone[Annotated[float, Field(ge=0, le=10**9)]] = Field(default_factory=dict)
    """The cropland that each zone must keep."""
    zone_table: Layer | None = None
    """A table with a column `zone`, and any of those three."""
    min_site_ha: float = Field(1, gt=0, le=10**9)
    """The smallest candidate site."""
    max_site_ha: float | None = Field(None, gt=0, le=10**9)
    """Larger patches are cut into sites of about this size; by default 50."""

    @property
    def site_limit_ha(self) -> float:
        return self.max_site_ha or max(MAX_SITE_HA, 4 * self.min_site_ha)

    def check_grades_name(self, name: str) -> None:
        """The capacity formula is for the 15 等别. With a scale of their own, users may go on."""
        is_own_scale = {"worst_grade", "grade_kg"} <= self.model_fields_set
        if re.search("等级|gddj", name, re.IGNORECASE) and not is_own_scale:
            raise InputError(
                f"{name} names the 等级 of GB/T 33469, from 1 to 10, and grain capacity is worked "
                "out from the 等别 of 1 to 15. Give those, or set both `worst_grade` and `grade_kg`"
            )

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.min_site_ha > self.site_limit_ha:
            raise ValueError("`min_site_ha` is more than `max_site_ha`")
        if max(self.new_grade.values(), default=1) > self.worst_grade:
            raise ValueError(f"`new_grade` runs from 1 to {self.worst_grade}")
        return self
