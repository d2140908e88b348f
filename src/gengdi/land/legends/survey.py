"""Land maps in the national surveys' codes, whose classes need no declaration."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import pairwise

from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.core.text import fold
from gengdi.geo.align import Coded
from gengdi.geo.io.layers import Opened
from gengdi.geo.settings import Layer
from gengdi.geo.vector import Vector
from gengdi.land.legends.dltb import (
    CLASS_FIELDS,
    SECOND,
    THIRD,
    SurveyClass,
    dropped_zeros,
    survey_class,
    survey_of,
)
from gengdi.land.settings import LandSettings


def class_field(parcels: Vector, layer: Layer) -> str | None:
    return layer.field or parcels.field_among(CLASS_FIELDS)


def _has_survey_field(opened: Opened, layer: Layer) -> bool:
    return isinstance(opened, Vector) and fold(class_field(opened, layer)) in CLASS_FIELDS


def is_survey(opened: Opened, layer: Layer, settings: LandSettings) -> bool:
    if settings.survey:
        return settings.survey != "none"
    return not settings.legend and _has_survey_field(opened, layer)


def survey_breaks(
    codes: Mapping[int, Collection[str]], opened: Mapping[int, Opened], settings: LandSettings
) -> frozenset[int]:
    """The end years of the periods that span two surveys, from the codes as the files have them.

    Merging or renaming the codes does not undo the change in the surveys' definitions.
    """
    surveys = {}
    for year, labels in codes.items():
        layer = settings.maps[year]
        # Plain numbers in a raster or another field may be of any legend.
        is_candidate = (
            is_survey(opened[year], layer, settings)
            or _has_survey_field(opened[year], layer)
            or not dropped_zeros(labels)
        )
        # The first-level codes are the same in both surveys.
        has_detail = any(len(label) > 2 for label in labels)
        surveys[year] = survey_of(labels) if is_candidate and has_detail else None
    return frozenset(
        end
        for start, end in pairwise(sorted(surveys))
        if {surveys[start], surveys[end]} == {SECOND, THIRD}
    )


def in_survey_codes(
    coded: Mapping[int, Coded], opened: Mapping[int, Opened], settings: LandSettings, notes: Notes
) -> tuple[dict[int, Coded], dict[str, SurveyClass]]:
    """The maps with their codes spelled as in the standard, and what each such code means."""
    tables = [settings.reclass, *(own.reclass for own in settings.maps.values())]
    made = {new for own in tables for new in own.values()}
    found: dict[int, dict[str, SurveyClass]] = {}
    surveys = set()
    for year, own in coded.items():
        if not is_survey(opened[year], settings.maps[year], settings):
            continue
        as_read = [label for label in own.labels if label not in made]
        if not (digits := survey_of(as_read)) and as_read:
            if settings.survey:
                raise InputError(f"{opened[year].name} has other codes: {listing(as_read)}")
            continue
        surveys.add(digits)
        meanings = {
            label: survey_class(label, (digits or 0) * dropped_zeros(as_read)) for label in as_read
        }
        # A number such as 10 or 101 that `reclass` gave, or a code that it gave and `classes`
        # names, is the user's own.
        unnamed = made - set(settings.classes)
        meanings |= {new: survey_class(new) for new in unnamed if new[:1] == "0" or len(new) > 3}
        found[year] = {label: each for label, each in meanings.items() if each}
        if unknown := listing(label for label in as_read if not meanings[label]):
            notes.add(
                f"{opened[year].name}: codes that the land survey does not have: {unknown}.",
                f"{opened[year].name}：以下编码不属于国土调查地类：{unknown}。",
            )
    are_mixed = len(surveys) > 1 and not made and not settings.survey
    if are_mixed:
        notes.add(
            "The maps are of the second and the third land survey, so their classes are merged "
            "into groups that mean the same in both. Some change between them is only a new rule.",
            "各期图分属二调和三调，地类已归并为两者通用的大类；两者之间的部分变化源于调查口径不同。",
        )
    maps = dict(coded)
    classes: dict[str, SurveyClass] = {}
    for year, known in found.items():
        if are_mixed or settings.survey == "groups":
            known = {label: survey_class(own.group) or own for label, own in known.items()}
        labels = [known[label].code if label in known else label for label in coded[year].labels]
        maps[year] = replace(coded[year], labels=labels)
        classes |= {own.code: own for own in known.values()}
    # As a map's own code, 12 also holds farm facilities, ridges and rock, unlike the group.
    if any(entry.code == "12" for known in found.values() for entry in known.values()):
        classes["12"] = classes["12"]._replace(is_mixed=True)
    return maps, classes
