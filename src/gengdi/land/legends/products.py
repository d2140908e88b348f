"""The legends of published land-cover products, and whether a map's codes fit one.

Ready legends
-------------
`legend` gives the codes, after `reclass`, their names in the report's language, their roles and
their colours. Settings take its classes by code or by name in either language, and `grass`, `bare`,
`sand` and `saline` stand for its open classes of that kind. A class that you rename takes the role
that its new name says, if it says one; cropland stays cropland.

A fill value that the legend lacks, and Esri's clouds (10), are nodata unless the project names the
code. Any other unknown code in the study area is an error, which names the legends that fit. So is
a map with none of the legend's cropland, unless `cropland` is given. GlobeLand30 and WorldCover
give the same numbers to different classes, so mistaking one for the other can pass.

The publishers' own files were not seen. The Chinese names of foreign products' classes, and the
English names of CNLUCC's, are gengdi's translations. The classes were checked against these:

- `clcd`, by Jie Yang and Xin Huang, Wuhan University (Earth System Science Data 13, 3907–3925,
  2021): copies of its class table in public programs, with their colours.
- `cnlucc`, by the Chinese Academy of Sciences: reprints of its classification, and public programs.
  The colours are gengdi's.
- `globeland30`, by the National Geomatics Center of China: a reprint of its description, and a
  public transcript of its class table. The colours are unchecked.
- `worldcover`, by the European Space Agency: the Earth Engine Data Catalog, with its colours.
- `esri`, by Impact Observatory for Esri: the Awesome GEE Community Catalog, with its colours. Codes
  3 and 6 are in the first release only.
- `nlcd`, by the US Geological Survey and the MRLC Consortium: the Earth Engine Data Catalog, with
  its colours, and public programs for Alaska's 51 and 72 to 74.
"""

import csv
from collections.abc import Collection, Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from gengdi.core import InputError, Joined, Message, listing
from gengdi.geo.nodata.background import is_fill, number_of

MAX_SHARE_OF_ONE_UNKNOWN = 0.5
MAX_SHARE_OF_SEVERAL_UNKNOWN = 0.05


class ProductClass(NamedTuple):
    code: str
    en: str
    zh: str
    roles: tuple[str, ...]
    colour: str


@cache
def ready_legends() -> dict[str, dict[str, ProductClass]]:
    """Each product's classes by code."""
    lines = files("gengdi.land.legends").joinpath("products.csv").read_text("utf-8").splitlines()
    legends: dict[str, dict[str, ProductClass]] = {}
    for row in csv.DictReader(lines):
        roles = tuple(row["roles"].split())
        entry = ProductClass(row["code"], row["en"], row["zh"], roles, row["colour"])
        legends.setdefault(row["legend"], {})[entry.code] = entry
    return legends


def nodata_of_product(legend: str, labels: Collection[str]) -> list[str]:
    """The codes that mean nodata in this product: its clouds, and the common fill values."""
    classes = ready_legends()[legend]
    clouds = [code for code, entry in classes.items() if "nodata" in entry.roles]
    unknown = {label: number_of(label) for label in labels if label not in classes}
    return clouds + [label for label, code in unknown.items() if code is not None and is_fill(code)]


def lacking_codes(legend: str, labels: Collection[str]) -> list[str]:
    known = {*ready_legends()[legend], *nodata_of_product(legend, labels)}
    return [label for label in labels if label not in known]


def check_fit(legend: str, name: str, cells: Mapping[str, int], declared: Collection[str]) -> None:
    """`cells` counts the map's codes, and `declared` are those that the project explains itself."""
    classes = ready_legends()[legend]
    unknown = [code for code in cells if code not in classes and code not in declared]
    if not unknown:
        return
    share, codes = sum(cells[code] for code in unknown) / sum(cells.values()), listing(unknown)
    if share > (MAX_SHARE_OF_SEVERAL_UNKNOWN if len(unknown) > 1 else MAX_SHARE_OF_ONE_UNKNOWN):
        fitting = [other for other, known in ready_legends().items() if set(cells) <= set(known)]
        others = Joined("core.or_separator", fitting)
        hint = Message("land.legends.codes_fit", legends=others) if others else ""
        raise InputError(
            "land.legends.misfit", name=name, legend=legend, share=share, codes=codes, hint=hint
        )
