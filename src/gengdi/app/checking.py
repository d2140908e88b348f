"""`gengdi check` as a job, with each problem under the key that it is about."""

import glob
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from gengdi.core import InputError, Message, Text
from gengdi.core.errors import located
from gengdi.core.messages import LANGUAGES, Translated
from gengdi.core.shapes import File, Group, Words, settings_of, spelled_out, values_in
from gengdi.core.validation import validate
from gengdi.land.settings import GeneralSettings
from gengdi.workflow.keys import Key
from gengdi.workflow.project import Project
from gengdi.workflow.project_file import ProjectFile

if TYPE_CHECKING:
    from gengdi.report.blocks import Block

MAX_STAMPED_FILES = 2000
Stamps = dict[str, tuple[int, int]]


@dataclass(frozen=True)
class Finding:
    key: str
    """Such as `land.maps.2010`. Empty if the problem is about no one key."""
    problem: Message
    """The problem's text, without the key as a prefix."""

    @property
    def spelled(self) -> Message:
        """The problem, after a key that is unknown and so has no title."""
        is_unknown = self.problem.key == "core.unknown_key"
        return located(self.key.rpartition(".")[2] if is_unknown else "", [self.problem])[0]


@dataclass(frozen=True)
class Findings:
    problems: list[Finding]
    overview: list["Block"]
    """What `gengdi check` prints of a project that has no problem."""
    names: dict[str, dict[str, str]] = field(default_factory=dict)
    """The names of a valid project's classes and zones, under `class` and `zone`."""
    stamps: Stamps | None = None
    """The `input_stamps` from before the check."""


def dotted(key: Key) -> str:
    return ".".join(map(str, key))


def is_under(key: str, above: str) -> bool:
    return not above or f"{key}.".startswith(f"{above}.")


