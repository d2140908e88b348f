"""A folder that gengdi shares with the user: its files appear whole or not at all.

New files are written aside and then swapped in. A list of what gengdi wrote, with hashes, tells
its own files from the user's, and a journal lets an interrupted swap be undone.
"""

import json
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.runtime.disk import move, require_writable, with_retries
from gengdi.runtime.files import LIST, STATE_FOLDER, file_hash, read_list
from gengdi.runtime.tiles import map_jobs

GIS_CACHES = (".aux.xml", ".ovr", ".vat.dbf")


class SharedFolder:
    def __init__(self, path: Path, purpose: str) -> None:
        self.path = path
        own = path / STATE_FOLDER / purpose
        self._lock, self._list = own / "lock", own / LIST
        self._new, self._old, self._journal = own / "new", own / "old", own / "journal.json"
        self.checkpoints, self.cache = own / "checkpoints", own / "kept"
        self.shipped, self._renames = own / "shipped", own / "renames.json"
        self.set_aside: list[Path] = []
        """Files of an earlier run that the user had changed, under their new names."""

    @contextmanager
    def replacing(self, names: Collection[str], inputs: Collection[Path] = ()) -> Iterator[Path]:
        """Yields a folder in which to write `names`. They then replace the last run's files."""
        # On Windows, a lock file that may not be written would pass for one that is held.
        self._require_writable(names)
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
        listed = read_list(self._list)
        return {name: digest for name, digest in listed.items() if (self.path / name).is_file()}

    def _require_writable(self, names: Collection[str]) -> None:
        require_writable(self.path)
        for folder in {self._lock.parent, *((self.path / name).parent for name in names)}:
            if folder.is_dir():
                require_writable(folder)

    def check(self, names: Collection[str], inputs: Collection[Path]) -> None:
        """Raises if a file is in the way, or a folder denies writing. Changes nothing."""
        self._require_writable(names)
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
        for path in sorted(own):
            try:
                with_retries(partial(_try_replacing, path))
            except PermissionError:
                raise InputError(
                    f"{path}: is read-only or open in another program. Close the results there, "
                    "or choose another folder"
                ) from None

    def _swap(self, names: Collection[str]) -> None:
        written = self._written()
        found = map_jobs(file_hash, [self._new / name for name in names])
        hashes = dict(zip(names, found, strict=True))
        edited = [name for name, digest in written.items() if file_hash(self.path / name) != digest]
        renames = {
            name: self._spare_name(f"{name.removesuffix(suffix)}.edited-", suffix)
            for name in edited
            for suffix in [Path(name).suffix]
        }
        # QGIS and ArcGIS would show the old raster's statistics and overviews for the new one.
        renames |= {
            name + ending: self._spare_name(f"{name}{ending}.stale-", "")
            for name, digest in written.items()
            for ending in GIS_CACHES
            if (name in edited or hashes.get(name) != digest)
            and (self.path / (name + ending)).exists()
        }
        self._renames.write_text(json.dumps(renames), "utf-8")
        draft = self._journal.with_suffix(".draft")
        draft.write_text(json.dumps(hashes, indent=1), "utf-8")
        move(draft, self._journal)
        for name, spare in renames.items():
            move(self.path / name, self.path / spare)
        # All old files leave before a new one arrives, so that two runs' files never mix.
        for name in reversed(written):
            if name not in edited:
                move(self.path / name, self._old / name)
        for name in names:
            move(self._new / name, self.path / name)
        move(self._journal, self._list)
        self.set_aside += [self.path / renames[name] for name in edited]
        self._remove_empty_folders(written)

    def _spare_name(self, before: str, after: str) -> str:
        spares = (f"{before}{number}{after}" for number in count(1))
        return next(spare for spare in spares if not (self.path / spare).exists())

    def _recover(self) -> None:
        """Undoes a swap that did not end, and clears away work in progress."""
        if self._journal.exists():
            try:
                self._undo_swap()
            except PermissionError as error:
                raise InputError(
                    f"{self.path}: a file is open in another program ({error}). Close it. The next "
                    f"run then puts back the earlier results, of which some lie in {self._old}"
                ) from None
        for folder in (self._new, self._old):
            shutil.rmtree(folder, ignore_errors=True)

    def _undo_swap(self) -> None:
        arriving = read_list(self._journal)
        for name, digest in arriving.items():
            path = self.path / name
            if not (self._new / name).exists() and path.exists() and file_hash(path) == digest:
                move(path, self._new / name)
        away = {name: self.path / spare for name, spare in read_list(self._renames).items()}
        away |= {path.relative_to(self._old).as_posix(): path for path in self._old.rglob("*")}
        for name, path in away.items():
            if path.is_file() and not (self.path / name).exists():
                move(path, self.path / name)
        with_retries(self._journal.unlink)
        self._remove_empty_folders(arriving)

    def _remove_empty_folders(self, names: Collection[str]) -> None:
        for name in names:
            for folder in Path(name).parents[:-1]:
                with suppress(OSError):
                    (self.path / folder).rmdir()


def _try_replacing(path: Path) -> None:
    """Excel denies writing to a file that it has open. QGIS allows that, and denies renaming."""
    path.open("r+b").close()
    path.replace(path)
