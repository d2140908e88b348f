"""Edits of the classes. Each returns the project's new keys, in which nothing else is broken."""

import dataclasses
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from gengdi.core import InputError, Message
from gengdi.core.settings import without_none
from gengdi.core.text import fold
from gengdi.geo.legend import Legend
from gengdi.land.legends.class_names import is_unfit, roles_of_name
from gengdi.land.legends.dltb import survey_class_named
from gengdi.land.settings import ROLES
from gengdi.workflow.classes.inventory import NAMING_KEYS, Inventory
from gengdi.workflow.classes.references import with_references
from gengdi.workflow.classes.table import SURVEYS, ClassTable, by_name
from gengdi.workflow.keys import (
    Keys,
    as_code,
    as_list,
    as_table,
    section,
)

Roles = Mapping[str, set[int]]


def _with_land(keys: Keys, **values: Any) -> Keys:
    """None removes a key."""
    return keys | {"land": without_none(section(keys, "land") | values)}


def _with_entry(table: ClassTable, keys: Keys, key: str, position: int, value: str) -> Keys:
    """Sets a class's entry in a table of `[land]`, or with no value removes it."""
    legend, label = table.legend, table.legend.labels[position]
    entries = section(section(keys, "land"), key)
    entries = {
        reference: old
        for reference, old in entries.items()
        if (value and reference == label) or legend.matches(reference) != [position]
    }
    if value:
        entries[label] = value
    return _with_land(keys, **{key: entries or None})


def _with_explicit_codes(table: ClassTable) -> Keys:
    """Where dates are matched by their files' names, the codes are fixed before those change."""
    keys, legend = deepcopy(table.keys), table.legend
    for year, layer in keys["land"]["maps"].items():
        if recoded := table.inventory.codes.recoded.get(int(year)):
            reclass = {old: as_code(new) for old, new in recoded.items()}
            keys["land"]["maps"][year] = as_table(layer) | {"reclass": reclass}
            names = zip(legend.labels, legend.names, strict=True)
            keys = _with_land(keys, classes={code: name for code, name in names if name != code})
    return keys


def _roles(legend: Legend) -> dict[str, set[int]]:
    return {role: set(legend.roles.get(role, ())) for role in ROLES}


def _role_value(table: ClassTable, role: str, classes: set[int]) -> list[Any] | None:
    """A role's key for these classes. What the user wrote stays, as far as it is still true."""
    legend, written = table.legend, section(table.keys, "land").get(role, [])
    kept = [
        reference
        for reference in as_list(written)
        if (named := by_name(legend, reference)) and classes.issuperset(named)
    ]
    others = classes.difference(*(by_name(legend, reference) for reference in kept))
    stated = [*kept, *(as_code(legend.labels[k]) for k in sorted(others))]
    return stated if stated or role != "cropland" else None


def _with_roles(table: ClassTable, wanted: Roles) -> Keys:
    """States a role only where the guess differs, so that the others still follow the names."""
    for _ in range(len(ROLES)):
        given, land = _roles(table.legend), section(table.keys, "land")
        wrong = [r for r in ROLES if given[r] != wanted[r] or (table.faults and r in land)]
        if not wrong:
            return table.keys
        # A class that is stated to have one role loses those that were guessed.
        first = [role for role in wrong if role in land or wanted[role] - given[role]] or wrong
        stated = {role: _role_value(table, role, wanted[role]) for role in first}
        table = table.with_keys(_with_land(table.keys, **stated))
    if _roles(table.legend) == wanted and wanted["cropland"]:
        return table.keys  # The fault that is left was there before.
    if table.settings.legend or table.legend.roles.get("cropland"):
        raise InputError("workflow.classes.last_cropland")
    return table.keys


def _moved(legend: Legend, position: int, role: str | None) -> Roles:
    held = {role, "cropland"} if role == "paddy" else {role}
    roles = _roles(legend).items()
    return {r: classes | {position} if r in held else classes - {position} for r, classes in roles}


def set_role(table: ClassTable, position: int, role: str | None) -> Keys:
    return _with_roles(
        table.with_keys(_with_explicit_codes(table)), _moved(table.legend, position, role)
    )


