"""The classes of the national land surveys: four digits in the third, and three in the second."""

import csv
import re
from collections.abc import Collection
from functools import cache
from importlib.resources import files
from typing import NamedTuple

CLASS_FIELDS = ("dlbm", "地类编码")
THIRD, SECOND = 4, 3
ROLES_OF_GROUP = {
    "0101": ("cropland", "paddy"),
    **dict.fromkeys(("01", "0102", "0103"), ("cropland",)),
    "03": ("forest",),
    **dict.fromkeys(("00", "11"), ("water",)),
    "20": ("built",),
    **dict.fromkeys(("02", "0404", "1104", "12"), ("reclaimable",)),
}
URBAN_CODES = r"20[1-5]A?"  # Both surveys have these.


class SurveyClass(NamedTuple):
    code: str
    group: str
    """The code of the broader class that means the same in both surveys."""
    en: str
    zh: str
    colour: str
    is_mixed: bool = False
    """Whether it holds closed land beside that of its group."""

    @property
    def roles(self) -> tuple[str, ...]:
        return () if self.is_mixed else ROLES_OF_GROUP.get(self.group, ())


@cache
def _classes() -> dict[str, SurveyClass]:
    lines = files("gengdi.land.legends").joinpath("dltb.csv").read_text("utf-8").splitlines()
    rows = csv.reader(lines[1:])
    return {code: SurveyClass(code, group, en, zh, colour) for code, group, en, zh, colour in rows}


def survey_class(label: str, digits: int = 0) -> SurveyClass | None:
    """With `digits`, the leading zero that a numeric field has dropped is put back."""
    code = label.upper()
    if code.isdecimal() and digits:
        code = "09" if code == "9" else code.zfill(digits) if len(code) == digits - 1 else code
    if entry := _classes().get(code):
        return entry
    if code.endswith("K") and (entry := _classes().get(code[:-1])):
        return entry._replace(code=code, en=f"{entry.en} (adjustable)", zh=f"可调整{entry.zh}")
    # The standard behind the surveys divides these four classes further.
    if re.fullmatch(r"0[5-9]\d\d?", code):
        return _classes()[code[:2]]._replace(code=code)
    return None


def survey_class_named(name: str) -> SurveyClass | None:
    """By its Chinese name. Not a first-level class, as other legends use those names too."""
    name = name.removeprefix("可调整")
    detailed = (entry for entry in _classes().values() if len(entry.code) > 2)
    return next((entry for entry in detailed if entry.zh == name), None)


def dropped_zeros(labels: Collection[str]) -> bool:
    """Whether the codes may have lost their leading zeros in a numeric field."""
    return not any(label.startswith("0") for label in labels)


def survey_of(labels: Collection[str]) -> int | None:
    """THIRD or SECOND, whichever has more of these codes. None if they are of another system."""

    def belongs(label: str, digits: int) -> bool:
        if not (entry := survey_class(label, digits if pads else 0)):
            return False
        is_urban = re.fullmatch(URBAN_CODES, entry.code)
        return bool(is_urban) or len(entry.code.rstrip("AK")) in (2, digits)

    pads = dropped_zeros(labels)
    counts = {digits: sum(belongs(label, digits) for label in labels) for digits in (THIRD, SECOND)}
    best = max(counts, key=lambda digits: counts[digits])
    # The classes of spatial plans look alike and mean other things, but go on beyond 12.
    is_plan = any(re.fullmatch(r"(1[3-9]|2\d)\d\d", label) for label in labels)
    return None if is_plan or 2 * counts[best] <= len(labels) else best
