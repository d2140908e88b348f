"""Making and moving files in ways that also hold on Windows, and in folders that deny writing."""

import atexit
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gengdi.core.errors import InputError

RETRY_PAUSES_S = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
TEMPORARY_REMEDY = "Make room there, or name another folder in the environment variable TMPDIR"


def with_retries(action: Callable[[], object]) -> None:
    """Virus scanners and indexers hold a file for a moment, and Windows then denies access."""
    for pause in RETRY_PAUSES_S:
        with suppress(PermissionError):
            action()
            return
        time.sleep(pause)
    action()


def move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with_retries(lambda: source.replace(target))


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """A folder for unfinished files, which is removed afterwards.

    It is not made by `tempfile`. On Windows, a file that leaves such a folder keeps owner-only
    rights, and where `parent` denies writing, `tempfile` tries 2^31 names.
    """
    folder = parent / f".gengdi-{os.urandom(4).hex()}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def require_writable(folder: Path) -> None:
    """Raises unless files can be written in this folder, which need not exist yet.

    Only a trial tells, as `os.access` does not read Windows' access lists.
    """
    try:
        nearest = next((path for path in (folder, *folder.parents) if path.exists()), folder)
        with draft_folder(nearest) as draft:
            (draft / "trial").touch()
    except OSError as error:
        raise InputError(
            f"{folder}: cannot be written to ({error.strerror}). Choose another folder"
        ) from None


@contextmanager
def writing_temporary() -> Iterator[None]:
    """A failure inside names the system's temporary folder, as its files have no useful name."""
    folder = tempfile.gettempdir()
    try:
        yield
    except OSError as error:
        raise OSError(
            f"the temporary folder {folder} cannot be written to ({error.strerror or error}). "
            + TEMPORARY_REMEDY
        ) from None


def require_temporary_space(needed_bytes: int) -> None:
    folder = tempfile.gettempdir()
    if needed_bytes > (free := shutil.disk_usage(folder).free):
        raise OSError(
            f"the temporary folder {folder} has {free / 1e6:,.1f} MB free, and the run needs "
            f"{needed_bytes / 1e6:,.1f} MB more. {TEMPORARY_REMEDY}"
        )


def _takes_files(folder: Path) -> bool:
    trial = folder / os.urandom(4).hex()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        trial.touch()
    except OSError:
        return False
    with suppress(OSError):
        trial.unlink()
    return True


def choose_kernel_cache() -> None:
    """Tells numba where to keep compiled kernels, if it cannot keep them beside their source.

    numba's own search uses `tempfile`, so on Windows it hangs at a folder that denies writing.
    """
    given = os.environ.get("NUMBA_CACHE_DIR")
    if _takes_files(Path(given) if given else Path(__file__).parents[1] / "__pycache__"):
        return
    base = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    folder = Path(base or os.path.expanduser("~/.cache"), "numba")  # noqa: PTH111
    if not (folder.is_absolute() and _takes_files(folder)):
        # The cache holds code, so it gets a private folder and not one with a fixed name.
        folder = Path(tempfile.mkdtemp(prefix="gengdi-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ["NUMBA_CACHE_DIR"] = str(folder)
    if numba := sys.modules.get("numba"):
        numba.config.reload_config()
