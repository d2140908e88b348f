"""A table's header, which may have rows of groups, subdivisions or units around its names.

A cell that is merged leaves blanks beside or below it, in a workbook as in the CSV saved from it.
The blanks are all that is used, so both give the same names.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile
from typing import Any

from gengdi.core.text import BLANKS, MAX_HEADER_LENGTH, UNIT, as_label, fold, without_unit

MAX_TITLE_ROWS = 100
MAX_EXTRA_ROWS = 3  # So many may lie above the row of names, and again below it.
MAX_GROUP_LENGTH = 20  # A longer text that stands alone in its row is a title, as is a …表.

ONLY_UNIT = re.compile(
    r"[(\[【].*[)\]】]|[a-zμ()+]{1,7} ?[/·] ?(100)?[a-z]{1,3}[-−]?\d?|(毫?克|千克)/\w+|ppm|[%‰]"
    r"|[ck]?m|ha|[hk]?m2|mu|cells|[厘千]?米|万?(亩|公顷)|平方(米|千米|公里)|像元|个|年|等|级"
    r"|[°o′'\"度分秒. ]+|(decimal )?deg(rees?)?|min(utes?)?|sec(onds?)?|十进制度?|d+[. ]?m*[. ]?s*"
    r"|°? ?[en]|s|wgs.?84|cgcs.?2000|gcj.?02"
)
NO_UNIT = {*BLANKS, "无量纲", "无"}
GENERIC_NAME = re.compile(
    r"含量|等[级别]|分级|面积|(水田)?比例|占比|(测定|数)?值|content|grade|value"
    r"|\d{4}年?|\d+[-~]\d+ ?(cm)?"
)
"""Names that say little without the one above them."""
REMARK = re.compile(r"[^\x00-\x7f] ?:|:( |$)")
NUMERIC = re.compile(r"[<>≤≥+-]?[\d.,]+%?")

Keys = Sequence[Collection[str]]
Texts = list[str]


@dataclass(frozen=True)
class Header:
    names: Texts
    aliases: list[Texts]
    """Each column's other names: its cells in each row, and these joined."""
    key_column: int
    rows: list[int]
    """The numbers of the header's rows in the file."""
    title: str
    """All text above the header."""


def is_named(cell: object, names: Collection[str]) -> bool:
    if not isinstance(cell, str) or len(cell) > MAX_HEADER_LENGTH:
        return False
    return fold(cell) in names or without_unit(cell) in names


def run_together(name: str) -> str:
    """People type a joined name with any mark between its parts, or with none."""
    return re.sub(r"[\s_/|·.:>-]", "", name)


def _is_unit(text: str) -> bool:
    return bool(ONLY_UNIT.fullmatch(fold(text)))


def _texts(row: Sequence[Any], width: int) -> Texts:
    """Pandas writes `Unnamed: 3` for a blank in a header."""
    texts = [re.sub(r"^Unnamed: \d+\w*$", "", as_label(cell)) for cell in row]
    return texts + [""] * (width - len(texts))


def _continues(row: Texts, above: Texts, key_columns: Mapping[int, Collection[str]]) -> bool:
    """Whether a row below the names belongs to the header, and is no sample without a place."""
    keys = {column: row[column] for column in key_columns if row[column]}
    if keys and all(is_named(text, key_columns[column]) for column, text in keys.items()):
        return True
    subdivided = [
        left
        for left in range(len(above) - 1)
        if above[left] and above[left + 1] in ("", above[left]) and row[left] and row[left + 1]
    ]
    if numbers := [text for text in row if NUMERIC.fullmatch(fold(text))]:  # They may be years.
        return bool(subdivided and numbers[1:]) and not keys and all(map(str.isdecimal, numbers))
    holds_no_key = all(
        _is_unit(text) or fold(text) in NO_UNIT or (i in subdivided and not re.search(r"\d", text))
        for i, text in keys.items()
    )
    return holds_no_key and (bool(subdivided) or any(map(_is_unit, row)))


def _holds_groups(cells: Sequence[Any], below: Texts) -> bool:
    """Whether a row above the names belongs to the header, and is no title or remark."""
    row = _texts(cells, len(below))
    filled = [column for column, text in enumerate(row) if text]
    texts = [fold(row[column]) for column in filled]
    if any(REMARK.search(t) or (NUMERIC.fullmatch(t) and len(t) != 4) for t in texts):
        return False
    if len(filled) == 1:
        name = without_unit(texts[0])
        return any(below[: filled[0]]) and len(name) <= MAX_GROUP_LENGTH and name[-1:] != "表"
    # In a text file, a comma in the title cuts it into cells.
    is_cut = len(filled) == len(cells) < len(below) and all(below[1 : len(cells)])
    return bool(filled) and not is_cut


