"""The names that a raster gives its codes, in an attribute table or a list of categories."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pyogrio

from gengdi.core import InputError, listing
from gengdi.core.text import BLANKS, as_label, fold
from gengdi.geo.io.raster_file import Dataset, as_vrt, beside
from gengdi.geo.io.shapefile import AS_BYTES, decoded

TEXT_FIELD_TYPE = "2"  # GDAL's XML numbers the types of fields.
NAME_FIELDS = (
    *("dlmc", "地类名称", "class_name", "class_names", "classname", "name", "名称", "class"),
    *("label", "category", "land_cover", "landcover", "landuse", "类别", "地类", "xzqmc"),
)
UNCLASSIFIED = re.compile(
    r"unclassified|unlabell?ed|no ?data|masked( pixels)?|未分类|未标注|无数据|无效值?"
)


def _read_vat(path: Path) -> pd.DataFrame:
    """ArcGIS's value attribute table."""
    try:
        table = pyogrio.read_dataframe(path, read_geometry=False, encoding=AS_BYTES)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError):
        raise InputError("geo.io.damaged_attribute_table", name=path.name) from None
    return decoded(table, None)


def _in_header(dataset: Dataset, band: int) -> pd.DataFrame:
    """The table that GDAL finds in an .aux.xml, an ENVI header, an .img file or an ArcInfo grid."""
    entry = ElementTree.fromstring(as_vrt(dataset)).findall("VRTRasterBand")[band - 1]
    if categories := entry.findall("CategoryNames/Category"):
        return pd.DataFrame({"name": [category.text for category in categories]})
    if (table := entry.find("GDALRasterAttributeTable")) is None:
        return pd.DataFrame()
    rows = [[cell.text for cell in row] for row in table.findall("Row")]
    fields = {
        field.findtext("Name"): field.findtext("Type") for field in table.findall("FieldDefn")
    }
    first = int(float(table.get("Row0Min", 0)))
    frame = pd.DataFrame(rows, range(first, first + len(rows)), list(fields))
    numeric = [name for name, kind in fields.items() if kind != TEXT_FIELD_TYPE]
    return frame.assign(**{str(name): pd.to_numeric(frame[name], "coerce") for name in numeric})


def read_class_names(path: Path, dataset: Dataset, band: int, field: str | None) -> dict[int, str]:
    """The names in `field`, or else in one of `NAME_FIELDS`, or the first of distinct texts."""
    vat = beside(path, ".vat.dbf")
    table = (_read_vat(vat) if vat else _in_header(dataset, band)).rename(columns=fold)
    table = table.loc[:, ~table.columns.duplicated()]
    codes = pd.to_numeric(table["value"], "coerce") if "value" in table else table.index
    columns = {
        header: {
            int(code): as_label(cell)
            for code, cell in zip(codes, cells, strict=True)
            if pd.notna(code) and fold(cell) not in {*BLANKS, as_label(code)}
        }
        for header, cells in table.items()
    }
    if field:
        if fold(field) not in columns:
            raise InputError("geo.io.no_attribute", field=field, fields=listing(columns))
        return columns[fold(field)]
    texts = [header for header in table.select_dtypes(exclude="number") if columns[header]]
    defaults = [header for header in NAME_FIELDS if header in texts]
    distinct = [
        header
        for header in texts
        if len(set(names := columns[header].values())) == len(names) > 1
        and not any(name.startswith("#") for name in names)
    ]
    return next((columns[header] for header in defaults + distinct), {})


def is_unclassified(name: str) -> bool:
    return bool(UNCLASSIFIED.fullmatch(fold(name)))
