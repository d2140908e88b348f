"""The numbers of China's Gauss-Krüger zones, which stand in an easting's millions."""

import numpy as np

from gengdi.core.arrays import Floats

ZONE_M, FALSE_EASTING_M = 1_000_000, 500_000
# The 6° zones come first and then the 3° zones, so a zone's number tells its width.
FIRST_ZONE, FIRST_NARROW_ZONE, LAST_ZONE = 13, 24, 45
MAX_OFFSET_M = 400_000  # An easting lies at most this far from the central meridian.


def zone_of(eastings: Floats | float) -> Floats:
    """0 for an easting without the zone's number, and NaN for a number that is no easting."""
    zones, rest = np.divmod(eastings, ZONE_M)
    known = (zones == 0) | ((zones >= FIRST_ZONE) & (zones <= LAST_ZONE))
    return np.where(known & (abs(rest - FALSE_EASTING_M) < MAX_OFFSET_M), zones, np.nan)


def central_meridian(zone: int) -> int:
    return 3 * zone if zone >= FIRST_NARROW_ZONE else 6 * zone - 3
