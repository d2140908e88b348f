"""The keys of `[balance]` that say which land is eligible. They hold without an account too."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from gengdi.core.settings import Classes, OneOrMore, Settings
from gengdi.geo.settings import AreaLayer, DriverLayer

ROLES = ("cropland", "built", "forest", "water")
MAX_RULES = 23  # with the eight usual ones, they are the bits of a 32-bit number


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


class ScreenSettings(Settings):
    min_probability: float = Field(0.5, ge=0, le=1)
    """Eligible land is reserve where its chance of gaining cropland in five years is this high."""
    max_slope: float = Field(25, gt=0, le=90)
    """Land of this slope in degrees, or steeper, is not eligible."""
    red_line: OneOrMore[AreaLayer] = Field(default_factory=list)
    """The ecological red line: land inside is not eligible."""
    closed_classes: Classes = Field(default_factory=list)
    """More classes that may not be converted."""
    exclude: OneOrMore[Exclusion] = Field(default_factory=list, max_length=MAX_RULES)
    """More rules, as { path = "ph.tif", below = 4.5 }. The path "soil" is the soil step's map."""
    recoverable: OneOrMore[Recoverable] = Field(default_factory=list)
    """Areas in which forest, water and classes with no role are eligible, beside marked parcels."""

    @property
    def classes(self) -> list[str]:
        """The classes that the rules name."""
        return [*self.closed_classes, *(c for area in self.recoverable for c in area.sources or ())]
