"""The legends of published land-cover products, and whether a map's codes fit one."""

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
    """The codes that mean nodata in this product: its clouds, and the usual fill values."""
    classes = ready_legends()[legend]
    clouds = [code for code, entry in classes.items() if "nodata" in entry.roles]
    unknown = {label: number_of(label) for label in labels if label not in classes}
    return clouds + [label for label, code in unknown.items() if code is not None and is_fill(code)]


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
