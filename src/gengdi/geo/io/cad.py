"""CAD drawings, with each shape's CAD layer and text as its fields."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import geopandas as gpd
import pyogrio
import shapely

from gengdi.core import InputError, listing
from gengdi.core.text import decode, fold
from gengdi.geo.io.shapefile import codec_name
from gengdi.geo.settings import Layer

CAD_LAYER, CAD_TEXT = "Layer", "Text"
GDAL_LAYER = "entities"
GDAL_ENCODINGS = {"utf-8": "UTF-8", "gbk": "CP936", "gb18030": "CP936"}
NO_HEADER = re.compile(rb"(\s*999\r?\n.*\n)*\s*0\s+SECTION\s+2\s+ENTITIES")
EMPTY_HEADER = b"0\nSECTION\n2\nHEADER\n0\nENDSEC\n"
ESCAPE = re.compile(r"\\U\+([0-9a-f]{4})", re.I)
MAX_MARKER_RADIUS = 5  # CASS draws a small circle on each boundary point.


def is_text_field(field: str | None) -> bool:
    return fold(field) == fold(CAD_TEXT)


def _encoding(data: bytes, stated: str | None) -> str | None:
    """The encoding, by GDAL's name. GDAL trusts the header, which is wrong since AutoCAD 2007."""
    if stated:
        return GDAL_ENCODINGS.get(codec_name(stated), stated)
    with suppress(InputError):
        return GDAL_ENCODINGS.get(codec_name(decode(data).encoding))
    return None


def _entities(path: Path, encoding: str | None, **options: Any) -> gpd.GeoDataFrame:
    data, before = path.read_bytes(), pyogrio.get_gdal_config_option("DXF_ENCODING")
    pyogrio.set_gdal_config_options({"DXF_ENCODING": _encoding(data, encoding)})
    try:
        # GDAL takes no encoding for a drawing that has no header.
        source = EMPTY_HEADER + data if NO_HEADER.match(data) else path
        return pyogrio.read_dataframe(source, **options)
    finally:
        pyogrio.set_gdal_config_options({"DXF_ENCODING": before})


def read_drawing(path: Path, layer: Layer, **options: Any) -> gpd.GeoDataFrame:
    """`layer` names a CAD layer. Texts are kept if they are the `field`, or all that there is."""
    if path.suffix.lower() == ".dwg":
        raise InputError("geo.io.dwg")
    frame = _entities(path, layer.encoding, **options)
    frame = frame[frame["PaperSpace"].isna() | (frame["PaperSpace"] == 0)].copy()
    for field in (CAD_LAYER, CAD_TEXT):
        frame[field] = frame[field].map(
            lambda text: ESCAPE.sub(lambda match: chr(int(match[1], 16)), text), "ignore"
        )
    # GDAL gives a hatch its pattern's name as text.
    is_text = frame[CAD_TEXT].notna() & (frame.geom_type == "Point")
    frame[CAD_TEXT] = frame[CAD_TEXT].where(is_text)
    is_marker = frame["SubClasses"].astype(str).str.endswith("AcDbCircle")
    is_marker &= shapely.minimum_bounding_radius(frame.geometry.values) < MAX_MARKER_RADIUS
    frame.loc[is_marker, "geometry"] = frame.geometry[is_marker].centroid

    chosen = frame[CAD_LAYER].map(fold) == fold(layer.layer)
    if layer.layer is None or fold(layer.layer) == GDAL_LAYER:
        chosen[:] = True
    elif not chosen.any():
        layers = listing(frame[CAD_LAYER].unique(), 30)
        raise InputError("geo.io.no_cad_layer", names=layers, wanted=layer.layer)
    if (chosen & ~is_text).any():
        chosen = chosen | is_text if is_text_field(layer.field) else chosen & ~is_text
    return frame[chosen]
