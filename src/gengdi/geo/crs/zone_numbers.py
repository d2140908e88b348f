"""The numbers of China's Gauss-Krüger zones, which stand in an easting's millions."""

ZONE_M, FALSE_EASTING_M = 1_000_000, 500_000
# The 6° zones come first and then the 3° zones, so a zone's number tells its width.
FIRST_ZONE, FIRST_NARROW_ZONE, LAST_ZONE = 13, 24, 45


def central_meridian(zone: int) -> int:
    return 3 * zone if zone >= FIRST_NARROW_ZONE else 6 * zone - 3
