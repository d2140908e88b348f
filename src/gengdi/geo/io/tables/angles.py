"""Degrees, minutes and seconds, as they are typed in tables."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gengdi.core import InputError, listing
from gengdi.core.arrays import Floats
from gengdi.core.text import as_label
from gengdi.geo.io.tables.table import Table

# What keyboards and input methods offer in place of ° ′ ″.
MARKS = {"°": "º˚。⁰", "′": "'‘’´`ˊʹʼ＇｀", "″": '"“”〃〞〝ʺ˝＂'}
PLAIN_MARKS = {ord(typed): mark for mark, variants in MARKS.items() for typed in variants}
_NUMBER = r"(\d+(?:\.\d+)?)"
ANGLE = re.compile(
    rf"([-+nsew]|[东西]经|[南北]纬)?{_NUMBER}(?:[°度o](?:{_NUMBER}(?:[′分](?:{_NUMBER}[′秒]*)?)?)?)?"
    r"([nsew东西南北])?"
)
SPACED_ANGLE = re.compile(
    r"(?<![\d.,])(\d{1,3})[ :]+(\d\d?(?:\.\d+)?)(?:[ :]+(\d\d?(?:\.\d+)?))?(?!\d)"
)
DOTTED_ANGLE = re.compile(r"(?<![\d.,])(\d{1,3})([-.])(\d\d?)\2(\d\d?(?:\.\d+)?)(?!\d)")

LONGITUDE, LATITUDE = r"[经經]度?|long?(itude)?|lng", r"[纬緯]度?|lat(itude)?"
PART_ENDINGS = ("分|′|mm?|min|minutes?", "秒|′′|ss?|sec|seconds?")
"""How the headers of a column of minutes, and of one of seconds, end."""
WITH_SECONDS = re.compile(
    r"度\W?分\W?秒|°\W?′\W?′′|(?<![a-z])d+\W?m+\W?s+(?![a-z])|deg[a-z]*\W*min[a-z]*\W*sec"
    r"|(lon|long|lng|lat|itude)dms|(60|六十)进制|sexagesimal"
)
DECIMAL = re.compile(r"(?<!六)十进制|decimal deg")
WITH_MINUTES = re.compile(r"(^|[\W_度])度\W?分|°\W?′|(?<![a-z])d+\W?mm+(?![a-z])")


def _plain(cell: Any) -> str:
    """A cell's text in lower case, with ′′ for seconds."""
    return unicodedata.normalize("NFKC", str(cell).translate(PLAIN_MARKS)).lower()


def parse_angle(cell: Any) -> float:
    """Degrees from text such as 116°46′12″E or 116 46 12; NaN for anything else."""
    text = re.sub(r"(?<=\d),(?=\d+′)", ".", _plain(cell))
    text = SPACED_ANGLE.sub(r"\1°\2′\3", DOTTED_ANGLE.sub(r"\1°\3′\4", text))
    match = ANGLE.fullmatch("".join(text.split()))
    if not match:
        return np.nan
    before, *parts, after = match.groups("")
    degrees, minutes, seconds = (float(part or 0) for part in parts)
    sign = -1 if set(before + after) & set("-sw西南") else 1
    angle = sign * (degrees + minutes / 60 + seconds / 3600)
    return angle if max(minutes, seconds) <= 60 else np.nan


def packed_parts(headers: str, title: str) -> int:
    """How many of minutes and seconds a header says are packed behind the degrees."""
    headers, title = _plain(headers), _plain(title)
    # A remark may say that they were converted to decimal degrees.
    if DECIMAL.search(headers):
        return 0
    if WITH_SECONDS.search(headers) or (WITH_SECONDS.search(title) and not DECIMAL.search(title)):
        return 2
    return int(bool(WITH_MINUTES.search(headers)))


def unpack(numbers: Floats, parts: int) -> Floats:
    """Degrees from 116.4612 or 1164612 for 116°46′12″; NaN for over 60 minutes or seconds."""
    size, scale = abs(numbers), 100**parts
    # The rounding keeps 30.42 from being 41 minutes and 99.99 seconds.
    degrees, rest = np.divmod(np.round(np.where(size > 360, size, size * scale), 6), scale)
    minutes, seconds = np.divmod(rest, 100) if parts == 2 else (rest, np.zeros_like(rest))
    angles = np.sign(numbers) * (degrees + minutes / 60 + seconds / 3600)
    return np.where((minutes < 60) & (seconds <= 60), angles, np.nan)


def _part_column(table: Table, column: int, part: int) -> int | None:
    """The column of the minutes (0) or the seconds (1) that go with these degrees."""
    axis = LATITUDE if re.search(f"{LATITUDE}|wd", _plain(table.headers[column])) else LONGITUDE
    ending, beside = rf"[ _(\[-]*({PART_ENDINGS[part]})[)\]]?(\.?\d)?$", column + 1 + part
    for later in range(column + 1, len(table.headers)):
        header = _plain(table.headers[later])
        if re.search(f"({axis}){ending}", header) or (later == beside and re.match(ending, header)):
            return later
        if later == beside and not header:  # One name may be merged over all three columns.
            numbers = [table.number(row, later) for row in table.rows]
            if any(numbers) and all(0 <= number <= 60 for number in numbers if number):
                return later
    return None


def _digits(table: Table, row: int, column: int) -> str:
    """A cell's number as text, which keeps the sign of -0 degrees."""
    text = _plain(as_label(table.rows[row][column])).replace(",", ".")
    return text.strip(" °′度分秒")


def with_angle_joined(table: Table, column: int) -> Table:
    """Joins a column of whole degrees with the columns of minutes and seconds after it."""
    if (minutes := _part_column(table, column, 0)) is None:
        return table
    degrees = [text for row in table.rows if (text := _digits(table, row, column))]
    if 2 * sum(bool(re.fullmatch(r"-?\d{1,3}(\.0*)?", text)) for text in degrees) <= len(degrees):
        return table
    joined = [minutes, *filter(None, [_part_column(table, column, 1)])]

    def kept(cells: Sequence[Any]) -> list[Any]:
        return [cell for position, cell in enumerate(cells) if position not in joined]

    rows, faulty = {}, []
    for number, row in table.rows.items():
        parts = [_digits(table, number, part) for part in (column, *joined)]
        angle = "".join(part + mark for part, mark in zip(parts, MARKS, strict=False))
        if all(re.fullmatch(r"-?[\d.]+", part) for part in parts) and np.isnan(parse_angle(angle)):
            faulty.append(number)
        rows[number] = kept([*row[:column], angle if any(parts) else "", *row[column + 1 :]])
    if faulty:
        header = table.headers[column]
        raise InputError("geo.io.tables.over_sixty", rows=listing(faulty), column=header)
    aliases = [table.names_of(index)[1:] for index in range(len(table.headers))]
    return replace(table, headers=kept(table.headers), aliases=kept(aliases), rows=rows)
