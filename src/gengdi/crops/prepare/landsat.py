"""A Landsat product: its MTL file, and one image file per band."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from gengdi.core.errors import InputError
from gengdi.core.text import decode
from gengdi.crops.prepare.reflectance import Calibration, from_radiance, sunlight

MAPPER = {1: "blue", 2: "green", 3: "red", 4: "nir", 5: "swir1", 7: "swir2"}
IMAGER = {2: "blue", 3: "green", 4: "red", 5: "nir", 6: "swir1", 7: "swir2"}
BANDS = {"TM": MAPPER, "ETM": MAPPER, "OLI": IMAGER, "OLI_TIRS": IMAGER}
# Chander, Markham and Helder (2009), for the products that give radiance only.
IRRADIANCE = {
    "LANDSAT_4": (1983, 1795, 1539, 1028, 219.8, 83.49),
    "LANDSAT_5": (1983, 1796, 1536, 1031, 220.0, 83.44),
    "LANDSAT_7": (1997, 1812, 1533, 1039, 230.8, 84.90),
}


@dataclass(frozen=True)
class Landsat:
    files: dict[str, Path]
    """By the band's name."""
    calibration: Calibration
    at_surface: bool
    """Whether the atmosphere has been taken out already."""


def is_mtl(path: object) -> bool:
    return isinstance(path, Path) and path.suffix.lower() in (".txt", ".met")


def read_landsat(path: Path, irradiance: list[float] | None) -> Landsat:
    if not path.is_file():
        raise InputError(f"no such file: {path}")
    text = str(decode(path.read_bytes()))
    # A Level-2 file repeats keys for the Level-1 product that it was made from; its own come first.
    keys = dict(reversed(re.findall(r'(\w+)[ \t]*=[ \t]*"?([^"\s]+)', text)))
    try:
        if (bands := BANDS.get(keys["SENSOR_ID"])) is None:
            raise InputError(f"is of the sensor {keys['SENSOR_ID']}; TM, ETM+ and OLI are known")

        def line(kind: str) -> Calibration:
            parts = (
                [float(keys[f"{kind}_{own}_BAND_{n}"]) for n in bands] for own in ("MULT", "ADD")
            )
            return Calibration.of(*parts)

        at_surface = keys.get("PROCESSING_LEVEL", "").startswith("L2")
        elevation = float(keys["SUN_ELEVATION"])
        if "REFLECTANCE_MULT_BAND_2" in keys:
            calibration = line("REFLECTANCE").times(1 if at_surface else 1 / sunlight(elevation))
        else:
            day, known = (
                date.fromisoformat(keys["DATE_ACQUIRED"]),
                IRRADIANCE[keys["SPACECRAFT_ID"]],
            )
            if len(irradiance or known) != len(bands):
                raise InputError(f"needs {len(bands)} values of `irradiance`")
            calibration = from_radiance(line("RADIANCE"), irradiance or known, day, elevation)
        files = {name: path.parent / keys[f"FILE_NAME_BAND_{n}"] for n, name in bands.items()}
    except KeyError as error:
        raise InputError(
            f"has no {error.args[0]}, so it is no Landsat MTL file of 2012 or later"
        ) from None
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"holds a value that cannot be read ({error})") from None
    return Landsat(files, calibration, at_surface)
