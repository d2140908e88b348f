"""Editing a project file, with its comments and its layout kept."""

import os
import re
import shutil
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import tomlkit
from tomlkit.items import InlineTable, Table

from gengdi.core import InputError
from gengdi.core.messages import Quoted
from gengdi.runtime.disk import draft_folder, move
from gengdi.workflow.keys import Changes, Key, value_at
from gengdi.workflow.project import parse_project, project_text

HEADER = r"\[[^\[\]\n]+\]"
INTRODUCTION = re.compile(rf"(?<=\n\n)((?:#.*\n)+)(?=({HEADER}))")


@dataclass(frozen=True)
class Renamed:
    """As a change's value: the table keeps its place and its comments, under this name."""

    name: str


def _is_section(key: Key) -> bool:
    """Whether a new table there gets a header. Any other table stands in its line."""
    return (len(key) == 1 and key != ("zones",)) or (len(key) <= 3 and key[1:2] == ("scenarios",))


def _inline(value: Any) -> Any:
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({str(name): _inline(part) for name, part in value.items() if part is not None})
        return table
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array.multiline(len(array.as_string()) > 100)
    return value


def _assign(parent: Any, key: Key, value: Any) -> None:
    """A table with a header is changed key by key, so that the comments within it stay."""
    name = key[-1]
    is_present = name in (range(len(parent)) if isinstance(parent, list) else parent)
    if value is None:
        if is_present:
            del parent[name]
        return
    is_table = isinstance(value, Mapping) and not isinstance(parent, InlineTable)
    if is_table and not is_present and _is_section(key):
        parent[name], is_present = tomlkit.table(key[-1] == "scenarios"), True
    old = parent[name] if is_present else None
    if is_table and isinstance(old, Mapping) and not isinstance(old, InlineTable):
        value = {str(part): inner for part, inner in value.items()}
        for part in [*value, *(part for part in old if part not in value)]:
            _assign(parent[name], (*key, part), value.get(part))
    elif isinstance(parent, list) and not is_present:
        parent.append(
            _inline(value) if not isinstance(parent[0] if parent else None, Table) else value
        )
    elif old != value or isinstance(old, bool) != isinstance(value, bool):
        parent[name] = _inline(value)


def _edited(text: str, key: Key, value: Any) -> str:
    parent: Any = tomlkit.parse(text)
    document = parent
    for depth, name in enumerate(key[:-1], 1):
        kind = list if isinstance(key[depth], int) else dict
        if isinstance(name, str) and not isinstance(parent.get(name), kind):
            if value is None:
                return text
            _assign(parent, key[:depth], kind())
        parent = parent[name]
    _assign(parent, key, value)
    if tomlkit.parse(edited := tomlkit.dumps(document)).keys() - document.keys():
        # Beside dotted keys, as `scenarios.a.runs = 2`, tomlkit writes a header without its start.
        parent.pop(key[-1])
        parent[key[-1]] = _inline(value)
        edited = tomlkit.dumps(document)
    text = edited
    # A section that only its subsections' headers name would go with the last of them.
    is_removed = value is None and len(key) == 1
    if not is_removed and key[0] not in tomlkit.parse(text) and _is_section(key[:1]):
        return _edited(text, key[:1], {})
    return text


def _edited_around_introductions(text: str, key: Key, value: Any) -> str:
    """To tomlkit, the comment above a header ends the section before, and would go with that."""
    introductions = {header: comment for comment, header in INTRODUCTION.findall(text)}
    text = _edited(INTRODUCTION.sub("", text), key, value)
    text = re.sub(rf"(?m)^{HEADER}", lambda line: introductions.pop(line[0], "") + line[0], text)
    if len(key) > 1 and (header := f"[{key[0]}]") in introductions:
        # tomlkit drops the header of an empty section whose subsections stand elsewhere.
        text += f"\n{introductions[header]}{header}\n"
    return text


def _renamed(text: str, key: Key, name: str) -> str:
    """tomlkit cannot rename a key, so the text is changed, and parsed to prove that right."""
    table = wanted = tomllib.loads(text)
    for part in key[:-1]:
        table = table[cast(str, part)]
    table[name] = table.pop(old := str(key[-1]))
    spelled, new = rf"""(?P<mark>["']?){re.escape(old)}(?P=mark)""", tomlkit.key(name).as_string()
    for before in (rf"""{re.escape(str(key[-2]))}["']?\s*\.\s*""", r"(^|[{,])[ \t]*"):
        pattern = re.compile(rf"(?P<before>{before}){spelled}(?=\s*[].=])", re.M)
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(edited := pattern.sub(lambda m: m["before"] + new, text)) == wanted:
                return edited
    return _edited(_edited(text, (*key[:-1], name), table[name]), key, None)


class ProjectFile:
    """A `project.toml`, which need not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.reload()

    def _on_disk(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except OSError:
            return None

    def reload(self) -> None:
        self._data = self._on_disk()
        self.exists = self.path.exists()
        self.keys: dict[str, Any] = {}
        """As typed: nothing is validated, and paths are relative."""
        self.error: InputError | None = None
        """Why the file cannot be read. It is then not edited either."""
        self._text = ""
        try:
            if self.exists:
                self._text = project_text(self.path)
                self.keys = parse_project(self._text, self.path)
        except InputError as error:
            self.error = error

    @property
    def is_outdated(self) -> bool:
        return self._on_disk() != self._data

    def get(self, key: Key, default: Any = None) -> Any:
        return value_at(self.keys, key, default)

    def edit(self, changes: Changes) -> None:
        """Saves all the changes, or none. Tables on the way to a key are made."""
        if self.is_outdated:
            raise InputError("workflow.edited_outside", file=self.path.name)
        if self.error:
            raise self.error
        text = self._text
        for key, value in changes.items():
            if isinstance(value, Renamed):
                text = _renamed(text, key, value.name)
            else:
                text = _edited_around_introductions(text, key, value)
        self._save(text)

    def _save(self, text: str) -> None:
        parse_project(text, self.path)
        newline = "\r\n" if b"\r\n" in (self._data or b"") else "\n"
        try:
            target = self.path.resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            with draft_folder(target.parent) as folder:
                with (draft := folder / target.name).open(
                    "w", encoding="utf-8", newline=newline
                ) as file:
                    file.write(text)
                    file.flush()
                    os.fsync(file.fileno())
                if self.exists:
                    target.open("r+b").close()  # A read-only file is not to be replaced.
                    shutil.copymode(target, draft)
                move(draft, target)
        except OSError as error:
            cause = Quoted(error.strerror)
            raise InputError("workflow.cannot_write", path=self.path, cause=cause) from None
        self.reload()
