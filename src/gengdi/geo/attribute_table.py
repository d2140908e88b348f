"""The names that a raster gives its codes, in an attribute table or a list of categories."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pyogrio

from gengdi.errors import InputError
from gengdi.geo.raster_file import Dataset, as_vrt, beside
from gengdi.geo.text import BLANKS, decode, fold

AS_BYTES = "ISO-8859-1"
NAME_FIELDS = (
    *("dlmc", "地类名称", "class_name", "class_names", "classname", "name", "名称", "class"),
    *("label", "category", "land_cover", "landcover", "landuse", "类别", "地类", "xzqmc"),
)
UNCLASSIFIED = re.compile(
    r"unclassified|unlabell?ed|no ?data|masked( pixels)?|未分类|未标注|无数据|无效值?"
)


def _vat(path: Path) -> pd.DataFrame:
    try:
        table = pyogrio.read_dataframe(path, read_geometry=False, encoding=AS_BYTES)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError):
        raise InputError(f"its attribute table {path.name} is damaged; copy it again") from None
    texts = [*table.columns, *table.select_dtypes(exclude="number").stack().dropna()]
    encoding = decode("\n".join(map(str, texts)).encode(AS_BYTES)).encoding

    def decoded(cell: object) -> object:
        return cell.encode(AS_BYTES).decode(encoding) if isinstance(cell, str) else cell

    return table.rename(columns=decoded).map(decoded)


def _in_header(dataset: Dataset, band: int) -> pd.DataFrame:
    """GDAL gathers these from an .aux.xml, an ENVI header, an .img file or an ArcInfo grid."""
    entry = ElementTree.fromstring(as_vrt(dataset)).findall("VRTRasterBand")[band - 1]
    if categories := entry.findall("CategoryNames/Category"):
        return pd.DataFrame({"name": [category.text for category in categories]})
    if (table := entry.find("GDALRasterAttributeTable")) is None:
        return pd.DataFrame()
    rows = [[cell.text for cell in row] for row in table.findall("Row")]
    fields = [field.findtext("Name") for field in table.findall("FieldDefn")]
    return pd.DataFrame(
        rows, range(first := int(float(table.get("Row0Min", 0))), first + len(rows)), fields
    )


def read_class_names(path: Path, dataset: Dataset, band: int) -> dict[int, str]:
    """Empty if the file names no code, or has several columns that might hold the names."""
    vat = beside(path, ".vat.dbf")
    table = (_vat(vat) if vat else _in_header(dataset, band)).rename(columns=fold)
    table = table.loc[:, ~table.columns.duplicated()]
    codes = pd.to_numeric(table["value"], "coerce") if "value" in table else table.index
    names = {}
    for field, column in table.items():
        texts = {
            int(code): str(text).strip()
            for code, text in zip(codes, column, strict=True)
            if pd.notna(code) and fold(text) not in BLANKS
        }
        # A survey's code, such as 0101, is a name too; a count or a colour is none.
        if not all(
            re.fullmatch(r"-?(0|[1-9]\d*)(\.\d*)?(e[-+]\d+)?|#\w+", text) for text in texts.values()
        ):
            names[field] = texts
    usual = [names[field] for field in NAME_FIELDS if field in names]
    return usual[0] if usual else next(iter(names.values())) if len(names) == 1 else {}


def is_unclassified(name: str) -> bool:
    return bool(UNCLASSIFIED.fullmatch(fold(name)))
