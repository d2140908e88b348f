"""The closed areas, and the balance's layers. A mask's polarity is never guessed."""

import re

import numpy as np

from gengdi.core import Message, listing
from gengdi.core.text import fold
from gengdi.land.legends.class_names import roles_of_name
from gengdi.land.parcels import GRADE_FIELDS
from gengdi.workflow.keys import value_at
from gengdi.workflow.scan.draft import Draft
from gengdi.workflow.scan.files import Found
from gengdi.workflow.scan.land_maps import codes_of, is_survey
from gengdi.workflow.scan.proposal import Answer
from gengdi.workflow.scan.roles import ROLES

# By topic. The red line bars both the forecast's change and reclamation.
AREA_ROLES = {
    "red_line": ("red_line", "restricted"),
    "basic_farmland": ("basic_farmland",),
    "paddy": ("paddy",),
    "mask": ("restricted",),
}
MAX_MASK_CODES, WORST_GRADE = 3, 15


def grade_field(found: Found) -> str | None:
    named = (f for f in found.look.rows if re.search(r"等别|利用等$|^grades?$|^gjlyd$", fold(f)))
    return found.look.field_among(GRADE_FIELDS) or next(named, None)


def find_quality(draft: Draft) -> None:
    for found in draft.of_kind("raster", "polygons") if draft.maps else ():
        if not found.says("quality") or found.says("distance", "quantity", "category"):
            continue
        grades = [int(code) for code in found.look.codes if code not in ("0", "255")]
        is_graded = grade_field(found) or (
            grades and 1 <= min(grades) <= max(grades) <= WORST_GRADE
        )
        if re.search("等级|gddj", fold(found.names[0])) and not grade_field(found):
            draft.leave(found, Message("workflow.scan.other_grades"))
        elif is_graded and not draft.used["quality"]:
            draft.use("quality", found, field=grade_field(found))
        else:
            draft.leave(found, Message("workflow.scan.no_grades"))


def _value_on_cropland(draft: Draft, found: Found) -> int | None:
    """The one value of a mask that lies on cropland alone, as paddy and basic farmland do."""
    last, cropland = draft.last_map, value_at(draft.proposal.keys, ("land", "cropland")) or ()
    if not last or last.look.kind != "raster":
        return None
    under, cells = last.look.codes_under(found.look), found.look.cells[0]
    is_cropland = np.isin(under, [code for code in cropland if isinstance(code, int)])
    parts = {
        int(code): is_cropland[(cells == int(code)) & ~np.isnan(under)] for code in found.look.codes
    }
    values = [value for value, part in parts.items() if part.size and part.mean() >= 0.98]
    return values[0] if len(values) == 1 else None


def _has_paddy_class(draft: Draft) -> bool:
    last, keys = draft.last_map, draft.proposal.keys
    assert last
    names = [*(value_at(keys, ("land", "classes")) or last.look.names).values(), *codes_of(last)]
    is_detailed = value_at(keys, ("land", "legend")) == "cnlucc" and "1" not in names
    is_surveyed = is_survey(last) or value_at(keys, ("land", "survey"))
    return bool(is_surveyed or is_detailed or any("paddy" in roles_of_name(n) for n in names))


def _ask_value(draft: Draft, found: Found, roles: tuple[str, ...], is_named: bool) -> None:
    answers, title = [], ROLES[roles[0]].title
    for code, share in found.look.codes.items():
        label = Message("workflow.scan.value_is_area", role=title, value=code, share=share)
        entry = draft.entry(found, value=int(code))
        answers.append(Answer(label, [(role, entry) for role in roles]))
    key = "workflow.scan.which_value" if is_named else "workflow.scan.may_be_mask"
    if not is_named:
        answers.append(draft.answer(ROLES["driver"].title, "driver", found, categorical=True))
    text = Message(key, file=found.place, role=title, values=listing(found.look.codes))
    draft.ask(roles[0], text, [found], answers)


def find_areas(draft: Draft) -> None:
    for found in draft.of_kind("raster", "polygons") if draft.maps else ():
        topic = next((topic for topic in AREA_ROLES if topic in found.topics), None)
        codes, roles = found.look.codes, AREA_ROLES[topic or "mask"]
        if found.says("distance", "quantity"):
            continue
        if topic == "paddy" and _has_paddy_class(draft):
            draft.leave(found, Message("workflow.scan.paddy_in_maps"))
        elif found.look.kind == "polygons":
            # In GIS, a mask of polygons is as often the study area as a closed one.
            if topic == "mask" and re.search("mask|掩膜", fold(found.names[0])):
                answers = [
                    draft.answer(ROLES[r].title, r, found) for r in ("restricted", "boundary")
                ]
                text = Message("workflow.scan.mask_or_boundary", file=found.place)
                draft.ask("restricted", text, [found], answers)
                continue
            for role in roles if topic else ():
                draft.use(role, found)
        elif topic and 0 < len(codes) <= MAX_MASK_CODES:
            value = (
                _value_on_cropland(draft, found) if topic in ("paddy", "basic_farmland") else None
            )
            if len(codes) == 1 and topic != "mask" and np.isnan(found.look.cells).any():
                value = int(next(iter(codes)))
            if value is None:
                _ask_value(draft, found, roles, is_named=True)
                continue
            for role in roles:
                draft.use(role, found, value=value)
            text = Message("workflow.scan.value_told", file=found.place, value=value)
            draft.note(ROLES[roles[0]].key, text)
        elif 0 < len(codes) <= 2 and not found.says("category", "network"):
            _ask_value(draft, found, roles, is_named=False)
