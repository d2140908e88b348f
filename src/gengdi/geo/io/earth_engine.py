"""Earth Engine's tables, whose column `.geo` holds each row's shape as GeoJSON."""

import json
import re
from pathlib import Path

import geopandas as gpd
import shapely

from gengdi.core import InputError
from gengdi.core.text import as_label
from gengdi.geo.grid import LONGITUDE_LATITUDE, parse_crs
from gengdi.geo.io.tables.table import Table, read_table
from gengdi.geo.settings import Layer

GEO_COLUMN = ".geo"
IN_HEADER = re.compile(rb'(^|[,;\t])[ "]*\.geo[ "]*([,;\t\r]|$)', re.I | re.M)
WHOLE_FLOAT = re.compile(r"^(-?\d+)\.0$")  # Earth Engine writes the code 3 as 3.0.
MAX_HEADER_BYTES = 2**18


def has_geo_column(path: Path) -> bool:
    if path.suffix.lower() not in (".csv", ".tsv", ".txt") or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(MAX_HEADER_BYTES)
    # UTF-16 has a zero beside each letter.
    return bool(IN_HEADER.search(start.lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\0", b"")))


def geo_shapes(table: Table, column: int) -> gpd.GeoSeries:
    """Each row's shape, or None for a blank. The shapes are in degrees unless they name a CRS."""
    shapes, systems = [], set()
    for number, row in table.rows.items():
        try:
            geojson = json.loads(as_label(row[column]) or "null")
            shape = shapely.geometry.shape(geojson) if geojson else None
            if shape:
                systems.add(geojson.get("crs", {}).get("properties", {}).get("name"))
        except (ValueError, TypeError, LookupError, AttributeError, shapely.errors.ShapelyError):
            raise InputError("geo.io.broken_geo_cell", row=number, column=GEO_COLUMN) from None
        shapes.append(shape)
    if len(systems := {parse_crs(name) or LONGITUDE_LATITUDE for name in systems}) > 1:
        raise InputError("geo.io.several_geo_systems", column=GEO_COLUMN)
    return gpd.GeoSeries(shapes, crs=next(iter(systems), LONGITUDE_LATITUDE))


def read_geo_table(path: Path, layer: Layer) -> gpd.GeoDataFrame:
    table = read_table(layer.model_copy(update={"path": path}), [GEO_COLUMN])
    geo = table.columns_named(GEO_COLUMN)[0]
    fields = {
        header: [WHOLE_FLOAT.sub(r"\1", as_label(row[column])) for row in table.rows.values()]
        for column, header in enumerate(table.headers)
        if header not in ("", "geometry") and column != geo
    }
    return gpd.GeoDataFrame(fields, geometry=geo_shapes(table, geo))
