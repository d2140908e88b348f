"""A Gaofen product's XML file. It holds no gains: those are published for each year."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from gengdi.core.errors import InputError
from gengdi.core.notes import Notes
from gengdi.core.text import decode
from gengdi.crops.prepare.reflectance import Calibration, from_radiance
from gengdi.crops.prepare.settings import PrepareSettings

BANDS = ("blue", "green", "red", "nir")
BEIJING = timedelta(hours=8)
CORNERS = ("TopLeft", "TopRight", "BottomRight", "BottomLeft")
# Published by the China Centre for Resources Satellite Data and Application (CRESDA). A satellite's
# two cameras differ by under 0.1%.
IRRADIANCE = {"GF1": (1945.3, 1854.1, 1542.9, 1080.8), "GF2": (1941.5, 1853.7, 1541.7, 1086.5)}
SAME_SUN_DEGREES = 2


def sun_elevation(utc: datetime, longitude: float, latitude: float) -> float:
    """In degrees, by the Astronomical Almanac's approximation."""
    days = (utc - datetime(2000, 1, 1, 12)).total_seconds() / 86400
    anomaly, tilt, north = np.radians([357.529 + 0.98560028 * days, 23.437, latitude])
    along = np.radians(280.459 + 0.98564736 * days + 1.915 * np.sin(anomaly))
    turned = np.radians(280.4606 + 360.98564737 * days + longitude)
    level = np.cos(turned) * np.cos(along) + np.sin(turned) * np.cos(tilt) * np.sin(along)
    return float(
        np.degrees(np.arcsin(np.sin(north) * np.sin(tilt) * np.sin(along) + np.cos(north) * level))
    )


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
        best = min(as_zenith, as_elevation, key=lambda own: abs(own - self.computed_elevation))
        if abs(best - self.computed_elevation) > SAME_SUN_DEGREES:
            notes.add(
                f"{self.name}: its time does not fit its SolarZenith, which is used as it is.",
                f"{self.name}：成像时间与 SolarZenith 不符，按原值使用 SolarZenith。",
            )
            return as_zenith
        return best

    def calibration(self, settings: PrepareSettings, notes: Notes) -> Calibration:
        if not settings.gains:
            raise InputError(
                f"holds no calibration. Give `gains`: those that CRESDA published for "
                f"{self.satellite} {self.sensor} in {self.utc.year}, one per band. Or set "
                "`reflectance` to false, to keep the digital numbers"
            )
        known = IRRADIANCE.get(self.satellite) if self.sensor.startswith("PMS") else None
        irradiance = settings.irradiance or known or ()
        if len(irradiance) != self.bands:
            raise InputError(f"give `irradiance`, one per band of {self.satellite} {self.sensor}")
        radiance = Calibration.of(settings.gains, settings.offsets or [0] * self.bands)
        return from_radiance(radiance, irradiance, self.utc.date(), self.elevation(notes))


def is_gaofen(path: Path) -> bool:
    return path.is_file() and "<SatelliteID>" in str(decode(path.read_bytes()))


def read_gaofen(path: Path) -> Gaofen:
    try:
        root = ElementTree.fromstring(str(decode(path.read_bytes())).strip())
    except (ElementTree.ParseError, OSError) as error:
        raise InputError(f"cannot be read as XML ({error})") from None

    def text(tag: str) -> str:
        if not (found := root.findtext(f".//{tag}", "").strip()):
            raise InputError(f"has no {tag}, so it is no Gaofen product's metadata")
        return found

    try:
        utc = pd.Timestamp(text("CenterTime")).tz_localize(None).to_pydatetime() - BEIJING
        place = (
            np.mean([float(text(c + axis)) for c in CORNERS]) for axis in ("Longitude", "Latitude")
        )
        sun = float(text("SolarZenith")), sun_elevation(utc, *map(float, place))
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"holds a time or an angle that cannot be read ({error})") from None
    satellite, bands = text("SatelliteID").replace("-", ""), len(text("Bands").split(","))
    return Gaofen(path.name, satellite, text("SensorID"), bands, utc, *sun)
