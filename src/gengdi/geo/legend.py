"""The land classes: their codes, names and roles."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import SupportsIndex

import numpy as np

from gengdi.core import InputError, listing
from gengdi.core.arrays import Mask
from gengdi.core.text import fold

NO_CLASS = 255
MAX_CLASSES = 100


def _as_integer(label: str) -> int | None:
    return int(float(label)) if re.fullmatch(r"-?\d+(\.0*)?", label) else None


@dataclass(frozen=True)
class Legend:
    """Classes in the order of their codes. Maps in memory hold positions in this order."""

    codes: tuple[int, ...]
    """The codes that the output rasters hold."""
    labels: tuple[str, ...]
    """The values that the input holds: codes, or text such as 0301K."""
    names: tuple[str, ...]
    roles: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The classes that are cropland, paddy, built, forest, water and reclaimable, where known."""
    unmapped: frozenset[str] = frozenset()
    """Codes and names that the project declares and no map holds."""
    aliases: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """Other names for the classes of a built-in legend, such as those in the other language."""
    colours: Mapping[int, str] = field(default_factory=dict)
    """By position, the colours that the project or a built-in legend gives its classes."""
    language: str = "en"
    """The language of the names that gengdi gives."""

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
            (self.codes, _as_integer(wanted)),
            ([fold(name) for name in self.names], wanted),
            ([fold(self.title(i)) for i in range(len(self))], wanted),
        ):
            if positions := [i for i, candidate in enumerate(candidates) if candidate == key]:
                return positions
        return list(self.aliases.get(wanted) or self.roles.get(wanted, ()))

    def find(self, references: Iterable[str]) -> list[int]:
        """The positions of all these classes. Raises for one that is not even declared."""
        positions: set[int] = set()
        for reference in references:
            matches = self.matches(reference)
            if not matches and fold(reference) not in self.unmapped:
                titles = listing(map(self.title, range(len(self))), 30)
                raise InputError("geo.no_such_class", name=reference, classes=titles)
            positions.update(matches)
        return sorted(positions)

    def having(self, role: str) -> Mask:
        """A table to index with a map: True in the cells whose class has this role."""
        return np.isin(np.arange(NO_CLASS + 1), self.roles.get(role, ()))


def named_legend(labels: Collection[str], classes: Mapping[str, str], first_text: int) -> Legend:
    """Labels that are no whole numbers get codes from `first_text`, or from above the others."""
    if len(labels) > MAX_CLASSES:
        raise InputError("geo.too_many_classes", count=len(labels), limit=MAX_CLASSES)
    by_code: dict[int, str] = {}
    for label in sorted(labels):
        if (code := _as_integer(label)) is not None and by_code.setdefault(code, label) != label:
            raise InputError("geo.ambiguous_codes", one=by_code[code], other=label)
    first_free = max([first_text - 1, *by_code]) + 1
    by_code |= dict(enumerate(sorted(set(labels) - set(by_code.values())), first_free))
    codes = tuple(sorted(by_code))
    ordered = tuple(by_code[code] for code in codes)
    legend = Legend(codes, ordered, ordered)

    names, unmapped = list(ordered), set()
    for reference, name in classes.items():
        if matches := legend.matches(reference):
            names[matches[0]] = name
        else:
            unmapped |= {fold(reference), fold(name)}
    return replace(legend, names=tuple(names), unmapped=frozenset(unmapped))
