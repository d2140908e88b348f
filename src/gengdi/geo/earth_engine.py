"""Earth Engine's tables, whose column `.geo` holds each row's shape as GeoJSON."""

import json

import geopandas as gpd
import shapely

from gengdi.errors import InputError
from gengdi.geo.grid import LONGITUDE_LATITUDE, parse_crs
from gengdi.geo.table import Table
from gengdi.geo.text import as_label

GEO_COLUMN = ".geo"


def geo_shapes(table: Table, column: int) -> gpd.GeoSeries:
    """One for each row, and None for a blank. They are in degrees unless they name a CRS."""
    shapes, systems = [], set()
    for number, row in table.rows.items():
        try:
            geojson = json.loads(as_label(row[column]) or "null")
            shape = shapely.geometry.shape(geojson) if geojson else None
            if shape:
                systems.add(geojson.get("crs", {}).get("properties", {}).get("name"))
        except (ValueError, TypeError, LookupError, AttributeError, shapely.errors.ShapelyError):
            raise InputError(
                f"row {number} has no whole shape in {GEO_COLUMN}. Excel cuts long cells, so use "
                "the file as Earth Engine wrote it"
            ) from None
        shapes.append(shape)
    if len(systems := {parse_crs(name) or LONGITUDE_LATITUDE for name in systems}) > 1:
        raise InputError(f"has shapes in several coordinate systems in {GEO_COLUMN}")
    return gpd.GeoSeries(shapes, crs=next(iter(systems), LONGITUDE_LATITUDE))