def _unmerged(rows: list[Texts]) -> list[Texts]:
    """Each column's cells from top to bottom, with a merged cell in every column under it."""
    columns = [list(cells) for cells in zip(*rows, strict=True)]
    for level in range(len(rows) - 1):
        for left, right in pairwise(columns):
            under = [next(filter(None, cells[level + 1 :]), "") for cells in (left, right)]
            alike = all(under) and _is_unit(under[0]) == _is_unit(under[1])
            if alike and not right[level] and left[:level] == right[:level]:
                right[level] = left[level]
    return columns


def _joined(parts: Sequence[str]) -> str:
    """One name with the units at its end, as 有机质含量(g/kg) from 有机质(g/kg) over 含量."""
    if len(parts) == 1:
        return parts[0]
    stems: Texts = []
    units: Texts = []
    for part in (unicodedata.normalize("NFKC", " ".join(part.split())) for part in parts):
        stem = "" if _is_unit(part) and stems else UNIT.sub("", part)
        unit = part.removeprefix(stem).strip(" /")
        stems.append(stem)
        units.append(unit if unit[:1] in "([【" else f"({unit})")
    name = " ".join(filter(None, dict.fromkeys(stems)))
    return re.sub(r"(?<=[一-鿿]) (?=[一-鿿])", "", name) + "".join(dict.fromkeys(units))


def _names(rows: list[Texts], level: int, wanted: Keys) -> tuple[Texts, list[Texts]]:
    """Each column's name and aliases. `level` is the row that holds the keys.

    A name in that row, or one that is `wanted`, is not joined if it tells its column by itself.
    """
    columns = _unmerged(rows)
    counts = Counter(name for cells in columns for name in set(map(without_unit, cells)))

    def suffices(text: str) -> bool:
        return counts[name := without_unit(text)] == 1 and not GENERIC_NAME.fullmatch(name)

    names, aliases = [], []
    for cells in columns:
        parts = [text for text in dict.fromkeys(cells) if fold(text) not in NO_UNIT]
        stems = [text for text in parts if text == parts[0] or not _is_unit(text)]
        units = [text for text in parts if text not in stems]
        asked = [text for text in stems if any(is_named(text, key) for key in wanted)]
        if cells[level] in stems and suffices(cells[level]) and suffices(stems[-1]):
            names.append(_joined([cells[level], *units]))
        elif name := next(filter(suffices, asked), None):
            stated = [unit[0].strip() for text in stems if (unit := UNIT.search(text))]
            names.append(_joined([name, *stated, *units]))
        else:
            names.append(_joined(parts or [""]))
        runs = [stems[start:] for start in range(len(stems) - 1)]
        aliases.append([*stems[::-1], *(_joined(run + units) for run in runs), " ".join(parts)])
    return names, aliases


def find_header(
    filled: Mapping[int, Sequence[Any]], keys: Keys, wanted: Collection[str], has_blanks: bool
) -> Header | None:
    """The header that holds a name from each key, among a sheet's filled rows by their numbers.

    Text that is split at spaces has no blank cells, so it can show no merged ones.
    """
    numbers = list(islice(filled, MAX_TITLE_ROWS + MAX_EXTRA_ROWS))
    candidates = [
        number
        for number in numbers[:MAX_TITLE_ROWS]
        if all(any(is_named(cell, key) for cell in filled[number]) for key in keys)
    ]
    if not candidates:
        return None
    top = max(candidates, key=lambda number: sum(bool(as_label(cell)) for cell in filled[number]))
    position, names = numbers.index(top), [as_label(cell) for cell in filled[top]]
    key_columns = {i: key for key in keys for i, name in enumerate(names) if is_named(name, key)}
    before = numbers[:position][::-1][:MAX_EXTRA_ROWS]
    after = numbers[position + 1 :][:MAX_EXTRA_ROWS]
    above = list(takewhile(lambda n: has_blanks and _holds_groups(filled[n], names), before))[::-1]
    width = max(len(filled[number]) for number in (*above, top, *after))
    rows = [_texts(filled[number], width) for number in (*above, top)]
    for number in after:
        row = _texts(filled[number], width)
        lines_up = has_blanks or len(filled[number]) == len(names)
        lowest = [next(filter(None, cells[::-1]), "") for cells in zip(*rows, strict=True)]
        if not lines_up or row in rows or not _continues(row, lowest, key_columns):
            break
        rows.append(row)
    used = numbers[position - len(above) :][: len(rows)]
    aliases: list[Texts] = []
    if len(rows) > 1:
        width = max(len(filled[number]) for number in used)
        names, aliases = _names([row[:width] for row in rows], len(above), [*keys, wanted])
    title = " ".join(as_label(cell) for n in numbers[: position - len(above)] for cell in filled[n])
    return Header(names, aliases, next(iter(key_columns)), used, title)
