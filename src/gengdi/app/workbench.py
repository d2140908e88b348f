"""What all tabs of the app share: the project file, the language and the jobs."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from gengdi.app.checking import Finding, Findings, check_project
from gengdi.app.jobs import Job, clock
from gengdi.core import InputError, Message, Text, translate
from gengdi.runtime.files import RESULTS, STAGING, STATE_FOLDER
from gengdi.workflow.keys import Changes
from gengdi.workflow.project import stated_language
from gengdi.workflow.project_file import ProjectFile

WRITERS = {"running": "run", "handover": "export"}
"""The kinds of job that write to the results folder, by their page's package."""


def _recover(results: Path) -> None:
    from gengdi.workflow.folder import SharedFolder

    SharedFolder(results, RESULTS).recover()


def _recover_quietly(results: Path) -> None:
    with suppress(InputError):  # The next run says what is in the way.
        _recover(results)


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
        """The class and zone names from the last check that found no problem."""
        self._checked: tuple[int, str] | None = None
        self.written_revision = 0
        """The revision at which the last run began."""
        # The last server may have been killed in the middle of a run.
        if (self.results / STATE_FOLDER / RESULTS / STAGING).exists():
            threading.Thread(target=_recover_quietly, args=[self.results]).start()

    def close(self) -> None:
        for job in self.jobs.values():
            job.cancel()
        for job in self.jobs.values():
            job.wait()
        self.jobs = {}

    def say(self, text: Text, /) -> str:
        return translate(text, self.language)

    @property
    def run_language(self) -> str:
        """The language of a run: the project's, or else the app's."""
        return stated_language(self.file.path) or self.language

    def start(self, kind: str, function: Callable[..., Any], *arguments: Any) -> Job:
        """Cancels any job of this kind that still runs."""
        if earlier := self.jobs.get(kind):
            earlier.cancel()
        self.jobs[kind] = job = Job(function, *arguments)
        return job

    @property
    def writer(self) -> Job | None:
        """The run or the export that is going on."""
        jobs = (self.jobs.get(kind) for kind in WRITERS.values())
        return next((job for job in jobs if job and job.is_running), None)

    def start_writing(self, kind: str, function: Callable[..., Any], *arguments: Any) -> Job | None:
        """None if a run or an export is going on, whichever tab began it."""
        if self.writer:
            return None
        if kind == "run":
            self.written_revision = self.revision
        self.jobs[kind] = Job(function, *arguments, clean_up=partial(_recover, self.results))
        return self.jobs[kind]

    def news_of(self, kind: str) -> Message:
        """What has become of the last run or export."""
        job = self.jobs[kind]
        return Message(f"app.running.{kind}_{job.state}", time=clock(job.seconds))

    def edit(self, changes: Changes) -> None:
        self.file.edit(changes)
        self.revision += 1

    def notice_outside_edit(self) -> None:
        if self.file.is_outdated:
            self.file.reload()
            self.revision += 1

    def findings(self, again: bool = False) -> Findings | None:
        """The current project's findings. None while the check, which this starts, is running."""
        if again or self._checked != (self.revision, self.run_language):
            self._checked = self.revision, self.run_language
            self.start("check", check_project, self.file.path, self.results, self.run_language)
        if (job := self.jobs["check"]).state not in ("running", "done") and not job.result:
            job.result = Findings([Finding("", problem) for problem in job.problems], [])
        if job.result:
            self.names = job.result.names or self.names
        return job.result
