"""The names of a file's layers and columns, where these can be had without reading much of it."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pyogrio
from python_calamine import load_workbook

from gengdi.geo.io.layers import expand
from gengdi.geo.io.shapefile import read_shapefile, shapefile_parts
from gengdi.geo.io.tables.table import SPREADSHEETS, TABLES, likely_headers
from gengdi.geo.io.vector_file import VECTOR_FILES, read_shapes
from gengdi.geo.settings import Layer

DATABASES = {".gpkg", ".gdb", ".sqlite", ".fgb"}
MAX_BYTES_TO_READ = 10_000_000
ROWS_TO_TELL_ENCODING = 500


def _is_small(path: Path) -> bool:
    return path.stat().st_size <= MAX_BYTES_TO_READ


def layer_names(layer: Layer) -> list[str]:
    """The layers or sheets of the layer's first file."""
    path = expand(layer)[0].path
    if (suffix := path.suffix.lower()) in SPREADSHEETS:
        with load_workbook(path) as book:
            return list(book.sheet_names)
    if suffix in DATABASES or (suffix in VECTOR_FILES and _is_small(path)):
        return [str(name) for name, kind in pyogrio.list_layers(path) if kind is not None]
    return []


def column_names(layer: Layer) -> list[str]:
    """The fields or columns of the layer's first file."""
    layer = expand(layer)[0]
    path, suffix = layer.path, layer.path.suffix.lower()
    if suffix in DATABASES:
        names = [layer.layer] if layer.layer else layer_names(layer)
        fields = (field for name in names for field in pyogrio.read_info(path, name)["fields"])
        return list(dict.fromkeys(map(str, fields)))
    if parts := shapefile_parts(path, path.stem):
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            rows = ROWS_TO_TELL_ENCODING
            frame = read_shapefile(parts, layer.encoding, Path(scratch), max_features=rows)
    elif suffix in VECTOR_FILES and _is_small(path):
        frame = read_shapes(layer)
    else:
        return likely_headers(layer) if suffix in TABLES and _is_small(path) else []
    return [str(name) for name in frame.columns if name != frame.geometry.name]
