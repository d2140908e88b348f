"""Which files are the land maps, and of which years."""

import filecmp
import re
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import date
from math import prod

from gengdi.core import InputError, Message, listing
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.nodata.background import is_fill_code
from gengdi.land.legends.dltb import CLASS_FIELDS, SECOND, THIRD, survey_of
from gengdi.workflow.scan.draft import Draft
from gengdi.workflow.scan.files import Found, as_sheets
from gengdi.workflow.scan.names import family, topics_in, words, year_in
from gengdi.workflow.scan.proposal import Answer, Question
from gengdi.workflow.scan.roles import target_year

NAME_FIELDS = ("dlmc", "地类名称", "landuse", "land_use", "landcover", "land_cover", "lulc")
VAGUE_FIELDS = ("地类", "class", "gridcode", "code", "type", "类型", "用地类型")
OTHER_USES = ("planned", "red_line", "basic_farmland", "quality", "paddy", "labels", "distance")
MAX_CLASSES, MAX_UNNAMED_CLASSES = 100, 40
MIN_SHARED_CODES = 0.5
# Each cell size in metres, with the most cells for which it is chosen.
RESOLUTIONS = {5: 10**6, 10: 25 * 10**6, 20: 25 * 10**6, 30: 50 * 10**6, 50: 50 * 10**6}


def class_field(found: Found) -> str | None:
    vague = VAGUE_FIELDS if found.says("land") else ()
    return found.look.field_among((*CLASS_FIELDS, *NAME_FIELDS, *vague))


def is_survey(found: Found) -> bool:
    return bool(found.look.field_among(CLASS_FIELDS))


def codes_of(found: Found) -> set[str]:
    """The classes in the sample, without those that may stand for nodata."""
    field = class_field(found)
    sheets = (sheet.look for sheet in found.sheets or [found])
    values = (look.values(field) if field and field in look.rows else look.codes for look in sheets)
    return {code for codes in values for code in codes if not is_fill_code(code)}


def resolution_for(found: Found) -> int:
    area = 0.0
    for sheet in found.sheets or [found]:
        with suppress(InputError):  # `check` reports a grid that lies nowhere on Earth.
            area += prod(sheet.grid.shape) * prod(CellMetrics(sheet.grid).cell_size_m)
    return next((size for size, cells in RESOLUTIONS.items() if area / size**2 <= cells), 100)


def _is_parcel_layer(found: Found) -> bool:
    return bool(re.search(r"dltb\b|地类图斑(?!更新)", words(found.names[0])))


def _is_named(found: Found) -> bool:
    """Whether its name alone says that it is a land map, and it is no database's layer."""
    name = found.names[0]
    is_update = re.search("dltbg|更新", words(name))
    return "land" in topics_in([name]) and not (found.place.layer or is_update)


def _may_be_map(found: Found) -> bool:
    look, is_named = found.look, found.says("land")
    if found.says("simulated", *OTHER_USES):
        return False
    if look.kind == "polygons":
        has_other_topic = found.topics - {"townships", "zones", "villages"} and not is_named
        return bool(class_field(found)) and not has_other_topic
    if found.says("quantity", "elevation") or (found.says("mask") and len(look.codes) < 3):
        return False
    if is_named:
        return 2 <= len(look.codes) <= MAX_CLASSES
    is_plain = found.topics <= {"test", "villages"}
    return bool(found.year and is_plain and 2 <= len(look.codes) <= MAX_UNNAMED_CLASSES)


def _are_alike(one: Found, other: Found) -> bool:
    """Whether they can have one legend."""
    if is_survey(one) or is_survey(other):
        return is_survey(one) and is_survey(other)
    if family(one.place.paths[0]) == family(other.place.paths[0]):
        return True
    ours, theirs = codes_of(one), codes_of(other)
    return len(ours & theirs) > MIN_SHARED_CODES * len(ours | theirs)


def _by_year(draft: Draft, series: list[Found]) -> dict[int, list[Found]]:
    """Sheets become one map, and copies of a file count once."""
    years = defaultdict[int, list[Found]](list)
    for found in series:
        assert found.year
        path, folder = found.place.paths[0], draft.contents.folder
        for other in years[found.year] if found.look.kind == "raster" else ():
            if filecmp.cmp(folder / path, folder / other.place.paths[0], shallow=False):
                draft.leave(found, Message("workflow.scan.copy_of", file=other.place))
                break
        else:
            years[found.year].append(found)
    return {y: [one] if (one := as_sheets(maps)) else maps for y, maps in sorted(years.items())}


