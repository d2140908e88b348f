"""From a vector file, zipped or not, to its shapes and their text."""

import codecs
import re
import zipfile
from contextlib import suppress
from pathlib import Path, PurePosixPath

import geopandas as gpd
import pyogrio
from pyogrio.util import vsi_path

from gengdi.errors import InputError, listing
from gengdi.geo.settings import Layer
from gengdi.geo.text import decode, fold

SHAPEFILE = {".shp", ".shx", ".dbf"}
VECTOR_FILES = {
    *(".shp", ".zip", ".gpkg", ".gdb", ".geojson", ".json", ".fgb", ".kml", ".kmz", ".gml"),
    *(".tab", ".mif", ".sqlite"),
}
AS_BYTES = "ISO-8859-1"
# A shapefile cuts names and values at a number of bytes, even inside a character of UTF-8.
CUT = re.compile("[\xe0-\xef][\x80-\xbf]{2}[\xe0-\xef][\x80-\xbf]?$")


def _in_archive(path: Path) -> str:
    """GDAL looks only at an archive's top, and people zip the folder."""
    root, found = f"/vsizip/{{{path}}}/", set()
    if not zipfile.is_zipfile(path):
        raise InputError("is no whole zip file; copy it again")
    for name in pyogrio.vsi_listtree(root):
        member = PurePosixPath(name.removeprefix(root).lstrip("/"))
        suffix = member.suffix.lower()
        if suffix in VECTOR_FILES - {".zip", ".json"} and not member.name.startswith("._"):
            found.add(str(member.parent if suffix == ".shp" else member))
    if len(found) > 1:
        raise InputError(f"holds {listing(sorted(found))}; unzip it, and name the one to use")
    return root + found.pop().removesuffix(".") if found else str(path)


def _pick_layer(source: str, wanted: str | None) -> str:
    names = [name for name, kind in pyogrio.list_layers(source) if kind is not None]
    if wanted is None and len(names) == 1:
        return names[0]
    for name in names:
        if wanted is not None and fold(name) == fold(wanted):
            return name
    if not names:
        raise InputError("holds no shapes")
    fault = "name one with `layer`" if wanted is None else f"none is {wanted!r}"
    raise InputError(f"has the layers {listing(names, 30)}; {fault}")


def _parts(path: Path, layer: str) -> dict[str, tuple[bytes, int]]:
    """By extension, the first bytes and the length of each of a shapefile's files."""
    parts = {}
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if (own := Path(member.filename)).stem.lower() == layer.lower():
                    with archive.open(member) as file:
                        parts[own.suffix.lower()] = file.read(32), member.file_size
        return parts
    for own in (path if path.is_dir() else path.parent).iterdir():
        if own.stem.lower() == layer.lower() and own.suffix.lower() in {*SHAPEFILE, ".cpg"}:
            with own.open("rb") as file:
                parts[own.suffix.lower()] = file.read(32), own.stat().st_size
    return parts


def _check_lengths(parts: dict[str, tuple[bytes, int]]) -> None:
    """By those in the headers. GDAL would read the missing shapes as empty, or leave them out."""
    (shp, shp_size), (dbf, dbf_size) = (parts.get(own, (b"", 0)) for own in (".shp", ".dbf"))
    rows, header, width = (
        int.from_bytes(own, "little") for own in (dbf[4:8], dbf[8:10], dbf[10:12])
    )
    if shp_size < 2 * int.from_bytes(shp[24:28]) or dbf_size < header + rows * width:
        raise InputError("is cut short; copy it again")


def _code_page(parts: dict[str, tuple[bytes, int]]) -> str | None:
    """None if there is no .cpg, or it names the writer's setting, such as System."""
    with suppress(KeyError, LookupError, ValueError):
        name = codecs.lookup(parts[".cpg"][0].decode("utf-8-sig").strip()).name
        # Windows saves GBK under the name of its subset.
        return None if name in ("oem", "mbcs") else {"gb2312": "gbk"}.get(name, name)
    return None


def _decoded(frame: gpd.GeoDataFrame, encoding: str | None) -> gpd.GeoDataFrame:
    """A shapefile that was read byte for byte, with its names and values as text."""
    fields = [name for name in frame.columns if frame[name].dtype.kind == "O"]
    fields.remove(frame.geometry.name)
    values = {name: frame[name].dropna().unique() for name in fields}
    texts = [*frame.columns, *(own for each in values.values() for own in each)]
    texts = [own for own in dict.fromkeys(texts) if isinstance(own, str) and not own.isascii()]
    if encoding is None:
        whole = "\n".join(own for own in texts if not CUT.search(own))
        encoding = decode(whole.encode(AS_BYTES)).encoding
    # An incremental decoder holds back a last character that is incomplete.
    decoder = codecs.getincrementaldecoder(encoding)
    plain = {own: decoder().decode(own.encode(AS_BYTES)) for own in texts}
    for name, own in values.items():
        if not plain.keys().isdisjoint(own):
            frame[name] = frame[name].map(lambda text: plain.get(text, text))
    return frame.rename(columns=plain)


def read_vector_file(layer: Layer, flat: bool = True) -> gpd.GeoDataFrame:
    """Raises pyogrio's `DataSourceError` if the file is no vector layer."""
    path = layer.path
    if path.suffix.lower() == ".zip":
        source = _in_archive(path)
    elif vsi_path(source := str(path)) != source:  # pyogrio takes the path for a URL
        raise InputError("has ! or ; in its path, where the reader would cut it; rename it")
    name = _pick_layer(source, layer.layer)
    keys = {"layer": name, "force_2d": flat, "on_invalid": "fix"}
    try:
        if pyogrio.read_info(source, name, AS_BYTES)["driver"] != "ESRI Shapefile":
            return pyogrio.read_dataframe(source, encoding=layer.encoding, **keys)
        _check_lengths(parts := _parts(path, name))
        frame = pyogrio.read_dataframe(source, encoding=AS_BYTES, **keys)
        return _decoded(frame, layer.encoding or _code_page(parts))
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f'its text cannot be read ({error}); set `encoding`, as in encoding = "GBK"'
        ) from None
    except (pyogrio.errors.DataLayerError, zipfile.BadZipFile) as error:
        raise InputError(f"is damaged ({error})") from None
