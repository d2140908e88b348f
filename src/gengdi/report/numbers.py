"""Numbers and areas as the reader sees them."""

import math

from gengdi.core import Message

PER_HECTARE = {"ha": 1, "km2": 0.01, "mu": 15, "wan_mu": 0.0015}
MIN_DECIMALS = {"ha": 0, "km2": 2, "mu": 0, "wan_mu": 3}
"""These still tell one hectare from the next, so that a small zone does not read as zero."""


def number(value: float, decimals: int = 0) -> str:
    if math.isnan(value):
        return "–"
    return f"{value:z,.{decimals}f}".replace("-", "−")


def percent(share: float, decimals: int = 1) -> str:
    return number(100 * share, decimals) + ("" if math.isnan(share) else "%")


def decimals_for(largest: float, digits: float, limit: int) -> int:
    """The decimals that give figures up to `largest` about this many significant digits."""
    return int(min(max(digits - math.log10(largest), 0), limit)) if largest > 0 else 0


def area_decimals(largest_ha: float, unit: str, limit: int) -> int:
    """`limit` holds for ha and mu. The larger units take up to four."""
    floor = MIN_DECIMALS[unit]
    return max(decimals_for(largest_ha * PER_HECTARE[unit], 4.5, 4 if floor else limit), floor)


class AreaFormat:
    """Writes hectares in the project's unit. Without a `unit`, it writes counts of cells."""

    def __init__(self, unit: str | None, total_ha: float) -> None:
        self.unit = Message(f"report.{unit or 'cells'}")
        self.caption = Message("report.in_unit", unit=self.unit)
        self._scale = PER_HECTARE[unit] if unit else 1
        self._decimals = area_decimals(total_ha, unit, 3) if unit else 0

    def __call__(self, hectares: float) -> str:
        return number(hectares * self._scale, self._decimals)