def _as_map(draft: Draft, found: Found, label: Message | str) -> Answer:
    return draft.answer(label, "map", found, year=found.year, field=class_field(found))


def _use(draft: Draft, year: int, found: Found) -> None:
    draft.maps[year] = found
    draft.use("map", found, year=year, field=class_field(found))
    if year_in(found.names) == (year, False):
        draft.note(
            ("land", "maps"), Message("workflow.scan.year_read", file=found.place, year=year)
        )


def _use_series(draft: Draft, series: list[Found]) -> None:
    years = _by_year(draft, series)
    families = Counter(family(found.place.paths[0]) for found in series)
    are_enough = sum(len(maps) == 1 for maps in years.values()) >= 2
    for year, maps in years.items():
        maps.sort(key=lambda found: -families[family(found.place.paths[0])])
        if len(maps) == 1 or not are_enough:
            _use(draft, year, maps[0])
        if len(maps) > 1:
            answers = [_as_map(draft, found, str(found.place)) for found in maps]
            if len({(found.look.kind, found.place.layer) for found in maps}) == 1:
                whole = answers[0].uses[0][1] | {"path": [m.place.paths[0] for m in maps]}
                answers.append(Answer(Message("workflow.scan.all_sheets"), [("map", whole)]))
            key = "workflow.scan.which_map" if are_enough else "workflow.scan.which_map_meanwhile"
            text = Message(key, year=year, files=listing(m.place for m in maps), file=maps[0].place)
            draft.ask("map", text, maps, answers, None if are_enough else 0)


def ask_for_year(draft: Draft, found: Found) -> None:
    answer = _as_map(draft, found, Message("workflow.scan.is_land_map"))
    draft.ask("map", Message("workflow.scan.which_year", file=found.place), [found], [answer])


def _ask_about_two_surveys(draft: Draft) -> None:
    """The forecast refuses such maps, unless the user accepts what that means."""
    surveys = [survey_of(codes_of(found)) for found in draft.maps.values() if is_survey(found)]
    if len(draft.maps) == 2 and set(surveys) == {SECOND, THIRD}:
        key = ("change", "demand")
        answers = [
            Answer(Message("workflow.scan.project_anyway"), changes={key: "markov"}),
            Answer(Message("workflow.scan.demand_later"), changes={key: None}),
        ]
        text = Message("workflow.scan.two_surveys")
        draft.proposal.questions.append(Question(key, text, answers, stops_run=True))


def find_land_maps(draft: Draft) -> None:
    candidates = list(filter(_may_be_map, draft.of_kind("raster", "polygons")))
    # A survey's database has other layers with the same field, such as its yearly updates.
    surveyed = {found.year for found in candidates if _is_parcel_layer(found)}
    candidates = [
        found
        for found in candidates
        if not (is_survey(found) and found.year in surveyed)
        or _is_parcel_layer(found)
        or _is_named(found)
    ]
    groups: list[list[Found]] = []
    for found in candidates:
        if found.year and found.year > date.today().year:
            draft.leave(found, Message("workflow.scan.is_result"))
        elif not found.year:
            ask_for_year(draft, found)
        elif group := next((group for group in groups if _are_alike(group[0], found)), None):
            group.append(found)
        else:
            groups.append([found])

    def merit(group: list[Found]) -> tuple[int, ...]:
        dates = len({found.year for found in group})
        return dates > 1, is_survey(group[0]), any(found.says("land") for found in group), dates

    groups.sort(key=merit, reverse=True)
    if not groups:
        return
    _use_series(draft, groups[0])
    for found in (found for group in groups[1:] for found in group):
        text = Message("workflow.scan.other_legend", file=found.place)
        answer = _as_map(draft, found, Message("workflow.scan.is_land_map"))
        draft.ask("map", text, [found], [answer])
    if not (last := draft.last_map):
        return
    if all(found.look.kind == "polygons" for found in draft.maps.values()):
        draft.set(("land", "resolution"), resolution_for(last))
    draft.set(("change", "years"), [target_year(sorted(draft.maps))])
    _ask_about_two_surveys(draft)
