"""The names in this machine's folders, and paths as a project file holds them."""

import os
import re
import string
import sys
from pathlib import Path
from typing import NamedTuple

from gengdi.core import InputError
from gengdi.core.messages import Quoted

MAX_STEPS_UP = 2
COMPANION = re.compile(
    r"^[.~$]|\.(shx|prj|cpg|sbn|sbx|qix|tfw|ovr|lock|gpkg-(wal|shm)|(aux|shp|tif)\.xml|vat\.dbf)$",
    re.IGNORECASE,
)


class Entry(NamedTuple):
    name: str
    is_folder: bool


def is_folder(path: Path) -> bool:
    """A File Geodatabase and an ArcInfo grid are folders on disk, but one layer to their user."""
    is_layer = path.suffix.lower() == ".gdb" or os.path.isfile(path / "hdr.adf")  # noqa: PTH113
    return not is_layer and os.path.isdir(path)  # noqa: PTH112


def entries(folder: Path) -> list[Entry]:
    """Folders first. Hidden files are left out, and so are those that only accompany a layer."""
    try:
        names = [path.name for path in folder.iterdir()]
    except (OSError, ValueError) as error:
        cause = Quoted(getattr(error, "strerror", error))
        raise InputError("app.settings.unreadable_folder", path=folder, cause=cause) from None
    tables = {name.lower()[:-4] + ".dbf" for name in names if name.lower().endswith(".shp")}
    shown = [
        Entry(name, is_folder(folder / name))
        for name in names
        # A name in no valid encoding could not be written to the project file.
        if not (
            COMPANION.search(name) or name.lower() in tables or re.search("[\ud800-\udfff]", name)
        )
    ]
    return sorted(shown, key=lambda entry: (not entry.is_folder, entry.name.casefold()))


def drives() -> list[Path]:
    if sys.platform != "win32":
        return [Path("/")]
    roots = (f"{letter}:/" for letter in string.ascii_uppercase)
    return [Path(root) for root in roots if os.path.isdir(root)]  # noqa: PTH112


def plain_path(text: str) -> str:
    """Without the quotes, or the invisible mark, that Explorer adds to a path that it copies."""
    return text.strip().strip('"\u202a\u202c').replace("\\", "/")


def located(text: str, folder: Path) -> Path:
    return Path(os.path.normpath(folder / os.path.expanduser(plain_path(text))))  # noqa: PTH111


def nearest_folder(path: Path) -> Path:
    return next(filter(is_folder, (path, *path.parents)), Path.home())


def as_written(path: Path, project: Path) -> str:
    """Relative if the file lies in or near the project's folder, so that both can move together."""
    if path.is_relative_to(project):
        return path.relative_to(project).as_posix()
    for steps, parent in enumerate(project.resolve().parents[:-1][:MAX_STEPS_UP], 1):
        if path.is_relative_to(parent):
            return Path(*[".."] * steps, path.relative_to(parent)).as_posix()
    return path.as_posix()


def typed_path(project: Path, text: str) -> str:
    """A full path, as pasted from Explorer, is written like one that was picked."""
    path = plain_path(text)
    return as_written(located(path, project), project) if Path(path).is_absolute() else path
