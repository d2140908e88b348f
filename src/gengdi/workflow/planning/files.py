"""The files of drawings and typed tables. No other file is ever replaced."""

import re
import shutil
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from gengdi.core import InputError, Message, Quoted, translate
from gengdi.core.text import fold
from gengdi.report.names import scenario_name
from gengdi.runtime.disk import draft_folder, move
from gengdi.workflow.keys import Changes, texts_in, with_texts
from gengdi.workflow.planning.scenarios import SCENARIOS, ScenarioKeys
from gengdi.workflow.project import stated_language
from gengdi.workflow.project_file import ProjectFile

FOLDER = "gengdi_scenarios"
"""Beside the project file. In the project's folder, a pattern could take a drawing for a driver."""
MAX_NAME_LENGTH = 40
KINDS = {"demand": "demand", "restricted": "protected", "planned": "roads"}


def _path(text: str) -> PurePosixPath:
    return PurePosixPath(text.replace("\\", "/"))


def is_made_here(path: Any) -> bool:
    return isinstance(path, str) and _path(path).parent.parts == (FOLDER,)


def _uses(file: ProjectFile, path: str) -> int:
    name = fold(_path(path).name)
    return sum(fold(_path(text).name) == name for _, text in texts_in(file.keys))


def _new_path(scenario: ScenarioKeys, key: str, suffix: str) -> str:
    """The report names the file, so its name is in the project's language."""
    language = stated_language(scenario.file.path) or "en"
    kind = Message(f"workflow.planning.file_{KINDS.get(key, 'zone')}").text(language)
    # pyogrio takes some marks in a path for parts of a URL.
    name = re.sub(r"\W", "_", translate(scenario_name(scenario.name), language))
    stem, file = f"{FOLDER}/{name[:MAX_NAME_LENGTH]}_{kind}", scenario.file
    paths = (f"{stem}{f'_{number}' if number > 1 else ''}{suffix}" for number in count(1))
    return next(p for p in paths if not (file.path.parent / p).exists() and not _uses(file, p))


def may_replace(scenario: ScenarioKeys, key: str, path: Any) -> bool:
    """Whether a file was made here, and serves nothing but this key of this scenario."""
    return is_made_here(path) and not scenario.inherits(key) and _uses(scenario.file, path) == 1


def path_to_write(scenario: ScenarioKeys, key: str, path: Any, suffix: str) -> str:
    """Where to put the edited version of what is at `path`, as the project file names it."""
    if may_replace(scenario, key, path) and _path(path).suffix == suffix:
        return str(_path(path))
    return _new_path(scenario, key, suffix)


def write_whole(path: Path, write: Callable[[Path], object]) -> None:
    """A failure leaves the file as it was."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft_folder(path.parent) as folder:
            write(draft := folder / path.name)
            move(draft, path)
    except OSError as error:
        cause = Quoted(error.strerror)
        raise InputError("workflow.planning.cannot_write", path=path, cause=cause) from None


def copy_scenario(source: ScenarioKeys, name: str) -> Changes:
    """Copies its drawings and tables. A copy of the baseline inherits all, so it has no keys."""
    copy, folder = ScenarioKeys(source.file, name), source.file.path.parent

    def copied(key: str, text: str) -> str:
        if not (is_made_here(text) and (old := folder / _path(text)).is_file()):
            return text
        path = _new_path(copy, key, old.suffix)
        write_whole(folder / path, partial(shutil.copyfile, old))
        return path

    keys = {} if source.is_baseline else source.file.get(source.key)
    return {(*SCENARIOS, name): {k: with_texts(v, partial(copied, k)) for k, v in keys.items()}}
