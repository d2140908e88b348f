"""The Ministry of Natural Resources' text file of boundary points (界址点坐标文件).

Under [属性描述], lines of key=value state the datum and the Gauss-Krüger zone. Under [地块坐标],
each plot has a line of attributes that ends in @, then lines of name, ring, northing and easting.
"""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from itertools import zip_longest
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from gengdi.core import InputError, Message, about
from gengdi.core.arrays import Floats
from gengdi.geo.crs.gcj02 import is_gcj02
from gengdi.geo.crs.zone_numbers import FALSE_EASTING_M, ZONE_M, central_meridian
from gengdi.geo.grid import parse_crs
from gengdi.geo.io.tables.table import read_text
from gengdi.geo.settings import Layer

FIELDS = (
    *("界址点数", "地块面积", "地块编号", "地块名称"),
    *("图形属性", "图幅号", "地块用途", "地类编码"),
)
PLOT = re.compile(r"^(.*),[ \t]*@[, \t\r]*$", re.M)
SECTION = re.compile(r"[\[【]\s*(\w*)\s*[\]】]\W*")
# The EPSG codes of longitude and latitude, of the 6° zone 13, and of the 3° zone 25.
DATUMS = {
    "2000|wgs": (4490, 4491, 4513),
    "80|西安": (4610, 2327, 2349),
    "54|北京": (4214, 21413, 2401),
}
# EPSG has codes for these zones.
MERIDIANS = {zone: central_meridian(zone) for zone in (*range(13, 24), *range(25, 46))}
MAX_PLOT_M = 300_000


@dataclass
class _Plot:
    line: int
    header: dict[str, str]
    attributes: list[str]
    rings: list[str] = field(default_factory=list)
    points: list[tuple[float, float]] = field(default_factory=list)


def _text(path: Path, encoding: str | None = None) -> str:
    return unicodedata.normalize("NFKC", read_text(path, encoding)).strip("\ufeff\x1a")


def is_boundary_points(path: Path) -> bool:
    with suppress(InputError, OSError):
        if path.suffix.lower() == ".txt":
            return "[地块坐标]" in (text := _text(path)) or bool(PLOT.search(text))
    return False


def _plots(text: str) -> list[_Plot]:
    """Files that were joined have several headers, each for the plots after it."""
    plots: list[_Plot] = []
    header, in_plots = dict[str, str](), True
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if section := SECTION.fullmatch(line):
            in_plots = "坐标" in section[1]
            header = {} if section[1] == "属性描述" else header
        elif plot := PLOT.fullmatch(line):
            plots.append(_Plot(number, header, [cell.strip() for cell in plot[1].split(",")]))
            in_plots = True
        elif "=" in line:
            key, _, value = "".join(line.split()).partition("=")
            header = header | {key: value}
        elif plots and in_plots and line.strip(", \t"):
            try:
                _, ring, north, east, *_ = re.split(r"\s*[,、]\s*|\s+", line.strip("{};"))
                plots[-1].points.append((float(east), float(north)))
                plots[-1].rings.append(ring)
            except ValueError:
                raise InputError("geo.io.no_boundary_point", line=number, text=line[:60]) from None
        elif in_plots and re.match(r"\w*,\d+,[\d.]+,[\d.]+", line):
            raise InputError("geo.io.point_without_plot", line=number)
    if not plots:
        raise InputError("geo.io.no_plot")
    return plots


def _stated_number(header: dict[str, str], *keys: str) -> float | None:
    match = re.search(r"\d+(\.\d+)?", "".join(header.get(key, "") for key in keys))
    return float(match[0]) if match else None


def _crs_in_header(header: dict[str, str], prefix: int, in_degrees: bool) -> pyproj.CRS:
    """`prefix` is the zone in front of the eastings, or 0."""
    datum = header.get("坐标系") or header.get("坐标系统", "")
    datums = [codes for name, codes in DATUMS.items() if re.search(name, datum, re.I)]
    if len(datums) != 1 or re.search("独立|地方|城市", datum):
        raise InputError("geo.io.unknown_datum", datum=datum)
    degrees, six, three = datums[0]
    if in_degrees:
        return pyproj.CRS.from_epsg(degrees)
    if not re.search("^$|高斯|gauss", projection := header.get("投影类型", ""), re.I):
        raise InputError("geo.io.unknown_projection", projection=projection)
    stated, meridian = (_stated_number(header, *k) for k in (["带号"], ["中央经线", "中央子午线"]))
    zones = {int(zone) for zone in (prefix, stated) if zone and zone in MERIDIANS}
    zones = zones or {zone for zone in MERIDIANS if MERIDIANS[zone] == meridian}
    meridians = {MERIDIANS[zone] for zone in zones} | ({meridian} if meridian else set())
    if not zones or len(meridians) > 1 or (prefix and prefix not in zones):
        shown = prefix or Message("geo.io.no_zone")
        raise InputError("geo.io.unclear_zone", stated=header.get("带号", ""), prefix=shown)
    zone = prefix or min(zones)
    return pyproj.CRS.from_epsg(six + zone - 13 if zone < 25 else three + zone - 25)


