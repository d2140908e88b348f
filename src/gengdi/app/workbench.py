"""What all tabs of the app share: the project file, the language and the jobs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from gengdi.app.checking import Finding, Findings, check_project
from gengdi.app.jobs import Job
from gengdi.core import Text, translate
from gengdi.runtime.files import RESULTS, STATE_FOLDER
from gengdi.workflow.project import stated_language
from gengdi.workflow.project_file import Changes, ProjectFile


class Workbench:
    def __init__(self, path: Path, language: str) -> None:
        self.language = language
        self.jobs: dict[str, Job] = {}
        """The latest of each kind. They outlast a closed tab."""
        self.revision = 0
        """Grows whenever the project file changes, here or outside."""
        self.open(path)

    def open(self, path: Path) -> None:
        """Turns to another project file, which need not exist."""
        self.close()
        self.file, self.folder = ProjectFile(path), path.parent
        self.results = self.folder / RESULTS
        self.scratch = self.folder / STATE_FOLDER / "app"
        """For files that can be made again, such as previews."""
        self.revision += 1
        self.names: dict[str, dict[str, str]] = {}
        """Those of the last check that found no problem."""
        self._checked: tuple[int, str] | None = None

    def close(self) -> None:
        for job in self.jobs.values():
            job.cancel()
        self.jobs = {}

    def say(self, text: Text, /) -> str:
        return translate(text, self.language)

    @property
    def run_language(self) -> str:
        """As for the command: the project's, or else the user's."""
        return stated_language(self.file.path) or self.language

    def start(self, kind: str, function: Callable[..., Any], *arguments: Any) -> Job:
        """Cancels any job of this kind that still runs."""
        if earlier := self.jobs.get(kind):
            earlier.cancel()
        self.jobs[kind] = job = Job(function, *arguments)
        return job

    def edit(self, changes: Changes) -> None:
        self.file.edit(changes)
        self.revision += 1

    def notice_outside_edit(self) -> None:
        if self.file.is_outdated:
            self.file.reload()
            self.revision += 1

    def findings(self, again: bool = False) -> Findings | None:
        """Of the project as it is now. None while it is being checked, which this call begins."""
        if again or self._checked != (self.revision, self.run_language):
            self._checked = self.revision, self.run_language
            self.start("check", check_project, self.file.path, self.results, self.run_language)
        if (job := self.jobs["check"]).state not in ("running", "done") and not job.result:
            job.result = Findings([Finding("", problem) for problem in job.problems], [])
        if job.result:
            self.names = job.result.names or self.names
        return job.result
