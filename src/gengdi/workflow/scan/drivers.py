"""The elevation and the drivers. A layer that may show the outcome is asked about."""

from collections import defaultdict
from math import prod

import numpy as np

from gengdi.core import Message
from gengdi.workflow.scan.draft import Draft
from gengdi.workflow.scan.files import Found, as_sheets
from gengdi.workflow.scan.land_maps import ask_for_year
from gengdi.workflow.scan.names import family, topics_in
from gengdi.workflow.scan.roles import ROLES

MAX_UNNAMED_CATEGORIES, MAX_DRIVERS = 30, 60
MIN_AGREEMENT = 0.7
MAX_SCALED_HEIGHT = 1.001


def is_categorical(found: Found) -> bool:
    if found.says("distance", "quantity", "elevation") or not (count := len(found.look.codes)):
        return False
    return found.says("category") or bool(found.look.names) or count <= MAX_UNNAMED_CATEGORIES


def is_elevation(found: Found) -> bool:
    return found.says("elevation") and not found.says("quantity", "distance")


def varies(found: Found) -> bool:
    cells = found.look.cells[~np.isnan(found.look.cells)]
    return bool(cells.size and cells.min() < cells.max())


def find_elevation(draft: Draft) -> None:
    models = [found for found in draft.of_kind("raster") if is_elevation(found) and varies(found)]
    for found in [found for found in models if np.nanmax(found.look.cells) <= MAX_SCALED_HEIGHT]:
        draft.note(("land", "elevation"), Message("workflow.scan.not_metres", file=found.place))
        models.remove(found)
    if not (models and (last := draft.last_map)):
        return
    best = as_sheets(models) or max(
        models, key=lambda m: (round(m.overlap(last), 1), prod(m.grid.shape))
    )
    draft.use("elevation", best)
    for found in (found for found in models if found in draft.free):
        draft.leave(found, Message("workflow.scan.second_elevation", file=best.place))


def _resembles_a_map(draft: Draft, found: Found) -> bool:
    for land in (land for land in draft.maps.values() if land.look.kind == "raster"):
        under, cells = land.look.codes_under(found.look), found.look.cells[0]
        known = ~np.isnan(under + cells)
        if known.any() and np.mean(under[known] == cells[known]) >= MIN_AGREEMENT:
            return True
    return False


def _is_source_of_distance(found: Found) -> bool:
    if found.says("outline", "boundary", "labels", "elevation"):
        return False
    if found.look.kind == "lines":
        is_border = found.says("townships", "zones", "villages", "red_line", "basic_farmland")
        return found.says("network", "water") or not (is_border or found.place.layer)
    places = ("places", "townships", "villages") if found.look.kind == "points" else ()
    return found.says("network", "water", "built", *places)


def _category_field(found: Found) -> str | None:
    if found.look.kind != "polygons" or not found.says("category"):
        return None
    fields = [f for f in found.look.rows if 1 < len(found.look.values(f)) <= MAX_UNNAMED_CATEGORIES]
    return next((field for field in fields if "category" in topics_in([field])), None)


def _ask_kind(draft: Draft, found: Found) -> None:
    answers = [
        draft.answer(Message("workflow.scan.are_categories"), "driver", found, categorical=True),
        draft.answer(Message("workflow.scan.are_quantities"), "driver", found),
    ]
    text = Message("workflow.scan.which_kind", file=found.place, count=len(found.look.codes))
    draft.ask("driver", text, [found], answers)


def _use_series(draft: Draft, name: str, series: list[Found]) -> None:
    """A driver of several years is used as it was at the start of each period."""
    years = sorted(draft.maps)
    dated = sorted((found for found in series if found.year), key=lambda found: found.year or 0)
    are_versions = len({found.year for found in dated}) == len(series) > 1
    starts_early = bool(dated) and (dated[0].year or 0) <= years[max(len(years) - 2, 0)]
    for found in dated if are_versions else series:
        is_coded = is_categorical(found) or None
        if len(draft.used["driver"]) >= MAX_DRIVERS:
            draft.leave(found, Message("workflow.scan.enough_drivers", count=MAX_DRIVERS))
        elif (found.year or 0) > years[-1] and are_versions:
            draft.leave(found, Message("workflow.scan.after_last_map"))
        elif are_versions and starts_early:
            draft.use("driver", found, name=name, year=found.year, categorical=is_coded)
        elif are_versions and found is not dated[0]:
            draft.leave(found, Message("workflow.scan.after_last_map"))
        elif found.says("built", "land") and not (found.year and found.year <= years[0]):
            answer = draft.answer(ROLES["driver"].title, "driver", found, categorical=is_coded)
            text = Message("workflow.scan.may_leak", file=found.place, year=years[0])
            draft.ask("driver", text, [found], [answer])
        else:
            draft.use("driver", found, categorical=is_coded)


def find_drivers(draft: Draft) -> None:
    series = defaultdict[tuple[str, str], list[Found]](list)
    for found in draft.of_kind("raster", "lines", "points", "polygons") if draft.maps else ():
        if found.look.kind != "raster":
            if _is_source_of_distance(found):
                series[family(found.names[0]), found.look.kind].append(found)
            elif field := _category_field(found):
                draft.use("driver", found, field=field, categorical=True)
        elif not varies(found):
            draft.leave(found, Message("workflow.scan.is_constant"))
        elif found.look.codes and _resembles_a_map(draft, found):
            ask_for_year(draft, found)
        elif is_categorical(found) and not found.says("category", "network"):
            _ask_kind(draft, found)
        elif not found.says("cloud", "image", "labels"):
            series[family(found.names[0]), "raster"].append(found)
    for (name, kind), members in series.items():
        is_one_date = len({found.year for found in members}) == 1
        whole = as_sheets(members) if is_one_date and kind == "raster" else None
        _use_series(draft, name or members[0].names[0], [whole] if whole else members)
