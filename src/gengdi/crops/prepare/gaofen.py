"""A Gaofen product's XML file. It holds no gains: those are published for each year."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from gengdi.core import InputError, Notes
from gengdi.core.text import decode
from gengdi.crops.prepare.reflectance import Calibration, from_radiance
from gengdi.crops.prepare.settings import PrepareSettings

BANDS = ("blue", "green", "red", "nir")
BEIJING_OFFSET = timedelta(hours=8)
CORNERS = ("TopLeft", "TopRight", "BottomRight", "BottomLeft")
# Published by the China Centre for Resources Satellite Data and Application (CRESDA). A satellite's
# two cameras differ by under 0.1%.
IRRADIANCE = {"GF1": (1945.3, 1854.1, 1542.9, 1080.8), "GF2": (1941.5, 1853.7, 1541.7, 1086.5)}
SUN_TOLERANCE_DEGREES = 2


def sun_elevation(utc: datetime, longitude: float, latitude: float) -> float:
    """The sun's elevation in degrees, by the Astronomical Almanac's approximation."""
    days = (utc - datetime(2000, 1, 1, 12)).total_seconds() / 86400
    anomaly, obliquity, phi = np.radians([357.529 + 0.98560028 * days, 23.437, latitude])
    ecliptic_longitude = np.radians(280.459 + 0.98564736 * days + 1.915 * np.sin(anomaly))
    sidereal_time = np.radians(280.4606 + 360.98564737 * days + longitude)
    x, y = np.cos(ecliptic_longitude), np.sin(ecliptic_longitude)
    equatorial = np.cos(sidereal_time) * x + np.sin(sidereal_time) * np.cos(obliquity) * y
    sine = np.sin(phi) * np.sin(obliquity) * y + np.cos(phi) * equatorial
    return float(np.degrees(np.arcsin(sine)))


@dataclass(frozen=True)
class Gaofen:
    name: str
    satellite: str
    sensor: str
    bands: int
    utc: datetime
    stated_zenith: float
    computed_elevation: float

    def elevation(self, notes: Notes) -> float:
        """Some products write the sun's elevation under the name of its zenith angle."""
        as_zenith, as_elevation = 90 - self.stated_zenith, self.stated_zenith
        best = min(as_zenith, as_elevation, key=lambda angle: abs(angle - self.computed_elevation))
        if abs(best - self.computed_elevation) > SUN_TOLERANCE_DEGREES:
            notes.add("crops.prepare.sun_mismatch", name=self.name)
            return as_zenith
        return best

    def calibration(self, settings: PrepareSettings, notes: Notes) -> Calibration:
        camera = f"{self.satellite} {self.sensor}"
        if not settings.gains:
            raise InputError("crops.prepare.needs_gains", camera=camera, year=self.utc.year)
        known = IRRADIANCE.get(self.satellite) if self.sensor.startswith("PMS") else None
        irradiance = settings.irradiance or known or ()
        if len(irradiance) != self.bands:
            raise InputError("crops.prepare.needs_irradiance", camera=camera)
        radiance = Calibration.of(settings.gains, settings.offsets or [0] * self.bands)
        return from_radiance(radiance, irradiance, self.utc.date(), self.elevation(notes))


def is_gaofen(path: Path) -> bool:
    return path.is_file() and "<SatelliteID>" in str(decode(path.read_bytes()))


def read_gaofen(path: Path) -> Gaofen:
    try:
        root = ElementTree.fromstring(str(decode(path.read_bytes())).strip())
    except (ElementTree.ParseError, OSError) as error:
        raise InputError("crops.prepare.not_xml", error=error) from None

    def text(tag: str) -> str:
        if not (value := root.findtext(f".//{tag}", "").strip()):
            raise InputError("crops.prepare.not_gaofen", tag=tag)
        return value

    try:
        utc = pd.Timestamp(text("CenterTime")).tz_localize(None).to_pydatetime() - BEIJING_OFFSET
        place = (
            np.mean([float(text(c + axis)) for c in CORNERS]) for axis in ("Longitude", "Latitude")
        )
        sun = float(text("SolarZenith")), sun_elevation(utc, *map(float, place))
    except InputError:
        raise
    except ValueError as error:
        raise InputError("crops.prepare.bad_time_or_angle", error=error) from None
    satellite, bands = text("SatelliteID").replace("-", ""), len(text("Bands").split(","))
    return Gaofen(path.name, satellite, text("SensorID"), bands, utc, *sun)
