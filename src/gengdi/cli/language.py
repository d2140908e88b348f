"""The language of a command: that of `--language`, else the project's, else the system's.

It is read from the words before they are parsed, as the help and the parser's complaints need it.
"""

import inspect
import os
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import wraps
from itertools import pairwise
from typing import Annotated, Any

from cyclopts import Parameter

from gengdi.cli.flags import declared
from gengdi.core.language import system_language
from gengdi.workflow.project import PROJECT_FILE, stated_language

FLAG = "--language"
HELP = "en or zh (中文). Default: the project's, else the system's."

LANGUAGE = ContextVar("language", default="en")


def split_flag(words: Sequence[str]) -> tuple[str | None, list[str]]:
    """The flag's value, and the words for the parser.

    The parser takes no flag before a command's name, so the flag is left out there. After another
    flag it stays, as it may be what ends that flag's values.
    """
    value, kept, rest = None, list[str](), iter(words)
    for word in rest:
        if word == "--":
            kept += [word, *rest]
        elif word.partition("=")[0] != FLAG:
            kept.append(word)
        else:
            value = word.partition("=")[2] if "=" in word else next(rest, "")
            if any(earlier.startswith("--") and earlier != "--help" for earlier in kept):
                kept.append(f"{FLAG}={value}")
    return value, kept


def default_language(words: Sequence[str]) -> str:
    """That of the project or the results among the words, else the system's."""
    paths = (word for before, word in pairwise(words) if before != "--out")
    path = next(filter(os.path.exists, paths), None)
    stated = None
    match words:
        case ["check" | "run" | "app", *_]:
            stated = stated_language(path or PROJECT_FILE)
        case ["export", *rest] if not {"--help", "-h"} & {*rest}:  # The help must load quickly.
            from gengdi.workflow.export import run_language

            stated = run_language(path or "results")
    return stated or system_language()


def with_flag(command: Callable[..., None]) -> Callable[..., None]:
    """Declares the flag, for the parser and the help. The command finds its value in LANGUAGE."""

    @wraps(command)
    def without_flag(*arguments: Any, language: str | None = None, **flags: Any) -> None:
        command(*arguments, **flags)

    kind = Annotated[str | None, Parameter(help=HELP, group="Running", metavar="VALUE")]
    flag = inspect.Parameter(
        "language", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind
    )
    return declared(without_flag, [*inspect.signature(command).parameters.values(), flag])
