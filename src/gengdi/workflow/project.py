"""The project file, which has one section for each step: reading one, and starting one."""

import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import create_model, model_validator

from gengdi.core import InputError, Message, Problems, Quoted, about, listing
from gengdi.core.language import known_language
from gengdi.core.punctuation import toml_corrections
from gengdi.core.text import decode
from gengdi.core.validation import validate
from gengdi.land.settings import CommonSettings, GeneralSettings
from gengdi.step import Step
from gengdi.workflow.steps import STEPS

PROJECT_FILE = "project.toml"
LANGUAGE_LINE = re.compile(r"""^[ \t]*["']?language\W+?(\w[\w.@-]*)""", re.M)

if TYPE_CHECKING:
    _Sections = CommonSettings
else:
    _Sections = create_model(
        "_Sections",
        __base__=CommonSettings,
        **{step.name: (step.settings | None, None) for step in STEPS},
    )


class Project(_Sections):
    """The validated settings of a project, as `load_project` returns them. They are immutable.

    Each top-level key and each section of the project file is an attribute of the same name, such
    as `project.seed`, `project.land` or `project.change`. A section that is absent is None.
    Paths are absolute. The files that they name have not been read yet; `check` does that.
    """

    def steps(self) -> list[tuple[Step[Any, Any, Any], Any]]:
        """The steps to run, each with its settings."""
        return [(step, settings) for step in STEPS if (settings := step.settings_in(self))]

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if not self.steps():
            sections = listing(f"[{step.name}]" for step in STEPS if step.runs_alone)
            raise InputError("workflow.nothing_to_run", sections=sections)
        return self


ProjectLike = str | os.PathLike[str] | Mapping[str, Any] | Project


def project_path(source: str | os.PathLike[str]) -> Path:
    path = Path(source).expanduser().absolute()
    return path / PROJECT_FILE if path.is_dir() else path


def project_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError("workflow.unreadable", path=path, cause=Quoted(error.strerror)) from None
    with about(path.name):
        return re.sub("\r\n?", "\n", str(decode(data)))


def parse_project(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        causes = [
            Message("workflow.in_line", line=line, correction=correction)
            for line, correction in toml_corrections(text)
        ] or [Message("workflow.toml_advice", error=error)]
        faults = [Message("workflow.not_toml", file=path.name, cause=cause) for cause in causes]
        raise InputError(*faults) from None


def stated_language(source: str | os.PathLike[str]) -> str | None:
    """The file is searched and not parsed, so that its faults are told in its language too."""
    with suppress(InputError):
        if line := LANGUAGE_LINE.search(project_text(project_path(source))):
            return known_language(line[1])
    return None


def load_project(source: ProjectLike, problems: Problems | None = None) -> Project:
    """Read a project's settings and validate them, without opening any layer or table.

    Parameters
    ----------
    source : path, dict or Project
        A project file, a folder that holds `project.toml`, or a dictionary with the file's keys.
        Relative paths start at the file, or for a dictionary at the working directory.
    problems : Problems, optional
        For gengdi's own use. Faulty keys are reported there and left out, if the rest is valid.

    Returns
    -------
    Project

    Raises
    ------
    InputError
        If the file is not valid TOML, or a key is unknown, missing or has a wrong value.
    """
    if isinstance(source, Project):
        return source
    if isinstance(source, Mapping):
        return validate(Project, source, None, problems, GeneralSettings.model_fields)
    path = project_path(source)
    keys = parse_project(project_text(path), path)
    return validate(Project, keys, path, problems, GeneralSettings.model_fields)


def template(name: str, language: str) -> str:
    return files("gengdi.workflow").joinpath(f"templates/{name}.{language}.toml").read_text("utf-8")
