"""One raster or vector layer, saved in the ways that GIS programs save it.

Each way takes a path without its extension and the data, and returns the path to give to gengdi.
"""

import shutil
import zipfile
from functools import partial

import numpy as np
import pyproj
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from made import CRS, TRANSFORM, raster

ESRI_WKT = pyproj.CRS(CRS).to_wkt("WKT1_ESRI")


def tiff(stem, values, suffix=".tif", dtype=np.float32, fill=-9999, **keys):
    """`values` hold NaN for nodata."""
    stored = np.where(np.isnan(values), fill, values).astype(dtype)
    return raster(stem.with_suffix(suffix), stored, **{"nodata": fill} | keys)


def _scaled(stem, values):
    path = tiff(stem, (values + 3) * 10, dtype=np.uint16, fill=65535)
    with rasterio.open(path, "r+") as file:
        file.scales, file.offsets = [0.1] * file.count, [-3] * file.count
    return path


def _masked(stem, values):
    path = tiff(stem, values, fill=7, nodata=None)
    with rasterio.open(path, "r+") as file:
        file.write_mask(~np.isnan(values.reshape(-1, *file.shape)[0]))
    return path


def _turned(stem, values, down=1, across=1, transposed=False):
    height, width = values.shape[-2:]
    turn = Affine(across, 0, width * (across < 0), 0, down, height * (down < 0))
    values = values[..., ::down, ::across]
    if transposed:
        values, turn = values.swapaxes(-1, -2), turn @ Affine(0, 1, 0, 1, 0, 0)
    return tiff(stem, values, transform=TRANSFORM @ turn)


def _wider(stem, values):
    padded = np.pad(values, [(0, 0)] * (values.ndim - 2) + [(3, 5)] * 2, constant_values=np.nan)
    return tiff(stem, padded, transform=TRANSFORM @ Affine.translation(-3, -3))


def _finer(stem, values):
    return tiff(stem, values.repeat(2, -1).repeat(2, -2), transform=TRANSFORM @ Affine.scale(0.5))


def _virtual(stem, values):
    rasterio.shutil.copy(tiff(stem, values), stem.with_suffix(".vrt"), driver="VRT")
    return stem.with_suffix(".vrt")


def _arcgis(stem, values):
    """All but the cells lies beside the file."""
    path = tiff(stem, values, ".TIF", nodata=None, fill=-128, crs=None, transform=None)
    stem.with_suffix(".TFW").write_bytes(b"100\r\n0\r\n0\r\n-100\r\n500050\r\n3399950\r\n")
    bands = "".join(
        f'<PAMRasterBand band="{band + 1}"><NoDataValue>-128</NoDataValue></PAMRasterBand>'
        for band in range(len(values) if values.ndim == 3 else 1)
    )
    path.with_suffix(".TIF.aux.xml").write_text(
        f"<PAMDataset><SRS>{ESRI_WKT}</SRS>{bands}</PAMDataset>"
    )
    return path


def _ascii(stem, values):
    return tiff(stem, values, ".asc", driver="AAIGrid") if values.ndim == 2 else tiff(stem, values)


def _array(stem, values):
    import rioxarray

    with rioxarray.open_rasterio(_scaled(stem, values)) as array:
        return array.load()


RASTERS = {
    "plain": tiff,
    "ESRI WKT": partial(tiff, crs=ESRI_WKT),
    "with heights": partial(tiff, crs=f"{CRS}+5737"),
    "zone prefix": partial(tiff, crs=4526, transform=Affine.translation(38e6, 0) @ TRANSFORM),
    "int32": partial(tiff, dtype=np.int32, fill=2**31 - 1),
    "undeclared NaN": partial(tiff, dtype=np.float64, fill=np.nan, nodata=None),
    "undeclared -9999": partial(tiff, dtype=np.int16, nodata=None),
    "undeclared int32": partial(tiff, dtype=np.int32, fill=-(2**31), nodata=None),
    "rounded extreme": partial(tiff, fill=np.finfo(np.float32).min, nodata=-3.4e38),
    "mask": _masked,
    "scale and offset": _scaled,
    "south up": partial(_turned, down=-1),
    "east to west": partial(_turned, across=-1),
    "rotated": partial(_turned, down=-1, transposed=True),
    "wider": _wider,
    "finer": _finer,
    "tiled": partial(tiff, tiled=True, blockxsize=16, blockysize=16, compress="lzw"),
    "ASCII": _ascii,
    "ERDAS": partial(tiff, suffix=".img", driver="HFA"),
    "ENVI": partial(tiff, suffix=".dat", driver="ENVI"),
    "ENVI header": lambda *given: tiff(*given, ".dat", driver="ENVI").with_suffix(".hdr"),
    "VRT": _virtual,
    "ArcGIS": _arcgis,
    "DataArray": _array,
}


