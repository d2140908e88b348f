"""Land maps in the national surveys' codes, whose classes need no declaration.

The land survey
---------------
The codes of the third and the second survey have names in the report's language, and roles. A
numeric DLBM gets its leading zeros back. `survey = "groups"` merges the codes into these groups,
whose codes the other settings then take:

- 0101 (paddy), 0102 and 0103 are cropland.
- 02 (orchards), 0404 (other grass; 043 in the second survey), 1104 (ponds) and 12 (1204 to 1206,
  and 1208) are reclaimable.
- 04 (pasture: 0401, 0403), 1203 (field ridges) and 1207 (bare rock) have no role, and are closed.
- 03 is forest, with the adjustable (K) kinds. 11 and 00 (wetland, with flats) are water.
- 20 is built: 05 to 10 without salt pans, 1109, 1201, 1202, 201 to 205, and 201A to 203A.

`"codes"` keeps each code as a class, and is the default for a field DLBM; set it for rasters of
such codes. `"groups"` is the default for maps of both surveys without any `reclass`. `"none"` gives
the codes no meaning. Codes beyond 12 tell a spatial plan from the survey.

The colours are the third survey's, from a public program that cites TD/T 1055-2019, tables C.1 and
C.2; the standard itself was not seen. A group, or a class of the second survey, has the colour of
its nearest class there.

`classes` overrides the names, and the role keys the roles. A name can close a class but not open
it. A map that has only the first-level code 04 or 12 does not tell open land from closed, so those
classes are closed. The second survey's 127 holds bare soil and bare rock, and is open; with
`"codes"`, `closed_classes` can rule it out.
"""

from collections.abc import Collection, Mapping
from itertools import pairwise

from gengdi.core import InputError, Notes, listing
from gengdi.core.text import fold
from gengdi.geo.align import CategoricalLayer
from gengdi.geo.io.layers import OpenedLayer
from gengdi.geo.settings import Layer
from gengdi.geo.vector import Vector
from gengdi.land.legends import dltb
from gengdi.land.legends.dltb import SurveyClass, dropped_zeros, survey_class, survey_of
from gengdi.land.legends.matched_codes import relabel
from gengdi.land.settings import LandSettings


def class_field(parcels: Vector, layer: Layer) -> str | None:
    return layer.field or parcels.field_among(dltb.CLASS_FIELDS)


def _has_survey_field(opened: OpenedLayer, layer: Layer) -> bool:
    return isinstance(opened, Vector) and fold(class_field(opened, layer)) in dltb.CLASS_FIELDS


def _is_survey(opened: OpenedLayer, layer: Layer, settings: LandSettings) -> bool:
    if settings.survey:
        return settings.survey != "none"
    return not settings.legend and _has_survey_field(opened, layer)


def survey_breaks(
    codes: Mapping[int, Collection[str]], opened: Mapping[int, OpenedLayer], settings: LandSettings
) -> frozenset[int]:
    """The end years of the periods that span two surveys, from the codes as the files have them.

    Merging or renaming the codes does not undo the change in the surveys' definitions.
    """
    surveys = {}
    for year, labels in codes.items():
        layer = settings.maps[year]
        # Plain numbers in a raster or another field may be of any legend.
        is_candidate = (
            _is_survey(opened[year], layer, settings)
            or _has_survey_field(opened[year], layer)
            or not dropped_zeros(labels)
        )
        # The first-level codes are the same in both surveys.
        has_detail = any(len(label) > 2 for label in labels)
        surveys[year] = survey_of(labels) if is_candidate and has_detail else None
    both, periods = {dltb.SECOND, dltb.THIRD}, pairwise(sorted(surveys))
    return frozenset(end for start, end in periods if {surveys[start], surveys[end]} == both)


def in_survey_codes(
    coded: Mapping[int, CategoricalLayer],
    opened: Mapping[int, OpenedLayer],
    settings: LandSettings,
    notes: Notes,
) -> tuple[dict[int, CategoricalLayer], dict[str, SurveyClass]]:
    """The maps with their codes spelled as in the standard, and what each such code means."""
    tables = [settings.reclass, *(layer.reclass for layer in settings.maps.values())]
    reclassed = {new for table in tables for new in table.values()}
    # A code from `reclass` is no survey code if `classes` names it, or if it is like 10 or 101.
    new_codes = [new for new in reclassed - set(settings.classes) if new[:1] == "0" or len(new) > 3]
    by_year: dict[int, dict[str, SurveyClass]] = {}
    surveys = set()
    for year, file in opened.items():
        if not _is_survey(file, settings.maps[year], settings):
            continue
        as_read = [label for label in coded[year].labels if label not in reclassed]
        if not (digits := survey_of(as_read)) and as_read:
            if settings.survey:
                raise InputError("land.legends.other_codes", name=file.name, codes=listing(as_read))
            continue
        surveys.add(digits)
        padded_to = digits if digits and dropped_zeros(as_read) else 0
        meanings = {label: survey_class(label, padded_to) for label in as_read}
        meanings |= {new: survey_class(new) for new in new_codes}
        by_year[year] = {label: entry for label, entry in meanings.items() if entry}
        if unknown := listing(label for label in as_read if not meanings[label]):
            notes.add("land.legends.unknown_survey_codes", name=file.name, codes=unknown)
    if are_mixed := len(surveys) > 1 and not reclassed and not settings.survey:
        notes.add("land.legends.two_surveys")
    maps = dict(coded)
    classes: dict[str, SurveyClass] = {}
    for year, known in by_year.items():
        if are_mixed or settings.survey == "groups":
            known = {label: survey_class(entry.group) or entry for label, entry in known.items()}
        maps[year] = relabel(coded[year], {label: entry.code for label, entry in known.items()})
        classes |= {entry.code: entry for entry in known.values()}
    # As a code on a map, 12 also holds farm facilities, ridges and rock, unlike the group.
    if any(entry.code == "12" for known in by_year.values() for entry in known.values()):
        classes["12"] = classes["12"]._replace(is_mixed=True)
    return maps, classes
