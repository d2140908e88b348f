"""`gengdi check` as a job, with each problem under the key that it is about."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gengdi.core import InputError, Message

if TYPE_CHECKING:
    from gengdi.report.blocks import Block


@dataclass(frozen=True)
class Finding:
    key: str
    """Such as `land.maps.2010`. Empty if the problem names no key."""
    problem: Message
    """Without that key."""


@dataclass(frozen=True)
class Findings:
    problems: list[Finding]
    overview: list["Block"]
    """What `gengdi check` prints of a project that has no problem."""


def _finding(message: Message, file_name: str) -> Finding:
    key = ""
    while (
        not key and message.key == "core.at" and isinstance(where := message.values["where"], str)
    ):
        key, message = "" if where == file_name else where, message.values["problem"]
    return Finding(key, message)


def check_project(path: Path, results: Path, language: str) -> Findings:
    from gengdi.workflow.overview import describe_inputs
    from gengdi.workflow.runner import check

    try:
        return Findings([], list(describe_inputs(check(path, results, language=language))))
    except InputError as error:
        return Findings([_finding(message, path.name) for message in error.messages], [])
