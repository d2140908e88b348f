"""Digital numbers to reflectance at the top of the atmosphere, and the haze taken out of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from gengdi.core import InputError, listing
from gengdi.core.arrays import Floats
from gengdi.geo.io.image import Image, sample_pixels

MIN_SUN_DEGREES = 3
DARK_SHARE, DARK_REFLECTANCE = 0.0002, 0.01
CLEAR_BANDS = {"swir1", "swir2"}
PLAUSIBLE_MEDIAN = 0.005, 1.2


@dataclass(frozen=True)
class Calibration:
    """reflectance = gain x digital number + offset, per band."""

    gains: Floats
    offsets: Floats

    @classmethod
    def of(cls, gains: Sequence[float], offsets: Sequence[float]) -> "Calibration":
        return cls(np.array(gains, float), np.array(offsets, float))

    def times(self, factors: Floats | float) -> "Calibration":
        return Calibration(self.gains * factors, self.offsets * factors)

    def applied_to(self, image: Image) -> Image:
        gains, offsets = np.array([self.gains, self.offsets], np.float32)[..., None, None]
        return image.mapped(lambda values: values * gains + offsets)


def sun_distance_au(day: date) -> float:
    """The Earth's distance from the sun, by the Astronomical Almanac's approximation."""
    anomaly = np.radians(357.529 + 0.98560028 * (day - date(2000, 1, 1)).days)
    return float(1.00014 - 0.01671 * np.cos(anomaly) - 0.00014 * np.cos(2 * anomaly))


def sun_sine(elevation_degrees: float) -> float:
    if not MIN_SUN_DEGREES <= elevation_degrees <= 90:
        raise InputError("crops.prepare.low_sun", elevation=elevation_degrees)
    return float(np.sin(np.radians(elevation_degrees)))


def from_radiance(
    radiance: Calibration, irradiance: Sequence[float], day: date, elevation_degrees: float
) -> Calibration:
    """pi x radiance x distance² / (irradiance x the sine of the sun's elevation)."""
    per_irradiance = np.pi * sun_distance_au(day) ** 2 / sun_sine(elevation_degrees)
    return radiance.times(per_irradiance / np.array(irradiance))


def haze_of(reflectance: Image, remove: bool) -> Floats:
    """What each band's darkest objects reflect beyond 1% (Chavez 1996). Checks the gains too."""
    pixels = sample_pixels(reflectance)
    medians = np.median(pixels, axis=1)
    if not PLAUSIBLE_MEDIAN[0] < medians.max() < PLAUSIBLE_MEDIAN[1]:
        raise InputError("crops.prepare.implausible", medians=listing(medians.round(4)))
    hazy = np.array([remove and name not in CLEAR_BANDS for name in reflectance.bands])
    haze = np.maximum(np.quantile(pixels, DARK_SHARE, axis=1) - DARK_REFLECTANCE, 0)
    return np.where(hazy, haze, 0)
