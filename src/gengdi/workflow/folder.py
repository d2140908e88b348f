"""A folder that gengdi shares with the user: its files appear whole or not at all.

New files are written aside and then swapped in. A list of what gengdi wrote, with hashes, tells
its own files from the user's, and a journal lets an interrupted swap be undone.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from gengdi.errors import InputError, listing
from gengdi.geo.tiles import map_jobs

OWN, RESULTS, LIST = ".gengdi", "results", "files.json"
GIS_CACHES = (".aux.xml", ".ovr", ".vat.dbf")


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_list(path: Path) -> dict[str, str]:
    """Names and hashes. A damaged list vouches for nothing, so its files count as the user's."""
    try:
        return dict(json.loads(path.read_text("utf-8")))
    except (OSError, ValueError, TypeError):
        return {}


@contextmanager
def new_file(name: str | os.PathLike[str], *suffixes: str) -> Iterator[Path]:
    """Yields a path at which to write one result, which then gets its name. Replaces nothing."""
    path = Path(name).expanduser().absolute()
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name of this result must end in {suffixes[0]}")

    def check() -> None:
        if path.exists():
            raise InputError(f"{path}: exists already. Move it, or choose another name with `out`")

    check()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        folder = tempfile.TemporaryDirectory(prefix=f"{OWN}-", dir=path.parent)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None
    with folder:
        yield (draft := Path(folder.name, path.name))
        check()
        draft.rename(path)


def is_result(path: Path) -> bool:
    """Whether a run wrote this file."""
    return any(
        path.relative_to(folder).as_posix() in _read_list(folder / OWN / RESULTS / LIST)
        for folder in path.parents
    )


class SharedFolder:
    def __init__(self, path: Path, purpose: str) -> None:
        self.path = path
        own = path / OWN / purpose
        self._lock, self._list = own / "lock", own / LIST
        self._new, self._old, self._journal = own / "new", own / "old", own / "journal.json"
        self.checkpoints, self.kept = own / "checkpoints", own / "kept"
        self.shipped = own / "shipped"
        self.set_aside: list[Path] = []
        """Files of an earlier run that the user had changed, under their new names."""

    @contextmanager
    def replacing(self, names: Collection[str], inputs: Collection[Path] = ()) -> Iterator[Path]:
        """Yields a folder in which to write `names`. They then replace the last run's files."""
        lock = FileLock(self._lock, timeout=0)
        try:
            self._lock.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(f"{self.path}: another run is writing to this folder") from None
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written to ({error.strerror})") from None
        try:
            self._recover()
            self.check(names, inputs)
            for name in names:
                (self._new / name).parent.mkdir(parents=True, exist_ok=True)
            yield self._new
            self.check(names, inputs)
            self._swap(names)
        finally:
            try:
                self._recover()
            finally:
                lock.release()

    def _written(self) -> dict[str, str]:
        """The last run's files that are still there, with the hashes that they had."""
        listed = _read_list(self._list)
        return {name: digest for name, digest in listed.items() if (self.path / name).is_file()}

    def check(self, names: Collection[str], inputs: Collection[Path]) -> None:
        """Raises if a file is in the way. Changes nothing."""
        if self._journal.exists():  # the next run first undoes an interrupted swap
            return
        own = {(self.path / name).resolve() for name in self._written()}
        paths = [self.path / name for name in names]
        folders = {folder for path in paths for folder in path.parents}
        if foreign := [p for p in paths if p.exists() and p.resolve() not in own] + [
            folder for folder in folders if folder.is_file()
        ]:
            raise InputError(
                f"{self.path}: gengdi did not write, and will not replace, "
                f"{listing(path.relative_to(self.path) for path in foreign)}. "
                "Move these, or choose another folder"
            )
        if used := [path.name for path in inputs if path.resolve() in own]:
            raise InputError(
                f"{self.path}: the input {listing(used)} is a result of the last run, which this "
                "one would replace. Copy it elsewhere, or choose another folder"
            )
        for path in own:
            try:
                path.open("r+b").close()
            except PermissionError:
                raise InputError(f"{path}: is read-only or open in another program") from None

    def _swap(self, names: Collection[str]) -> None:
        written = self._written()
        found = map_jobs(file_hash, [self._new / name for name in names])
        hashes = dict(zip(names, found, strict=True))
        for name, digest in list(written.items()):
            path = self.path / name
            edited = file_hash(path) != digest
            if edited:
                self.set_aside.append(_set_aside(path, f"{path.stem}.edited-", path.suffix))
                del written[name]
            # QGIS and ArcGIS would show the old raster's statistics and overviews for the new one.
            for ending in GIS_CACHES if edited or hashes.get(name) != digest else ():
                if (cache := path.with_name(path.name + ending)).exists():
                    _set_aside(cache, f"{cache.name}.stale-", "")
        draft = self._journal.with_suffix(".draft")
        draft.write_text(json.dumps(hashes, indent=1), "utf-8")
        draft.replace(self._journal)
        # All old files leave before a new one arrives, so that two runs' files never mix.
        for name in reversed(written):
            _move(self.path / name, self._old / name)
        for name in names:
            _move(self._new / name, self.path / name)
        self._journal.replace(self._list)
        self._remove_empty_folders(written)

    def _recover(self) -> None:
        """Undoes a swap that did not end, and clears away work in progress."""
        if self._journal.exists():
            arriving = _read_list(self._journal)
            for name, digest in arriving.items():
                path = self.path / name
                if not (self._new / name).exists() and path.exists() and file_hash(path) == digest:
                    _move(path, self._new / name)
            for path in [path for path in self._old.rglob("*") if path.is_file()]:
                home = self.path / path.relative_to(self._old)
                if not home.exists():
                    _move(path, home)
            self._journal.unlink()
            self._remove_empty_folders(arriving)
        for folder in (self._new, self._old):
            shutil.rmtree(folder, ignore_errors=True)

    def _remove_empty_folders(self, names: Collection[str]) -> None:
        for name in names:
            for folder in Path(name).parents[:-1]:
                with suppress(OSError):
                    (self.path / folder).rmdir()


def _set_aside(path: Path, before: str, after: str) -> Path:
    spares = (path.with_name(f"{before}{number}{after}") for number in count(1))
    return path.rename(next(spare for spare in spares if not spare.exists()))


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
