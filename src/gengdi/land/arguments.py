"""The land maps and drivers as the arguments of a command or an estimator."""

import glob
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gengdi.core import InputError
from gengdi.core.commands import Argument, one_layer


def _maps_by_year(words: list[str]) -> dict[int, Any]:
    """From YEAR=PATH, or a path whose file name holds one year. A year may have several sheets."""
    sheets: dict[int, list[str]] = {}
    # A Windows shell leaves patterns to the program.
    for path in [name for word in words for name in sorted(glob.glob(word)) or [word]]:  # noqa: PTH207
        if stated := re.fullmatch(r"(\d{4})=(.+)", path):
            years, path = [stated[1]], stated[2]
        else:
            years = re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", Path(path).name)
        if len(years) != 1:
            raise InputError("land.no_year_in_name", path=path)
        sheets.setdefault(int(years[0]), []).append(path)
    return {year: one_layer(paths) for year, paths in sheets.items()}


MAPS_HELP = "The land maps, as YEAR=PATH, or as paths whose names hold the year."
MAPS = Argument("land", "maps", MAPS_HELP, list[str], _maps_by_year)


def driver_list(drivers: Any) -> Any:
    """Drivers by name, as in a dictionary or an xarray Dataset, become layers with that `name`."""
    if not isinstance(drivers, Mapping) or "path" in drivers:
        return [] if drivers is None else drivers
    return [
        (layer if isinstance(layer, dict) else {"path": layer}) | {"name": name}
        for name, layer in drivers.items()
    ]
