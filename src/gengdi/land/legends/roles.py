"""Giving the land classes their names and roles, from the project, a known legend or the names."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from gengdi.core import InputError, Problems, about, listing
from gengdi.core.text import fold
from gengdi.geo.colours import class_colours
from gengdi.geo.legend import Legend, named_legend
from gengdi.land.legends.class_names import ROLE_NAMES, is_unfit, open_kinds, roles_of_name
from gengdi.land.legends.dltb import SurveyClass, survey_class
from gengdi.land.legends.products import ProductClass, ready_legends
from gengdi.land.settings import ROLES, LandSettings

FIRST_TEXT_CODE = 10_001

KnownClass = SurveyClass | ProductClass
Surveyed = Mapping[str, SurveyClass]
"""The maps' survey classes, by code."""


def make_legend(
    labels: Collection[str], settings: LandSettings, surveyed: Surveyed, language: str
) -> Legend:
    """`surveyed`, or the ready legend, names the codes that the project does not."""
    legend = named_legend(labels, settings.classes, FIRST_TEXT_CODE)
    product = ready_legends()[settings.legend] if settings.legend else {}
    entries: dict[str, KnownClass] = {**surveyed, **product}
    known = {i: entries[label] for i, label in enumerate(legend.labels) if label in entries}

    names, guessed = [], []
    aliases: dict[str, tuple[int, ...]] = {}
    for i, (label, name) in enumerate(zip(legend.labels, legend.names, strict=True)):
        entry = known.get(i)
        names.append(getattr(entry, language) if entry and name == label else name)
        guessed.append(_default_roles(name, entry) if entry else roles_of_name(name))
        for alias in _aliases(entry) if entry else ():
            aliases[alias] = (*aliases.get(alias, ()), i)
    aliases |= {fold(name): tuple(legend.matches(code)) for name, code in settings.aliases.items()}

    # A project may name classes that the legend has, and these maps do not.
    absent = {text for entry in product.values() for text in (entry.code, *_aliases(entry))}
    absent |= _absent_from_survey(settings, surveyed)
    roles = {role: tuple(i for i in range(len(legend)) if role in guessed[i]) for role in ROLES}
    legend = replace(
        legend,
        names=tuple(names),
        roles=roles,
        unmapped=legend.unmapped | absent,
        aliases=aliases,
        colours={i: entry.colour for i, entry in known.items()},
        language=language,
    )
    legend = replace(legend, roles=_final_roles(legend, settings))
    with about("land.colours"):
        return _with_colours(legend, settings.colours) if settings.colours else legend


def _with_colours(legend: Legend, chosen: Mapping[str, str]) -> Legend:
    """The other classes keep their colours, and a code that no map holds is no fault."""
    colours = dict(enumerate(class_colours(legend)))
    for reference, colour in chosen.items():
        classes = legend.matches(reference) if reference.isdecimal() else legend.find([reference])
        colours |= dict.fromkeys(classes, colour)
    return replace(legend, colours=colours)


def _default_roles(name: str, entry: KnownClass) -> set[str]:
    """The roles of a known code, to which the project may have given another name."""
    roles, implied = set(entry.roles), roles_of_name(name)
    if "cropland" in roles:
        return roles | implied
    if isinstance(entry, SurveyClass):
        # The survey's code is the land's legal status, so a name can close it but not open it.
        roles |= implied - {"reclaimable"}
    elif implied:
        roles = implied
    return roles - {"reclaimable"} if is_unfit(name) else roles


def _aliases(entry: KnownClass) -> set[str]:
    """Both languages' names, as a project must mean the same in either language of report."""
    aliases = {fold(entry.en), fold(entry.zh)}
    if "reclaimable" in entry.roles:
        aliases |= open_kinds(entry.en)
    # On maps with no other grass, the first-level code can mean nothing else.
    return aliases | {"04"} if entry.code == "0404" else aliases


def _absent_from_survey(settings: LandSettings, surveyed: Surveyed) -> set[str]:
    """The survey classes that a project may name although the maps lack them.

    A class that is merged into its group is not one, as its role would be lost unnoticed.
    """
    named = {text: survey_class(text) for text in settings.classes_with_roles() if surveyed}
    is_grouped = all(entry.code == entry.group for entry in surveyed.values())
    return {
        fold(text)
        for text, entry in named.items()
        if entry and (entry.code == entry.group or not is_grouped)
    }


def _cropland(legend: Legend, settings: LandSettings, stated: Mapping[str, set[int]]) -> set[int]:
    if settings.cropland:
        if not (classes := legend.find(settings.cropland)):
            raise InputError("land.legends.no_such_cropland", classes=listing(settings.cropland))
        return set(classes)
    others = (classes for role, classes in stated.items() if role != "paddy")
    cropland = set(legend.roles["cropland"]).difference(*others)
    if (name := settings.legend) and not cropland:
        entries = ready_legends()[name].values()
        codes = listing(entry.code for entry in entries if "cropland" in entry.roles)
        present = listing(legend.labels, 30)
        raise InputError("land.legends.lacks_cropland", legend=name, codes=codes, present=present)
    return cropland


def _final_roles(legend: Legend, settings: LandSettings) -> dict[str, tuple[int, ...]]:
    """What the project states outranks the legend's roles, which are guesses so far."""
    problems = Problems()
    stated: dict[str, set[int]] = {}
    for role in ROLES[1:]:
        if (references := getattr(settings, role)) is not None:
            with problems.collect(f"land.{role}"):
                stated[role] = set(legend.find(references))
    cropland: set[int] = set()
    with problems.collect("land.cropland"):
        cropland = _cropland(legend, settings, stated)

    def refuse(key: str, role: str, classes: set[int]) -> None:
        if classes:
            problems.add(key, role=role, classes=listing(map(legend.title, sorted(classes))))

    for role, classes in stated.items():
        if role == "paddy":
            refuse("land.legends.not_cropland", role, classes - cropland)
        else:
            refuse("land.legends.also_cropland", role, classes & cropland)
        if role in ROLE_NAMES:
            refuse("land.legends.also_closed", role, classes & stated.get("reclaimable", set()))
    problems.raise_any()

    roles = {"cropland": cropland} if cropland else {}
    taken = cropland.union(*stated.values())
    for role in ROLES[1:]:
        guessed = set(legend.roles[role])
        if role in stated:
            roles[role] = stated[role]
        elif role == "paddy":
            roles |= {role: guessed & cropland} if guessed & cropland else {}
        elif role == "reclaimable":
            closed = taken.union(*(legend.roles[closing] for closing in ROLE_NAMES))
            roles |= {role: guessed - closed} if guessed - closed else {}
        elif guessed - cropland or settings.legend:
            # An empty role says that the maps are known to have no such land.
            roles[role] = guessed - taken
    return {role: tuple(sorted(classes)) for role, classes in roles.items()}
