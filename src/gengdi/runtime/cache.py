"""Results that the next run takes as they are, if nothing that they depend on has changed."""

import zipfile
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from gengdi.core.version import program
from gengdi.runtime.archive import fingerprint, read_archive, write_archive
from gengdi.runtime.codec import UnstorableError
from gengdi.runtime.disk import move
from gengdi.runtime.tiles import Tile, map_runs, map_tiles

T = TypeVar("T")
DAMAGED = OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error
ABSENT: Any = object()


def contents(read: Callable[[Tile], Any], shape: tuple[int, ...]) -> list[str]:
    """What stands for a lazy raster among the things that a result depends on."""
    return map_tiles(
        lambda tile: fingerprint(read(tile)), shape, label="Looking for changes", spread=True
    )


class ResultCache:
    """Without a folder nothing is kept, and with `fresh` nothing earlier is taken."""

    def __init__(self, folder: Path | None = None, fresh: bool = False) -> None:
        self._folder, self._fresh = folder, fresh
        self._used: list[str] = []
        self._was_kept: dict[str, bool] = {}

    @property
    def reused(self) -> tuple[str, ...]:
        return tuple(title for title, kept in self._was_kept.items() if kept)

    def _path(self, step: str, depends_on: Callable[[], Any]) -> Path | None:
        """None for a result that depends on a user's estimator, which is never kept."""
        with suppress(UnstorableError):
            if self._folder:
                return self._folder / f"{step}-{fingerprint([program(), depends_on()])[:32]}.zip"
        return None

    def _load(self, path: Path | None, title: str) -> Any:
        if path and (not self._fresh or path.name in self._used):
            with suppress(*DAMAGED):
                value, parts = read_archive(path)
                self._used += [*parts, path.name]
                self._was_kept.setdefault(title, True)
                return value
        self._was_kept[title] = False
        return ABSENT

    def _save(self, path: Path | None, value: T, parts: list[str]) -> T:
        """`parts` are the kept results that it was made from, which are to stay as long."""
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name("draft")
            try:
                write_archive(draft, (value, parts))
                move(draft, path)
            finally:
                draft.unlink(missing_ok=True)
            self._used.append(path.name)
        return value

    def result(
        self, step: str, title: str, depends_on: Callable[[], Any], compute: Callable[[], T]
    ) -> T:
        path, first = self._path(step, depends_on), len(self._used)
        if (value := self._load(path, title)) is not ABSENT:
            return value
        return self._save(path, compute(), self._used[first:])

    def results(
        self, step: str, wanted: Mapping[str, Callable[[], Any]], compute: Callable[[str], T]
    ) -> dict[str, T]:
        """By title. Those that are missing are computed side by side, if there is a cluster."""
        paths = {title: self._path(step, depends_on) for title, depends_on in wanted.items()}
        found = {title: self._load(path, title) for title, path in paths.items()}
        missing = [title for title, value in found.items() if value is ABSENT]
        made = map_runs(
            compute, missing, None, lambda own, value: self._save(paths[own], value, [])
        )
        return found | dict(zip(missing, made, strict=True))

    def tidy(self) -> None:
        """Drops what this run has outdated. A step that did not run keeps its own."""
        if not self._folder:
            return
        for step in {name.partition("-")[0] for name in self._used}:
            for path in self._folder.glob(f"{step}-*.zip"):
                if path.name not in self._used:
                    with suppress(OSError):
                        path.unlink()
