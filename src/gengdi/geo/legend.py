"""The land classes: their codes, names and roles."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import SupportsIndex

import numpy as np
from numpy.typing import NDArray

from gengdi.errors import InputError, Problems, listing
from gengdi.geo.settings import LandSettings
from gengdi.geo.text import fold

NO_CLASS = 255
MOST_CLASSES = 100
FIRST_TEXT_CODE = 10_001

# A class whose name says that it is one of these needs no further declaration.
ROLE_NAMES = {
    "built": r"\b(built|urban|developed|settlements?|impervious|residential|construction|industrial"
    r"|commercial|artificial|towns?|villages?|roads?)\b"
    r"|建设|建成|建筑|城镇|城市|不透水|居民|住宅|宅基地|村庄|工矿|工业|商服|交通|人造",
    "forest": r"\b(forests?|woodlands?)\b|林地|森林|[阔针]叶林|混交林",
    "water": r"\b(water|lakes?|rivers?)\b|水域|水体|河流|湖泊|水库|滩涂",
}
EXCEPTED = r"\b(non|not|ponds?)\b|非|坑塘"  # ponds are the main reserve


def _whole(label: str) -> int | None:
    return int(float(label)) if re.fullmatch(r"-?\d+(\.0*)?", label) else None


@dataclass(frozen=True)
class Legend:
    """Classes in the order of their codes. Maps in memory hold positions in this order."""

    codes: tuple[int, ...]
    """As written in the output rasters."""
    labels: tuple[str, ...]
    """As in the input: the code, or text such as 0301K."""
    names: tuple[str, ...]
    roles: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The classes that are cropland, built, forest and water, for the roles that are known."""
    unmapped: frozenset[str] = frozenset()
    """Codes and names that the project declares and no map holds."""

    def __len__(self) -> int:
        return len(self.codes)

    def title(self, position: SupportsIndex) -> str:
        label, name = self.labels[position], self.names[position]
        return label if name == label else f"{label} ({name})"

    def matches(self, reference: str) -> list[int]:
        """The classes meant by a code, a name or a role; none if it means nothing."""
        wanted = fold(reference)
        for candidates, key in (
            ([fold(label) for label in self.labels], wanted),
            (self.codes, _whole(wanted)),
            ([fold(name) for name in self.names], wanted),
            ([fold(self.title(i)) for i in range(len(self))], wanted),
        ):
            if found := [i for i, candidate in enumerate(candidates) if candidate == key]:
                return found
        return list(self.roles.get(wanted, ()))

    def find(self, references: Iterable[str]) -> list[int]:
        found: set[int] = set()
        for reference in references:
            own = self.matches(reference)
            if not own and fold(reference) not in self.unmapped:
                titles = listing(map(self.title, range(len(self))), 30)
                raise InputError(f"the land maps have no class {reference}; they have {titles}")
            found.update(own)
        return sorted(found)

    def having(self, role: str) -> NDArray[np.bool_]:
        """A table to index with a map: True in the cells whose class has this role."""
        return np.isin(np.arange(NO_CLASS + 1), self.roles.get(role, ()))


def named_legend(labels: Collection[str], classes: Mapping[str, str], first_text: int) -> Legend:
    """Labels that are no whole numbers get codes from `first_text`, or from above the others."""
    if len(labels) > MOST_CLASSES:
        raise InputError(
            f"the land maps have {len(labels)} classes, and the limit is {MOST_CLASSES}. "
            "Merge some with `reclass`"
        )
    by_code: dict[int, str] = {}
    for label in sorted(labels):
        if (code := _whole(label)) is not None and by_code.setdefault(code, label) != label:
            raise InputError(
                f"the land maps have both {by_code[code]} and {label}, which may or may not be one "
                "class. Give each date the same codes with `reclass`"
            )
    spare = max([first_text - 1, *by_code]) + 1
    by_code |= dict(enumerate(sorted(set(labels) - set(by_code.values())), spare))
    codes = tuple(sorted(by_code))
    ordered = tuple(by_code[code] for code in codes)
    legend = Legend(codes, ordered, ordered)

    names, unmapped = list(ordered), set()
    for reference, name in classes.items():
        if found := legend.matches(reference):
            names[found[0]] = name
        else:
            unmapped |= {fold(reference), fold(name)}
    return replace(legend, names=tuple(names), unmapped=frozenset(unmapped))


def make_legend(labels: Collection[str], settings: LandSettings) -> Legend:
    legend = named_legend(labels, settings.classes, FIRST_TEXT_CODE)
    return replace(legend, roles=_roles(legend, settings))


def named_as(legend: Legend, role: str) -> list[int]:
    """The classes whose names say that they are built, forest or water."""
    names = (fold(each.replace("_", " ")) for each in legend.names)
    return [
        i
        for i, name in enumerate(names)
        if re.search(ROLE_NAMES[role], name) and not re.search(EXCEPTED, name)
    ]


def _roles(legend: Legend, settings: LandSettings) -> dict[str, tuple[int, ...]]:
    roles: dict[str, tuple[int, ...]] = {}
    problems = Problems()
    with problems.collect("land.cropland"):
        if settings.cropland:
            roles["cropland"] = tuple(legend.find(settings.cropland))
            if not roles["cropland"]:
                raise InputError(f"no land map holds {listing(settings.cropland)}")
    cropland = set(roles.get("cropland", ()))
    for role in ROLE_NAMES:
        with problems.collect(f"land.{role}"):
            if (stated := getattr(settings, role)) is not None:
                roles[role] = tuple(legend.find(stated))
                if both := cropland & set(roles[role]):
                    raise InputError(f"{listing(map(legend.title, both))} is cropland too")
            elif named := [i for i in named_as(legend, role) if i not in cropland]:
                roles[role] = tuple(named)
    problems.raise_any()
    return roles
