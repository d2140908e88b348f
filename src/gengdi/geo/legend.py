"""The land classes: their codes, names and roles."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import SupportsIndex

import numpy as np
from numpy.typing import NDArray

from gengdi.errors import InputError, Problems, listing
from gengdi.geo.dltb import SurveyClass, survey_class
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
PADDY = r"\b(paddy|paddies|rice)\b|水田|稻田"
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
    """The classes that are cropland, paddy, built, forest and water, where that is known."""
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


def make_legend(
    labels: Collection[str],
    settings: LandSettings,
    surveyed: Mapping[str, SurveyClass],
    language: str,
) -> Legend:
    """`surveyed` gives names and roles to the codes for which the project has none."""
    legend = named_legend(labels, settings.classes, FIRST_TEXT_CODE)
    known = {i: surveyed[own] for i, own in enumerate(legend.labels) if own in surveyed}
    usual = {
        role: {i for i, own in known.items() if role in own.roles} | set(named_as(legend, role))
        for role in (*ROLE_NAMES, "paddy")
    }
    usual["cropland"] = {i for i, own in known.items() if "cropland" in own.roles}
    names = (
        getattr(known[i], language) if i in known and own == legend.labels[i] else own
        for i, own in enumerate(legend.names)
    )
    # A project may name classes that the survey has, and these maps do not.
    # Not one that is only merged into its group, as its role would then be lost unseen.
    named = {own: survey_class(own) for own in _references(settings) if surveyed}
    is_grouped = all(own.code == own.group for own in surveyed.values())
    absent = {
        text for text, own in named.items() if own and (own.code == own.group or not is_grouped)
    }
    legend = replace(legend, names=tuple(names), unmapped=legend.unmapped | set(map(fold, absent)))
    return replace(legend, roles=_roles(legend, settings, usual))


def _references(settings: LandSettings) -> list[str]:
    return [
        own for role in ("cropland", "paddy", *ROLE_NAMES) for own in getattr(settings, role) or ()
    ]


def named_as(legend: Legend, role: str) -> list[int]:
    """The classes whose names say that they are built, forest, water or paddy."""
    names = (fold(each.replace("_", " ")) for each in legend.names)
    return [
        i
        for i, name in enumerate(names)
        if re.search(ROLE_NAMES.get(role, PADDY), name) and not re.search(EXCEPTED, name)
    ]


def _roles(
    legend: Legend, settings: LandSettings, usual: Mapping[str, set[int]]
) -> dict[str, tuple[int, ...]]:
    roles: dict[str, tuple[int, ...]] = {}
    problems = Problems()
    with problems.collect("land.cropland"):
        if found := legend.find(settings.cropland) if settings.cropland else usual["cropland"]:
            roles["cropland"] = tuple(sorted(found))
        elif settings.cropland:
            raise InputError(f"no land map holds {listing(settings.cropland)}")
    cropland = set(roles.get("cropland", ()))
    for role in (*ROLE_NAMES, "paddy"):
        possible = cropland if role == "paddy" else set(range(len(legend))) - cropland
        with problems.collect(f"land.{role}"):
            if (stated := getattr(settings, role)) is not None:
                roles[role] = tuple(legend.find(stated))
                if others := listing(map(legend.title, set(roles[role]) - possible)):
                    fault = "is not in land.cropland" if role == "paddy" else "is cropland too"
                    raise InputError(f"{others} {fault}")
            elif named := usual[role] & possible:
                roles[role] = tuple(sorted(named))
    problems.raise_any()
    return roles
