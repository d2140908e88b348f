"""The `[balance]` section of the project file."""

from pydantic import Field

from gengdi.geo.settings import AreaLayer
from gengdi.settings import OneOrMore, Settings


class BalanceSettings(Settings):
    min_probability: float = Field(0.5, ge=0, le=1)
    """Eligible land is reserve where its chance of gaining cropland is at least this."""
    max_slope: float = Field(25, gt=0, le=90)
    """Land of this slope in degrees, or steeper, is not eligible."""
    red_line: OneOrMore[AreaLayer] = Field(default_factory=list)
    """The ecological red line: land inside is not eligible."""