def _keeping_references(
    table: ClassTable, keys: Keys, renamed: int | None = None, inventory: Inventory | None = None
) -> Keys:
    """Each key and each table's header means the same classes under these keys as before."""
    old, names_alone = table.legend, _with_land(keys, **dict.fromkeys([*ROLES, "colours"]))
    new = ClassTable(inventory or table.inventory, names_alone, table.path, table.language).legend

    def is_unchanged(reference: object) -> bool:
        classes, named = old.matches(str(reference)), by_name(new, reference)
        is_role = not by_name(old, reference) and not named
        return not classes or is_role or named == classes

    def spelling(position: int) -> str | int:
        is_clear = position == renamed and by_name(new, new.names[position]) == [position]
        return as_code(new.names[position] if is_clear else new.labels[position])

    def replace(reference: Any) -> list[Any]:
        classes = old.matches(str(reference))
        return [reference] if is_unchanged(reference) else list(map(spelling, classes))

    aliases = dict(section(section(keys, "land"), "aliases"))
    for header in sorted(table.inventory.headers):
        if len(classes := old.matches(header)) == 1 and not is_unchanged(header):
            if renamed is not None and by_name(new, header):
                raise InputError("workflow.classes.name_in_table", name=header)
            aliases[header] = as_code(old.labels[classes[0]])
    return _with_land(with_references(keys, replace), aliases=aliases or None)


def rename(table: ClassTable, position: int, name: str) -> Keys:
    """With no name, the class has its legend's again. A name that says no role keeps the old."""
    name, legend = " ".join(name.split()), table.legend
    if any(fold(name) == fold(label) for k, label in enumerate(legend.labels) if k != position):
        raise InputError("workflow.classes.name_is_code", name=name)
    keys = _with_entry(table, _with_explicit_codes(table), "classes", position, name)
    renamed, role = (
        table.with_keys(_keeping_references(table, keys, position)),
        table.role(position),
    )
    says_role = roles_of_name(name) or is_unfit(name) or survey_class_named(name)
    if name and not says_role and role and not table.faults:
        return _with_roles(renamed, _moved(renamed.legend, position, role))
    return renamed.keys


def set_colour(table: ClassTable, position: int, colour: str) -> Keys:
    return _with_entry(table, table.keys, "colours", position, colour)


def choose_legend(table: ClassTable, name: str | None) -> Keys:
    """`name` is a product's, or one of `SURVEYS`. The project's names and roles outrank it."""
    is_survey = bool(table.inventory.codes.surveyed) or table.settings.survey == "none"
    survey = name if name in SURVEYS else "none" if is_survey and not name else None
    keys = _with_land(table.keys, legend=None if name in SURVEYS else name, survey=survey)
    inventory = table.inventory
    if name not in SURVEYS:
        inventory = dataclasses.replace(
            inventory, codes=dataclasses.replace(inventory.codes, surveyed={})
        )
    return _keeping_references(table, keys, inventory=inventory)


def without_overrides(table: ClassTable) -> Keys:
    """Leaves the names, roles and colours to the ready legend."""
    overrides = dict.fromkeys(key for key in NAMING_KEYS if key != "aliases")
    return _keeping_references(table, _with_land(table.keys, **overrides))


def set_nodata(table: ClassTable, label: str) -> Keys:
    keys = table.keys
    if label in table.legend.labels:
        position = table.legend.labels.index(label)
        keys = (
            set_role(table, position, None) if table.role(position) else _with_explicit_codes(table)
        )
        keys = _with_entry(table, keys, "colours", position, "")
    codes = dict.fromkeys([*table.settings.nodata, *sorted(table.sources(label))])
    if set().union(*map(table.sources, table.legend.labels)) <= set(codes):
        raise InputError("workflow.classes.last_class")
    return _with_land(keys, nodata=list(map(as_code, codes)))


def set_class(table: ClassTable, code: str) -> Keys:
    """Says that a code is no nodata. A doubtful one needs a name for that, and gets a plain one."""
    if code in table.settings.nodata:
        others = [as_code(other) for other in table.settings.nodata if other != code]
        return _with_land(table.keys, nodata=others or None)
    name = Message("workflow.classes.plain_name", code=code).text(table.language)
    names = section(section(table.keys, "land"), "classes")
    return _with_land(table.keys, classes=names | {code: name})
