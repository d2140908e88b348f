"""The legend of a crop map, from the labels' own codes or names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.text import fold
from gengdi.geo.legend import MAX_CLASSES, Legend, named_legend
from gengdi.land.legends.class_names import ROLE_NAMES, named_as

CROP_NAMES = {
    "wheat": "wheat|cereal|麦",
    "rice": "rice|paddy|稻",
    "maize": "maize|corn|玉米",
    "grass": "grass|pasture|草",
    "bare": "bare|fallow|裸|休耕|撂荒",
    "other": "^other|background|^其[他它]|背景",
}


def with_roles(legend: Legend) -> Legend:
    """So that water is drawn blue, and wheat golden."""
    roles = {role: tuple(named_as(legend, role)) for role in ROLE_NAMES}
    for crop, pattern in CROP_NAMES.items():
        roles[crop] = tuple(
            i for i, own in enumerate(legend.names) if re.search(pattern, fold(own))
        )
    return replace(legend, roles=roles)


def legend_of(codes: Sequence[int], labels: Sequence[str], names: Sequence[str]) -> Legend:
    return with_roles(Legend(tuple(codes), tuple(labels), tuple(names)))


def crop_legend(texts: Iterable[str], classes: Mapping[str, str]) -> Legend:
    """Spellings that differ in case, width or leading zeros are one class."""
    codes = {fold(name): code for code, name in classes.items()}
    labels: dict[str, str] = {}
    for text in texts:
        label = codes.get(fold(text), text) if text not in classes else text
        labels.setdefault(re.sub(r"^0*(\d+)(\.0*)?$", r"\1", fold(label)), label)
    if not 2 <= len(labels) <= MAX_CLASSES:
        raise InputError(
            f"holds the classes {listing(labels.values(), 5)}, and 2 to {MAX_CLASSES} are needed. "
            "Label examples of all other land too, and check that `field` names the class"
        )
    return with_roles(named_legend(list(labels.values()), classes, 1))


def position_of(legend: Legend, text: str) -> int | None:
    """Of the class with this code or name."""
    found = replace(legend, roles={}).matches(text)
    return found[0] if found else None


def positions_of(legend: Legend, texts: Iterable[str]) -> list[int]:
    found = {text: position_of(legend, text) for text in texts}
    if unknown := [text for text, position in found.items() if position is None]:
        titles = listing(map(legend.title, range(len(legend))), 30)
        raise InputError(f"the map has no class {listing(unknown)}; it has {titles}")
    return [position for position in found.values() if position is not None]
