"""The land maps as the first argument of a command."""

import glob
import re
from pathlib import Path
from typing import Any

from gengdi.core.commands import Argument, one_layer
from gengdi.core.errors import InputError


def dated(maps: list[str]) -> dict[int, Any]:
    """From YEAR=PATH, or a path whose file name holds one year. A year may have several sheets."""
    found: dict[int, list[str]] = {}
    # A Windows shell leaves patterns to the program.
    for text in [name for each in maps for name in sorted(glob.glob(each)) or [each]]:  # noqa: PTH207
        if stated := re.fullmatch(r"(\d{4})=(.+)", text):
            years, text = [stated[1]], stated[2]
        else:
            years = re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", Path(text).name)
        if len(years) != 1:
            raise InputError(f"{text}: its name does not tell its year; write YEAR={text}")
        found.setdefault(int(years[0]), []).append(text)
    return {year: one_layer(sheets) for year, sheets in found.items()}


MAPS_HELP = "The land maps, as YEAR=PATH, or as paths whose names hold the year."
MAPS = Argument("land", "maps", MAPS_HELP, list[str], dated)
