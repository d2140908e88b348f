"""The keys of `[balance]` that say which land is eligible. They hold without an account too."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from gengdi.core import InputError
from gengdi.core.settings import Classes, OneOrMore, Settings
from gengdi.geo.settings import AreaLayer, DriverLayer

CLOSED_ROLES = ("cropland", "built", "forest", "water")
MAX_RULES = 23  # With the eight built-in rules, these are the bits of a 32-bit integer.


class Exclusion(AreaLayer, DriverLayer):
    """A rule of the user's: an area, or thresholds on a layer's values or on the distance to it."""

    main_keys = ("below", "above")
    below: float | None = None
    """Land with less than this is not eligible."""
    above: float | None = None
    """Land with more than this is not eligible."""

    @property
    def has_threshold(self) -> bool:
        return self.below is not None or self.above is not None

    @property
    def is_soil(self) -> bool:
        """Whether it names the soil step's map."""
        path = self.path
        return isinstance(path, Path) and path.name.lower() == "soil" and not path.is_file()

    @property
    def keeps_lines(self) -> bool:
        return self.has_threshold and super().keeps_lines

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.has_threshold and ((self.value and not self.field) or self.outside):
            raise InputError("land.screen.threshold_or_area")
        if self.is_soil and not self.has_threshold:
            raise InputError("land.screen.soil_needs_threshold")
        if self.below is not None and self.above is not None and self.below > self.above:
            raise InputError("land.screen.excludes_all")
        return self


class Recoverable(AreaLayer):
    sources: Classes | None = Field(None, alias="from")
    """The classes that are eligible there; by default all but cropland and built land."""


class ScreenSettings(Settings):
    min_probability: float = Field(0.5, ge=0, le=1)
    """Eligible land is reserve if its five-year probability of gaining cropland reaches this.

    Where inflow is rare, few cells reach 0.5.
    """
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
