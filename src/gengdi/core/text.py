"""Bytes to text, and text to a form in which equal names compare equal."""

import math
import re
import unicodedata
from typing import TYPE_CHECKING, Any

import pydantic_core

from gengdi.core.errors import InputError

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

ENCODINGS = ["utf_8", "gb18030", "cp1252", "utf_16"]
BLANKS = {"", "na", "n/a", "nan", "null", "none", "-", "--", "—", "/", "#n/a", "<null>"}
"""How people and programs write that there is no value, once folded."""
MISSING_CODES = (-9999, -999, -32768, -(2**31), 2**31 - 1)
"""The numbers that stand for a missing value in a table."""
CELL_ERROR = re.compile(r"#[A-Z][A-Z/0_]+[!?]|#GETTING_DATA|#{3,}|Err:5\d\d")
"""What a spreadsheet shows for a formula that fails. #N/A is among the blanks."""
UNIT = re.compile(r"\s*([(\[【].*[)\]】]|/?\s*(m?g\s*[/·.]\s*kg(-1|−1)?|%)|/\s*[m°])$", re.I)
MAX_HEADER_LENGTH = 300
FORMULA = re.compile(r"(?![+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\Z)'*\s*[-=+@－＝＋＠]")
"""The start of a text that Excel would compute, or of one that looks like its escape."""
RESERVED_NAME = re.compile(r"(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|$)", re.I)


def decode(data: bytes) -> "CharsetMatch":
    """Detects the encoding: `str()` of the result is the text, and `.encoding` its encoding."""
    from charset_normalizer import from_bytes

    # A table that is full of symbols would count as too messy for any encoding.
    readings = from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf)
    if not readings:
        raise InputError("core.not_text")
    # The order of ENCODINGS decides, as the library's best guess takes short Chinese for French.
    return min(readings, key=lambda reading: (not reading.bom, ENCODINGS.index(reading.encoding)))


def fold(name: object) -> str:
    """A name without differences of letter case, character width or spacing."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def without_unit(header: object) -> str:
    # The search takes quadratic time, and a cell may hold a whole outline as GeoJSON.
    return UNIT.sub("", name) if len(name := fold(header)) <= MAX_HEADER_LENGTH else name


def is_reserved_name(name: str) -> bool:
    """Whether Windows takes a file or folder of this name, with any suffix, for a device."""
    return bool(RESERVED_NAME.match(name))


def escaped(text: str) -> str:
    """With an apostrophe in front, if Excel would take it for a formula in a CSV."""
    return f"'{text}" if FORMULA.match(text) else text


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text


def as_label(value: object) -> str:
    """A code or name as text, where 3.0 is 3."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def to_json(values: Any) -> str:
    """Indented JSON, with null for a score that is undefined, as JSON has no NaN."""
    return pydantic_core.to_json(values, indent=2, inf_nan_mode="null").decode()