def _eastings_in(crs: pyproj.CRS, eastings: Floats, prefix: int) -> Floats:
    """The eastings with or without the zone number in front, as this CRS has them."""
    projection = crs.coordinate_operation
    terms = {term.name: term.value for term in projection.params} if projection else {}
    false_easting = float(terms.get("False easting", 0))
    meridian = terms.get("Longitude of natural origin")
    if false_easting % ZONE_M != FALSE_EASTING_M or (prefix and MERIDIANS.get(prefix) != meridian):
        return eastings
    return eastings + (false_easting // ZONE_M - prefix) * ZONE_M


def _rings(points: Floats, numbers: list[str]) -> list[Floats]:
    """A ring ends where its number changes, or where it is back at its start."""
    starts = [0]
    for row in range(1, len(points)):
        is_back = row - starts[-1] > 3 and (points[row - 1] == points[starts[-1]]).all()
        if numbers[row] != numbers[row - 1] or (is_back and (points[row] != points[row - 1]).any()):
            starts.append(row)
    return np.split(points, starts[1:])


def _shape(plot: _Plot, crs: pyproj.CRS | None) -> tuple[shapely.Geometry, pyproj.CRS]:
    points = np.reshape(plot.points, (-1, 2))
    if not len(points) or not np.isfinite(points).all() or np.ptp(points, 0).max() > MAX_PLOT_M:
        raise InputError("geo.io.stray_point")
    # Some programs write the easting first. In China, only northings have seven digits.
    in_degrees, is_northing = abs(points).max() <= 180, (points[0] >= 1e6) & (points[0] < 1e7)
    if points[0, 0] < points[0, 1] if in_degrees else is_northing[0] and not is_northing[1]:
        points = points[:, ::-1]
    prefix = int(points[0, 0] // ZONE_M)
    crs = crs or _crs_in_header(plot.header, prefix, in_degrees)
    points[:, 0] = _eastings_in(crs, points[:, 0], prefix)
    rings, (count, _, _, _, kind, *_) = _rings(points, plot.rings), plot.attributes + [""] * 4
    # Programs differ on whether a ring's first point is repeated, and on whether that counts.
    if count.isdecimal() and len(points) + len(rings) < int(count):
        raise InputError("geo.io.points_missing", count=len(points), stated=count)
    if kind == "点":
        return shapely.MultiPoint(points), crs
    if min(map(len, rings)) < (2 if kind == "线" else 3):
        raise InputError("geo.io.short_ring")
    if kind == "线":
        return shapely.MultiLineString(rings), crs
    # A further ring is a hole if it lies inside, and else another part.
    areas = [shapely.Polygon(ring) for ring in rings]
    if len(areas) > 1:
        areas = shapely.make_valid(areas, method="structure", keep_collapsed=False)
    return reduce(shapely.symmetric_difference, areas), crs


def read_boundary_points(path: Path, layer: Layer) -> gpd.GeoDataFrame:
    """A row for each plot, in the first plot's coordinate system."""
    plots = _plots(_text(path, layer.encoding))
    stated = None if is_gcj02(layer.crs) else parse_crs(layer.crs)
    shapes, first = [], None
    for plot in plots:
        with about(Message("geo.io.plot", line=plot.line)):
            shape, crs = _shape(plot, stated)
        first = first or crs
        shapes.append(shape if crs == first else gpd.GeoSeries([shape], crs=crs).to_crs(first)[0])
    columns = zip_longest(*(plot.attributes for plot in plots), fillvalue="")
    names = [*FIELDS, *(f"属性{n}" for n in range(len(FIELDS) + 1, 100))]
    table = pd.DataFrame(dict(zip(names, columns, strict=False)))
    return gpd.GeoDataFrame(table, geometry=shapes, crs=first)
