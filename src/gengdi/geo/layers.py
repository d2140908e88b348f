"""Opening whatever a project names as a layer: a file or an object, raster or vector."""

import glob
import os
from pathlib import Path
from typing import TypeVar

import pandas as pd
from pyogrio.errors import DataSourceError
from rasterio.errors import RasterioError

from gengdi.errors import InputError
from gengdi.geo.raster import Raster, open_data_array, open_raster_file
from gengdi.geo.settings import Layer
from gengdi.geo.vector import Vector, clean_vector
from gengdi.geo.vector_file import read_vector_file
from gengdi.notes import Notes

L = TypeVar("L", bound=Layer)
Opened = Raster | Vector

# Files that lie beside a layer, which a pattern such as drivers/* must not take for layers.
SIDECARS = {
    *(".aux", ".cpg", ".dbf", ".hdr", ".ige", ".lock", ".ovr", ".prj", ".qix", ".qmd", ".qml"),
    *(".rrd", ".sbn", ".sbx", ".shx", ".tfw", ".xml", ".db", ".ini"),
    *(".ain", ".aih", ".atx", ".clr", ".fbn", ".fbx", ".idx", ".ixs", ".mxs", ".msk", ".qpj"),
    *(".enp", ".sta", ".stx", ".rde", ".rpb", ".blw", ".jgw", ".pgw", ".tifw", ".wld"),
    *(".aprx", ".lyr", ".lyrx", ".mxd", ".qgs", ".qgz", ".gpkg-shm", ".gpkg-wal"),
}
WORKSPACE = {"info", "log"}  # what ArcGIS keeps beside its grids


def layer_name(layer: Layer, key: str) -> str:
    """The file's name, or for data in memory the key that it was given under."""
    names = [path.name for path in layer.paths]
    return ", ".join(names if len(names) < 3 else [names[0], "…", names[-1]]) or key


def layer_place(layer: Layer, key: str) -> str:
    """How a message names a layer: by its file and its key."""
    name = layer_name(layer, key)
    return name if name == key else f"{name} ({key})"


def _is_leftover(path: Path) -> bool:
    name = path.name.lower()
    return path.suffix.lower() in SIDECARS or name in WORKSPACE or name.startswith("~$")


def _matching(pattern: Path) -> list[Path]:
    """In any letter case. A path without * or ? is its own only match."""
    text = str(pattern.relative_to(pattern.anchor))
    if ("*" not in text and "?" not in text) or os.path.exists(pattern):  # noqa: PTH110
        return [pattern]
    *folders, last = text.replace("[", "[[]").replace("\\", "/").split("/")
    last = "".join(f"[{c.lower()}{c.upper()}]" if c.isascii() and c.isalpha() else c for c in last)
    found = glob.glob("/".join([*folders, last]), root_dir=pattern.anchor, recursive=True)  # noqa: PTH207
    paths = [Path(pattern.anchor, each) for each in sorted(found, key=str.lower)]
    paths = [path for path in paths if not _is_leftover(path)]
    if not paths:
        raise InputError(f"no file matches {pattern}")
    return paths


def files_of(layer: Layer) -> list[Path]:
    """The files of a layer, with its patterns expanded; none for data in memory."""
    return list(dict.fromkeys(file for path in layer.paths for file in _matching(path)))


def expand(layer: L) -> list[L]:
    """One layer for each of its files."""
    if (files := files_of(layer)) in ([], [layer.path]):
        return [layer]
    return [layer.model_copy(update={"path": file}) for file in files]


def open_layer(layer: Layer, name: str, notes: Notes) -> Opened:
    if isinstance(layer.path, pd.DataFrame):
        return clean_vector(layer.path, layer, name, notes)
    if not isinstance(layer.path, Path):
        return open_data_array(layer, name)
    if not layer.path.exists():
        raise InputError(f"no such file: {layer.path}")
    if layer.layer is None and layer.field is None:
        try:
            return open_raster_file(layer, name)
        except RasterioError:
            pass
    try:
        return clean_vector(read_vector_file(layer), layer, name, notes)
    except DataSourceError as error:
        if layer.layer or layer.field:
            fault = "`layer` and `field` need a vector layer, and this cannot be read as one"
        else:
            fault = "cannot be read as a raster or a vector layer; it may be damaged or incomplete"
        raise InputError(f"{fault} ({str(error).split(';')[0]})") from None
