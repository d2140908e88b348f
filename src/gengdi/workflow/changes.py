"""What has changed in a project since its results were made."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from gengdi.core import InputError
from gengdi.core.settings import Settings
from gengdi.core.text import to_json
from gengdi.runtime.files import SUMMARY_FILE, file_hash
from gengdi.workflow.project import Project, load_project
from gengdi.workflow.steps import STEPS

ABSOLUTE = re.compile(r"[\\/]|[A-Za-z]:[\\/]")
Parts = tuple[str, ...]
FORMER_DEFAULTS = {"change": ("demand", "markov"), "crops": ("offset", 0)}
"""Those of the release whose summary has no `area_unit`."""


class ChangesSinceRun(NamedTuple):
    keys: tuple[str, ...] = ()
    """Such as `seed` or `change.years`, or a section that came or went."""
    files: tuple[str, ...] = ()
    """The names of the inputs that are different, or gone."""
    is_invalid: bool = False
    """Whether the project has a fault by now, which it cannot have had then."""

    def __bool__(self) -> bool:
        return any(self)


def dump(settings: Settings) -> dict[str, Any]:
    """The settings as `summary.json` holds them."""
    return settings.model_dump(mode="json", by_alias=True, exclude_none=True)


def _parts(path: str) -> Parts:
    """The results may have been made on another system."""
    return tuple(re.split(r"[\\/]", path))


def _differences(old: Any, new: Any, key: Parts, moves: dict[Parts, Path]) -> Iterator[Parts]:
    """A file of the same name in another folder is no difference, and is added to `moves`."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _differences(old.get(name), new.get(name), (*key, name), moves)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for pair in zip(old, new, strict=True):
            yield from _differences(*pair, key, moves)
    elif all(isinstance(value, str) and ABSOLUTE.match(value) for value in (old, new)):
        before, now = _parts(old), Path(new)
        if before[-1] != now.name:
            yield key
            return
        moves[before] = now
        moves[(*before[:-1], now.stem)] = now.with_suffix("")
    elif old != new:
        yield key


def _place_now(path: str, moves: Mapping[Parts, Path]) -> Path | None:
    """A shapefile's parts, and the files of a folder, go with the input that names them."""
    parts = _parts(path)
    for length in range(len(parts), 0, -1):
        if moved := moves.get(parts[:length]):
            return moved.joinpath(*parts[length:])
    moved = moves.get((*parts[:-1], Path(parts[-1]).stem))
    return moved.with_name(parts[-1]) if moved else None


@lru_cache(4096)
def _remembered_hash(path: Path, stamp: tuple[int, ...]) -> str:
    return file_hash(path)


def _hash(path: Path) -> str | None:
    try:
        stat = path.stat()
        return _remembered_hash(path, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    except OSError:
        return None


def _known(new: Any, given: Any, old: Any) -> Any:
    """A setting that came with a later version of gengdi is no change while it is not set."""
    if all(isinstance(value, dict) for value in (new, given, old)):
        names = (name for name in new if name in given or name in old)
        return {name: _known(new[name], given.get(name, {}), old.get(name)) for name in names}
    if all(isinstance(value, list) and len(value) == len(new) for value in (new, given, old)):
        return list(map(_known, new, given, old))
    return new


def _settings(project: Project, summary: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings that the run used, and the project's current settings."""
    general = ["name", "area_unit", "seed", *({"language"} & project.model_fields_set)]
    old = {key: summary[key] for key in general if key in summary}
    new = {key: getattr(project, key) for key in old}
    old |= {step.name: summary[step.name]["settings"] for step in STEPS if step.name in summary}
    land, zones = summary.get("land", {}), project.zones and dump(project.zones)
    old["land"] = land.get("settings")
    sections = {step.name: settings for step, settings in project.steps()} | {"land": project.land}
    for name, settings in sections.items():
        if settings:
            given = settings.model_dump(mode="json", by_alias=True, exclude_unset=True)
            key, default = FORMER_DEFAULTS.get(name, ("", None))
            if "area_unit" not in summary and key not in given and old.get(name):
                old[name] = {k: v for k, v in old[name].items() if (k, v) != (key, default)}
            new[name] = _known(dump(settings), given, old.get(name))
    # The zones stand with any land maps. An older summary without maps does not have them.
    old["zones"], new["zones"] = (land or summary).get("zones", zones), zones
    return old, json.loads(to_json(new))


def changes_since_run(path: Path, results: Path) -> ChangesSinceRun:
    """Empty without results. Inputs are compared by their contents, so a project may be moved."""
    moves: dict[Parts, Path] = {}
    try:
        summary = json.loads((results / SUMMARY_FILE).read_bytes())
        is_newer = path.stat().st_mtime > (results / SUMMARY_FILE).stat().st_mtime
        old, new = _settings(load_project(path), summary)
        hashes = dict(summary["inputs"])
    except InputError:
        return ChangesSinceRun(is_invalid=True)
    except (OSError, ValueError, TypeError, LookupError, AttributeError):
        return ChangesSinceRun()
    # A section that runs nothing by itself is not in the summary, so only the date can tell.
    silent = {step.name for step in STEPS if not (step.runs_alone or step.name in old or is_newer)}
    differences = (key for key in _differences(old, new, (), moves) if key[0] not in silent)
    keys = tuple(dict.fromkeys(".".join(key[:3]) for key in differences))
    places = ((_place_now(name, moves), digest) for name, digest in hashes.items())
    files = (place.name for place, digest in places if place and _hash(place) != digest)
    return ChangesSinceRun(keys, tuple(dict.fromkeys(files)))
