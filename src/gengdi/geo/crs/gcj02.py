"""GCJ-02, the shifted degrees of China's web maps, which PROJ does not know."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from gengdi.core import InputError, Message, Text
from gengdi.core.arrays import Floats
from gengdi.core.text import fold

Degrees = tuple[Floats, Floats]

NAMES = re.compile(r"gcj((20)?02|2)?(ll)?|火星|国测局(02)?|高德(地图)?|腾讯(地图)?|amap|gaode")
BAIDU_NAMES = re.compile(r"bd0?9(ll|mc)?|baidu|百度(地图)?")
# DataV's fields, and those that DataV or Amap give with `adcode`, cut to a shapefile's ten letters.
DATAV_FIELDS = {"acroutes", "childrennu", "subfeature"}
BESIDE_ADCODE = {"center", "centroid", "parent", "level", "citycode", "typecode", "adname"}
# The word for coordinates must follow, as 高德 and 火星 are names of towns and villages too.
MENTION = re.compile(r"gcj[\W_]?02|(?<![a-z])gcj(?![a-z])|(高德|火星|腾讯)(地图)?(坐标|经纬度)")
TRUE_DATUM = re.compile(r"wgs|cgcs|2000国家|国家2000|大地2000")
# GeoJSON declares it in `crs`, and Ovital (奥维) in a KML element.
DECLARED = re.compile(rb'"crs"\s*:[^}]{0,200}gcj|<OvCoordType>\s*gcj', re.I)
MAX_HEAD_BYTES = 2**16
WEST, SOUTH, EAST, NORTH = 72.004, 0.8293, 137.8347, 55.8271  # Nothing is shifted beyond these.
RADIUS, ECCENTRICITY_SQUARED = 6_378_245.0, 0.006693421622965943  # Krasovsky's ellipsoid
ITERATIONS = 4  # Each cuts the error over a hundredfold.


def _consists_of(names: re.Pattern[str], crs: object) -> bool:
    """Whether it is one or more of the names, as in GCJ-02（火星坐标系）."""
    plain = re.sub(r"[\W_]|坐标系?|经纬度|^epsg", "", fold(crs)) if isinstance(crs, str) else ""
    return bool(plain) and not names.sub("", plain)


def is_gcj02(crs: str | None) -> bool:
    return _consists_of(NAMES, crs)


def is_bd09(crs: str | None) -> bool:
    """Baidu's degrees, which are shifted once more."""
    return _consists_of(BAIDU_NAMES, crs)


def gcj02_error(sign: Text, otherwise: int | str = 4326) -> InputError:
    """`sign` is the start of a sentence that goes on with the word GCJ-02."""
    return InputError("geo.crs.may_be_gcj02", sign=sign, epsg=otherwise)


def gcj02_indication(source: object, fields: Iterable[str] = ()) -> Message | None:
    """What shows that a file may be in GCJ-02, for `gcj02_error`."""
    names = {fold(name)[:10] for name in fields}
    if names & DATAV_FIELDS or ("adcode" in names and names & BESIDE_ADCODE):
        return Message("geo.crs.gcj02_by_fields")
    if not (isinstance(source, Path) and source.is_file()):
        return None
    if MENTION.search(name := fold(source.stem)) and not TRUE_DATUM.search(name):
        return Message("geo.crs.gcj02_by_name")
    with source.open("rb") as file:
        is_declared = DECLARED.search(file.read(MAX_HEAD_BYTES))
    return Message("geo.crs.gcj02_declared") if is_declared else None


def _sines(degrees: Floats, amplitudes: dict[float, int]) -> Floats:
    """A sum of sines, from their amplitudes by half period."""
    terms = [size * np.sin(np.pi * degrees / half) for half, size in amplitudes.items()]
    return 2 / 3 * np.sum(terms, axis=0)


def _shift(lon: Floats, lat: Floats) -> Degrees:
    """What GCJ-02 adds to WGS 84, by the formula that open libraries share."""
    x, y = lon - 105, lat - 35
    shared = 0.1 * x * y + _sines(x, {1 / 6: 20, 1 / 2: 20})
    east_m = 300 + x + 2 * y + 0.1 * x**2 + 0.1 * abs(x) ** 0.5 + shared
    east_m += _sines(x, {1: 20, 3: 40, 12: 150, 30: 300})
    north_m = -100 + 2 * x + 3 * y + 0.2 * y**2 + 0.2 * abs(x) ** 0.5 + shared
    north_m += _sines(y, {1: 20, 3: 40, 12: 160, 30: 320})
    w = np.sqrt(1 - ECCENTRICITY_SQUARED * np.sin(np.radians(lat)) ** 2)
    parallel_m = RADIUS / w * np.cos(np.radians(lat))
    meridian_m = RADIUS * (1 - ECCENTRICITY_SQUARED) / w**3
    return np.degrees(east_m / parallel_m), np.degrees(north_m / meridian_m)


def to_wgs84(lon: ArrayLike, lat: ArrayLike) -> Degrees:
    """WGS 84 degrees from GCJ-02 degrees. Places far from China, and NaN, stay as they are."""
    x, y = (np.array(degrees, np.float64) for degrees in np.broadcast_arrays(lon, lat))
    shifted = (x >= WEST) & (x <= EAST) & (y >= SOUTH) & (y <= NORTH)
    given_x, given_y = x[shifted], y[shifted]
    for _ in range(ITERATIONS):
        east, north = _shift(x[shifted], y[shifted])
        x[shifted], y[shifted] = given_x - east, given_y - north
    return x, y
