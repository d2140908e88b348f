"""A proposal as the text of a project file, with its notes and questions at their keys."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import tomlkit

from gengdi.core import Message, Text, translate
from gengdi.workflow.keys import Key, value_at
from gengdi.workflow.scan.proposal import Proposal, Question
from gengdi.workflow.scan.roles import ROLES, adding, held_back

SECTIONS = ("land", "change", "reserve", "balance", "soil", "crops")
TABLES = (("land", "maps"), ("land", "classes"))
LISTS = {role.key for role in ROLES.values() if role.is_list}
AREA_UNITS = {"en": "ha", "zh": "亩"}
WIDTHS = {"en": 98, "zh": 60}


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_assignment(*pair) for pair in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return str(tomlkit.item(value).as_string())


def _assignment(name: object, value: Any) -> str:
    return f"{tomlkit.key(str(name)).as_string()} = {_value(value)}"


def _disabled(lines: list[str]) -> list[str]:
    rows = (row for line in lines for row in line.split("\n"))
    return [row if row.startswith("#") or not row else f"# {row}" for row in rows]


class _Writer:
    def __init__(self, proposal: Proposal, language: str) -> None:
        self.proposal, self.language = proposal, language
        self.keys = proposal.keys | {"language": language, "area_unit": AREA_UNITS[language]}
        self.remarked = [key for key, _ in proposal.notes]
        self.remarked += [question.key for question in proposal.open_questions]

    def comment(self, text: Text) -> list[str]:
        """A file's name may hold characters that would end a comment."""
        plain = re.sub(r"[\x00-\x1f\x7f]", " ", translate(text, self.language))
        width = WIDTHS[self.language]
        lines = textwrap.wrap(plain, width, break_long_words=False, break_on_hyphens=False)
        return [f"# {line}" for line in lines]

    def _choices(self, question: Question) -> Iterator[str]:
        """Each answer as the lines that give it."""
        if question.classes:
            yield "# cropland = []"
        for position, answer in enumerate(question.answers):
            lines = [
                _assignment(k[-1], v) for k, v in answer.changes.items() if v and k not in TABLES
            ]
            for name, entry in answer.uses[:1] if position != question.chosen else ():
                role = ROLES[name]
                changes = adding({}, role, {"year": "YYYY"} | entry if name == "map" else entry)
                lines += [
                    f"{_value(value[0])},"
                    if key == question.key and role.is_list
                    else _assignment(key[-1], value)
                    for key, value in changes.items()
                    if role.key == question.key
                ]
            label = " ".join(line[2:] for line in self.comment(answer.label))
            yield from (f"{line}    # {label}" for line in _disabled(lines))

    def remarks(self, key: Key) -> list[str]:
        lines = [
            line for at, text in self.proposal.notes if at == key for line in self.comment(text)
        ]
        for question in (q for q in self.proposal.open_questions if q.key == key):
            lines += self.comment(Message("workflow.scan.question", text=question.text))
            lines += self._choices(question)
        return lines

    def entry(self, key: Key) -> list[str]:
        value, remarks = value_at(self.keys, key), self.remarks(key)
        if key in LISTS:
            rows = [*(f"{_value(entry)}," for entry in value or ()), *remarks]
            return [f"{key[-1]} = [", *(f"    {row}" for row in rows), "]"] if rows else []
        return remarks + ([] if value is None else [_assignment(key[-1], value)])

    def section(self, name: str) -> list[str]:
        keys: list[Key] = [(name, part) for part in self.keys.get(name, ())]
        keys = list(dict.fromkeys([*keys, *(k for k in self.remarked if k[:1] == (name,))]))
        lines = [line for key in keys if key not in TABLES for line in self.entry(key)]
        for key in (key for key in TABLES if key in keys):
            rows = value_at(self.keys, key) or {}
            lines += ["", f"[{'.'.join(key)}]"]
            lines += [
                _assignment(part, rows[part]) for part in sorted(rows, key=lambda p: (len(p), p))
            ]
            lines += self.remarks(key)
        return lines

    def lines(self, waiting: Mapping[str, Message]) -> Iterator[str]:
        yield from self.comment(Message("workflow.scan.header"))
        yield from self.remarks(())
        for name in ("name", "language", "area_unit", "zones"):
            yield from self.entry((name,))
        for name in SECTIONS:
            body = self.section(name)
            is_implied = name == "reserve" and "land" in self.keys
            if not body and not is_implied:
                continue
            yield ""
            yield from self.comment(Message(f"workflow.scan.about_{name}"))
            if name in waiting:
                yield from self.comment(Message("workflow.scan.held_back", reason=waiting[name]))
            lines = [f"[{name}]", *body]
            yield from _disabled(lines) if name in waiting else lines
        if unused := self.proposal.unused:
            yield from ["", *self.comment(Message("workflow.scan.left_out"))]
        for place, reason in unused.items():
            yield from self.comment(Message("core.at", where=place, problem=reason))


def commented_project(proposal: Proposal, language: str, cropland_follows: bool = False) -> str:
    """Sections that cannot run yet are comments. The app asks for the cropland next."""
    waiting = held_back(proposal.keys)
    if cropland_follows and "land" not in waiting:
        waiting = {name: why for name, why in waiting.items() if name not in ("reserve", "balance")}
    return "".join(f"{line}\n" for line in _Writer(proposal, language).lines(waiting))
