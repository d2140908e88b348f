"""The project file, which has one section for each step."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import create_model, model_validator

from gengdi.core.errors import InputError, Problems, about
from gengdi.core.messages import Message, listing
from gengdi.core.punctuation import toml_cures
from gengdi.core.text import decode
from gengdi.core.validation import validate
from gengdi.land.settings import CommonSettings, General
from gengdi.step import Step
from gengdi.workflow.steps import STEPS

PROJECT_FILE = "project.toml"

if TYPE_CHECKING:
    _Sections = CommonSettings
else:
    _Sections = create_model(
        "_Sections",
        __base__=CommonSettings,
        **{step.name: (step.settings | None, None) for step in STEPS},
    )


class Project(_Sections):
    """A checked project file. Each step's settings are under its name, or None."""

    def steps(self) -> list[tuple[Step[Any, Any, Any], Any]]:
        """Those to run, each with its settings."""
        return [(step, found) for step in STEPS if (found := step.settings_in(self))]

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


def load_project(source: ProjectLike, problems: Problems | None = None) -> Project:
    """From a project file, or from a dictionary of the same keys, whose paths start here."""
    if isinstance(source, Project):
        return source
    if isinstance(source, Mapping):
        return validate(Project, source, None, problems, General.model_fields)
    path = project_path(source)
    try:
        with about(path.name):
            text = re.sub("\r\n?", "\n", str(decode(path.read_bytes())))
        keys = tomllib.loads(text)
    except OSError as error:
        raise InputError("workflow.unreadable", path=path, cause=error.strerror) from None
    except tomllib.TOMLDecodeError as error:
        causes = [
            Message("workflow.in_line", line=line, correction=correction)
            for line, correction in toml_cures(text)
        ] or [Message("workflow.toml_advice", error=error)]
        faults = [Message("workflow.not_toml", file=path.name, cause=cause) for cause in causes]
        raise InputError(*faults) from None
    return validate(Project, keys, path, problems, General.model_fields)