def layer(stem, frame, suffix=".gpkg", crs=CRS, change=None, **keys):
    frame = frame.to_crs(crs)
    if change:
        frame = frame.set_geometry([change(shape) for shape in frame.geometry], crs=crs)
    frame.to_file(stem.with_suffix(suffix), **keys)
    return stem.with_suffix(suffix)


def shapefile(stem, frame, cpg=None, encoding="GBK"):
    path = layer(stem, frame, ".shp", encoding=encoding)
    path.with_suffix(".cpg").unlink()
    if cpg is not None:
        path.with_suffix(".cpg").write_text(cpg)
    return path


def _capitals(stem, frame):
    shapefile(stem, frame)
    for part in list(stem.parent.glob(f"{stem.name}.*")):
        part.rename(part.with_suffix(part.suffix.upper()))
    return stem.with_suffix(".SHP")


def _zipped(stem, frame, save=shapefile, inside="", suffix=".zip"):
    (stem / inside).mkdir(parents=True)
    save(stem / inside / "图层", frame)
    return type(stem)(shutil.make_archive(stem, "zip", stem)).rename(stem.with_suffix(suffix))


def _zipped_on_windows(stem, frame):
    """Explorer writes the names in GBK, and does not say so."""
    stem.mkdir()
    shapefile(stem / "NAME", frame)
    path = stem.with_suffix(".zip")
    with zipfile.ZipFile(path, "w") as archive:
        for part in stem.iterdir():
            archive.write(part, part.name)
    path.write_bytes(path.read_bytes().replace(b"NAME.", "乡镇.".encode("gbk")))
    return path


def _cut_text(stem, frame, cpg="UTF-8"):
    """A field's width is in bytes, and ArcGIS cuts text there, even inside a character."""
    path = shapefile(stem, frame.assign(note="备注abc"), cpg, "UTF-8")
    table = path.with_suffix(".dbf")
    table.write_bytes(table.read_bytes().replace("备注abc".encode(), "备注文".encode()[:8] + b" "))
    return path


def _with_a_tail(shape):
    """As a clip leaves it."""
    tail = shapely.LineString([shape.centroid, TRANSFORM @ (0.5, 39.5)])
    return shapely.GeometryCollection([shape, tail] if shape.area else [shape])


def _with_a_spike(shape):
    if not shape.area:
        return shape
    ring = list(shape.exterior.coords)
    return shapely.Polygon([ring[0], (ring[0][0] + 900, ring[0][1] + 700), *ring])


def _as_text(stem, frame):
    fields = frame.columns.drop("geometry")
    return layer(stem, frame.assign(**{name: frame[name].astype(str) + " " for name in fields}))


geodatabase = partial(
    layer,
    suffix=".gdb",
    driver="OpenFileGDB",
    layer="shapes",
    TARGET_ARCGIS_VERSION="ARCGIS_PRO_3_2_OR_LATER",
)
VECTORS = {
    "plain": layer,
    "zone prefix": partial(layer, suffix=".shp", crs=4526),
    "Web Mercator": partial(layer, crs=3857),
    "GeoJSON": partial(layer, suffix=".geojson", crs=4326),
    "GBK": shapefile,
    "UTF-8": partial(shapefile, encoding="UTF-8"),
    "cpg 936": partial(shapefile, cpg="936"),
    "cpg ANSI 936": partial(shapefile, cpg="ANSI 936"),
    "cpg OEM": partial(shapefile, cpg="OEM"),
    "cpg System": partial(shapefile, cpg="System"),
    "cpg 65001": partial(shapefile, cpg="65001", encoding="UTF-8"),
    "cpg blank": partial(shapefile, cpg=""),
    "cut text": _cut_text,
    "cut text, no cpg": partial(_cut_text, cpg=None),
    "cpg GB2312": partial(shapefile, cpg="GB2312"),
    "capitals": _capitals,
    "zip": _zipped,
    "ZIP": partial(_zipped, suffix=".ZIP"),
    "zipped folder": partial(_zipped, inside="数据"),
    "zipped on Windows": _zipped_on_windows,
    "geodatabase": geodatabase,
    "zipped geodatabase": partial(_zipped, save=geodatabase),
    "Z": partial(layer, suffix=".shp", change=partial(shapely.force_3d, z=30)),
    "collections": partial(layer, change=_with_a_tail),
    "invalid": partial(layer, change=_with_a_spike),
    "numbers as text": _as_text,
}
