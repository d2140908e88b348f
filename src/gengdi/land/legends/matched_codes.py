"""Giving all dates the same codes, by the class names that their files hold."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from gengdi.core import InputError, Notes, listing
from gengdi.core.text import fold
from gengdi.geo.align import CategoricalLayer
from gengdi.geo.nodata.placement import decimated

Names = dict[str, str]
"""By code."""


def relabel(coded: CategoricalLayer, new_codes: Mapping[str, str]) -> CategoricalLayer:
    return replace(coded, labels=[new_codes.get(label, label) for label in coded.labels])


def _is_same_class(label: str, earlier: CategoricalLayer, last: CategoricalLayer) -> bool:
    """Whether most of a code's cells have it at both dates, so that it is one class renamed."""
    before, after = (np.isin(decimated(d.index), d.positions([label])) for d in (earlier, last))
    return bool((before & after).sum() > 0.5 * before.sum())


def _new_codes(
    date: CategoricalLayer, names: Names, common: Names, last: CategoricalLayer
) -> dict[str, str]:
    """The codes of a date that must change. Classes that `common` lacks are added to it."""
    new, date_names = {}, {fold(name) for name in names.values()}
    for label in date.labels:
        name = names.get(label)
        codes = [code for code, other in common.items() if fold(other) == fold(name)]
        if name is None or label in codes:
            continue
        if codes:
            new[label] = codes[0]
        elif label not in common:
            common[label] = name
        elif fold(common[label]) in date_names or not _is_same_class(label, date, last):
            new[label] = str(1 + max(map(int, [*common, *names])))
            common[new[label]] = name
    return new


def match_by_name(
    coded: dict[int, CategoricalLayer],
    names: Mapping[int, Names],
    files: Mapping[int, str],
    classes: Names,
    mentioned: Collection[str],
    notes: Notes,
) -> Names:
    """Recodes the dates to `classes`, if it has all their names, and else to the last one's codes.

    Returns each code's name. The project's `mentioned` codes must mean one thing at all dates.
    """
    if not names:
        return {}
    used = {fold(names[y][code]) for y in names for code in coded[y].labels if code in names[y]}
    uses_classes = used <= {fold(name) for name in classes.values()}
    common, last = dict(classes if uses_classes else names[max(names)]), max(names)
    for year in sorted(names, reverse=True):
        if not (new := _new_codes(coded[year], names[year], common, coded[last])):
            continue
        if not uses_classes and (unclear := sorted({*new, *new.values()} & set(mentioned))):
            table = ", ".join(f'{code} = "{name}"' for code, name in sorted(common.items()))
            pair = {"name": files[year], "last": files[last]}
            raise InputError("land.legends.unclear", codes=listing(unclear), table=table, **pair)
        coded[year] = relabel(coded[year], new)
        changes = listing(f"{names[year][old]} {old} → {code}" for old, code in new.items())
        notes.add("land.legends.matched_by_name", name=files[year], changes=changes)
    return common