def _named_files(keys: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each path or pattern, after the key that holds it."""
    return [
        (dotted(key).removesuffix(".path"), str(path).strip().strip('"').replace("\\", "/"))
        for key, shape, value in values_in(Group(Project), keys)
        if isinstance(shape, File)
        for path in spelled_out(shape, value)
    ]


def input_stamps(keys: Mapping[str, Any], folder: Path) -> Stamps:
    """The size and time of the files that a project names, and of those that go with them."""
    stamps: Stamps = {}
    for _, written in _named_files(keys):
        with suppress(OSError, ValueError, RuntimeError):
            path = Path(written.replace("[", "[[]")).expanduser()
            for pattern in (f"{path.with_suffix('')}.*", str(path), f"{path}/*"):
                found = glob.iglob(pattern, root_dir=folder)  # noqa: PTH207
                for name, _ in zip(found, range(MAX_STAMPED_FILES), strict=False):
                    # A GIS writes these as it only looks at a layer.
                    is_passing = name.endswith((".toml", ".lock", ".aux.xml", "-wal", "-shm"))
                    if not is_passing and (file := folder / name).is_file():
                        stamps[name] = (status := file.stat()).st_size, status.st_mtime_ns
    return stamps


class _Locator:
    """Problems name their place in words: by a key, by a file, by a scenario, or not at all."""

    def __init__(self, keys: Mapping[str, Any]) -> None:
        self._files = [(key, PurePosixPath(path).name) for key, path in _named_files(keys)]
        self._groups = {
            dotted(key): shape.settings
            for key, shape, _ in values_in(Group(Project), keys)
            if isinstance(shape, Group)
        }
        self._names = {
            dotted(key): value
            for key, shape, value in values_in(Group(Project), keys)
            if shape in (Words("column"), Words("layer"))
        }
        self._scenarios = {
            Message("change.scenario", name=key.removeprefix("change.scenarios.")).en: key
            for key, settings in self._groups.items()
            if is_under(key, "change.scenarios") and settings.__name__ == "ScenarioSettings"
        }

    def _key(self, word: str, near: str) -> str | None:
        """The key that a word spells, from the place so far or else from the top."""
        for group in (near, ""):
            if group in self._groups and word.split(".")[0] in settings_of(self._groups[group]):
                key = f"{group}.{word}".lstrip(".")
                section, _, name = word.partition(".")
                inner = self._groups.get(f"{group}.{section}".lstrip("."))
                if not name or (inner and name.split(".")[0] in settings_of(inner)):
                    return key
        return None

    def _holder(self, is_meant: Callable[[str], bool], near: str) -> str | None:
        """A scenario's layers are reported under the keys of its section."""
        holders = [key for key, name in self._files if is_meant(name)]
        for above in (near, near.partition(".")[0]):
            if keys := [key for key in holders if is_under(key, above)]:
                return max(keys, key=lambda key: near.rpartition(".")[2] in key.split("."))
        return None

    def _step(self, where: Text, key: str) -> tuple[str, Text]:
        """The key with what this place adds to it, and what is left to tell of the place."""
        text = str(where)
        names: Text = where
        if text in self._scenarios or text in self._groups:
            return self._scenarios.get(text, text), ""
        if (match := re.fullmatch(r"(.+) \(([\w.]+)\)", text)) and self._key(match[2], ""):
            names, key = match[1], match[2]
        elif (match := re.fullmatch(r"(.+?) \((.+)\)", text)) and match[1] in self._groups:
            key, names = match[1], match[2]
        elif found := self._key(text, key):
            return found, ""
        first = str(names).split(", ")[0].lower()

        def is_meant(name: str) -> bool:
            return name.lower() == str(names).lower() or fnmatchcase(
                first, name.lower().replace("[", "[[]")
            )

        return self._holder(is_meant, key) or key, names

    def _by_wording(self, text: str, key: str) -> str:
        """A problem often names its key or its file in its own words, or says which key to set."""
        if not key and (start := re.match(r"(\w+\.\w.*?): ", text)):
            key = self._key(start[1], "") or ""
        holder = self._holder(lambda name: "." in name and name in text, key)
        if holder and is_under(holder, key):
            key = holder
        for inner, name in self._names.items():
            if key and is_under(inner, key) and f"'{name}'" in text:
                return inner
        words = re.findall(r"`([\w.]+)[^`]*`|(\w+) = |\b([a-z]+\.[a-z_]+)", text)
        named = (self._key("".join(word), key) for word in words if key in self._groups)
        return next((found for found in named if found and is_under(found, key)), key)

    def finding(self, message: Message, file_name: str) -> Finding:
        places, key = [], ""
        while message.key == "core.at":
            places.append(message.values["where"])
            message = message.values["problem"]
        if places[:1] == [file_name] and (places := places[1:]):
            # Validation gives the key in full, also one that no class knows.
            key = places.pop(0) if isinstance(places[0], str) else ""
        text, kept = message.en, []
        for where in places:
            key, rest = self._step(where, key)
            if rest and str(rest) not in text:
                kept.append(rest)
        if message.key != "core.unknown_key":
            key = self._by_wording(text, key)
        if key and all(message.text(language).startswith(key) for language in LANGUAGES):
            texts = {name: message.text(name).removeprefix(key) for name in LANGUAGES}
            if texts["en"].startswith(":"):
                message = Translated({name: rest.lstrip(":： ") for name, rest in texts.items()})
        for where in reversed(kept):
            [message] = located(where, [message])
        return Finding(key, message)


def findings_of(messages: Iterable[Message], keys: Mapping[str, Any], path: Path) -> list[Finding]:
    locator = _Locator(keys)
    return list(dict.fromkeys(locator.finding(message, path.name) for message in messages))


def settings_findings(file: ProjectFile) -> list[Finding]:
    """What is wrong in the keys themselves. No input is opened, so this takes no job."""
    try:
        validate(Project, file.keys, file.path, top_keys=GeneralSettings.model_fields)
    except InputError as error:
        return findings_of(error.messages, file.keys, file.path)
    return []


def check_project(path: Path, results: Path, language: str) -> Findings:
    from gengdi.workflow.overview import describe_inputs
    from gengdi.workflow.runner import check

    keys = ProjectFile(path).keys
    stamps = input_stamps(keys, path.parent)
    try:
        inputs = check(path, results, language=language)
    except InputError as error:
        return Findings(findings_of(error.messages, keys, path), [], stamps=stamps)
    names = {}
    if inputs.land and inputs.zones:
        legend = inputs.land.legend
        names["class"] = dict(zip(legend.labels, legend.names, strict=True))
        names["zone"] = {name: name for name in inputs.zones.names}
    return Findings([], list(describe_inputs(inputs)), names, stamps)
