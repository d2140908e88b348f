"""Giving all dates the same codes, by the class names that their files hold."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.core.text import fold
from gengdi.geo.align import Coded
from gengdi.geo.nodata.placement import thinned

Names = dict[str, str]
"""By code."""


def _stays(label: str, earlier: Coded, last: Coded) -> bool:
    """Whether most of a code's cells have it at both dates: one class then, in other words."""
    before, after = (np.isin(thinned(d.index), d.positions([label])) for d in (earlier, last))
    return bool((before & after).sum() > 0.5 * before.sum())


def _new_codes(date: Coded, names: Names, common: Names, last: Coded) -> dict[str, str]:
    """Classes that `common` lacks are added to it."""
    new, held = {}, {fold(name) for name in names.values()}
    for label in date.labels:
        name = names.get(label)
        codes = [code for code, other in common.items() if fold(other) == fold(name)]
        if name is None or label in codes:
            continue
        if codes:
            new[label] = codes[0]
        elif label not in common:
            common[label] = name
        elif fold(common[label]) in held or not _stays(label, date, last):
            new[label] = str(1 + max(map(int, [*common, *names])))
            common[new[label]] = name
    return new


def match_by_name(
    coded: dict[int, Coded],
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
    used = {
        fold(names[year][code])
        for year in names
        for code in coded[year].labels
        if code in names[year]
    }
    is_stated = used <= {fold(name) for name in classes.values()}
    common, last = dict(classes if is_stated else names[max(names)]), max(names)
    for year in sorted(names, reverse=True):
        if not (new := _new_codes(coded[year], names[year], common, coded[last])):
            continue
        if not is_stated and (unclear := sorted({*new, *new.values()} & set(mentioned))):
            example = ", ".join(f'{code} = "{name}"' for code, name in sorted(common.items()))
            raise InputError(
                f"{files[year]} and {files[last]} give their classes different codes, so it is "
                f"unclear which the project means by {listing(unclear)}. Use the classes' names, "
                f"or settle the codes under [land] with classes = {{ {example} }}"
            )
        coded[year] = replace(
            coded[year], labels=[new.get(code, code) for code in coded[year].labels]
        )
        changes = listing(f"{names[year][old]} {old} → {code}" for old, code in new.items())
        notes.add(
            f"{files[year]} codes its classes in another way, and is matched by their names, as "
            f"`reclass` would: {changes}.",
            f"{files[year]} 的地类编码不同，已按地类名称对应（相当于 reclass）：{changes}。",
        )
    return common
