"""The screen's files. They lie beside the account's, as `[balance]` holds its settings."""

from collections.abc import Callable
from pathlib import Path

from gengdi.geo.io.tables.write import write_csv
from gengdi.geo.io.write import write_raster
from gengdi.land.screen.rules import UNMAPPED, Screen


def _write_excluded(path: Path, screen: Screen) -> None:
    names = {code: screen.names(code) or "eligible" for code in screen.areas_ha}
    write_raster(path, screen.failures, screen.land.grid, UNMAPPED, names=names)


SCREEN_FILES: dict[str, Callable[[Path, Screen], None]] = {
    "balance/excluded.tif": _write_excluded,
    "balance/rules.csv": lambda path, screen: write_csv(path, screen.table),
}
