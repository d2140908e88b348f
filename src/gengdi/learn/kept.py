"""Results that the next run takes as they are, if nothing that they depend on has changed."""

import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from gengdi.geo.tiles import Tile, map_tiles
from gengdi.learn.archive import fingerprint, read_archive, write_archive
from gengdi.learn.encoded import ForeignError

T = TypeVar("T")
LIBRARIES = ("numpy", "scipy", "numba", "lightgbm", "scikit-learn", "torch", "rasterio", "pyproj")
DAMAGED = OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error


@cache
def _program() -> str:
    """By the code itself, as two commits can carry one version number."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return fingerprint([sources, [version(name) for name in LIBRARIES]])


def contents(read: Callable[[Tile], Any], shape: tuple[int, ...]) -> list[str]:
    """What stands for a lazy raster among the things that a result depends on."""
    return map_tiles(lambda tile: fingerprint(read(tile)), shape, label="Looking for changes")


class Kept:
    """Without a folder nothing is kept, and with `fresh` nothing earlier is taken."""

    def __init__(self, folder: Path | None = None, fresh: bool = False) -> None:
        self._folder, self._fresh = folder, fresh
        self._used: list[str] = []
        self._was_kept: dict[str, bool] = {}

    @property
    def reused(self) -> tuple[str, ...]:
        return tuple(title for title, kept in self._was_kept.items() if kept)

    def result(
        self, step: str, title: str, depends_on: Callable[[], Any], compute: Callable[[], T]
    ) -> T:
        """What `compute` returns. One that depends on a user's estimator is never kept."""
        if self._folder is None:
            return compute()
        try:
            path = self._folder / f"{step}-{fingerprint([_program(), depends_on()])[:32]}.zip"
        except ForeignError:
            self._was_kept[title] = False
            return compute()
        if not self._fresh or path.name in self._used:
            with suppress(*DAMAGED):
                value, parts = read_archive(path)
                self._used += [*parts, path.name]
                self._was_kept.setdefault(title, True)
                return value
        first = len(self._used)
        value = compute()
        self._folder.mkdir(parents=True, exist_ok=True)
        draft = self._folder / "draft"
        try:
            write_archive(draft, (value, self._used[first:]))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        self._used.append(path.name)
        self._was_kept[title] = False
        return value

    def tidy(self) -> None:
        """Drops what this run has outdated. A step that did not run keeps its own."""
        for step in {name.partition("-")[0] for name in self._used} if self._folder else ():
            assert self._folder
            for path in self._folder.glob(f"{step}-*.zip"):
                if path.name not in self._used:
                    with suppress(OSError):
                        path.unlink()
