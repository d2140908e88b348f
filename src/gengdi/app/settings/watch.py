"""Keeps a page told of the project's problems while the user edits it."""

import time
from collections.abc import Callable
from typing import Any

from nicegui import run, ui

from gengdi.app.checking import Finding, Findings, input_stamps, settings_findings
from gengdi.app.workbench import Workbench
from gengdi.land.settings import GeneralSettings

QUIET_SECONDS = 1.5
"""A check takes a process and reads every input, so it waits for a pause in the edits."""
STAMP_SECONDS = 3


class Watch:
    """Calls `tell` whenever `problems` or `is_checking` may have changed."""

    def __init__(self, bench: Workbench, tell: Callable[[], Any]) -> None:
        self._bench, self._tell = bench, tell
        self._in_settings = settings_findings(bench.file)
        self._in_files: list[tuple[Finding, Any]] = []
        self._checked: Findings | None = None
        self._revision, self._edited_at = bench.revision, -QUIET_SECONDS
        ui.timer(0.3, self._poll)
        ui.timer(STAMP_SECONDS, self._notice_replaced_files)

    def _subject(self, finding: Finding) -> Any:
        parts = tuple(finding.key.split("."))
        return self._bench.file.get(parts[: 1 if parts[0] in GeneralSettings.model_fields else 2])

    @property
    def problems(self) -> list[Finding]:
        """The last check's problems stay until the next ends, unless their setting changes."""
        held = [finding for finding, value in self._in_files if self._subject(finding) == value]
        return list(dict.fromkeys([*self._in_settings, *held]))

    @property
    def is_checking(self) -> bool:
        return self._checked is None

    def edited(self) -> None:
        self._revision, self._edited_at = self._bench.revision, time.monotonic()
        self._in_settings, self._checked = settings_findings(self._bench.file), None
        self._tell()

    def check_again(self) -> None:
        self._checked = self._bench.findings(again=True)
        self._tell()

    def _poll(self) -> None:
        if self._revision != self._bench.revision:
            self.edited()
        if time.monotonic() - self._edited_at < QUIET_SECONDS:
            return
        if (found := self._bench.findings()) is not self._checked:
            self._checked = found
            if found:
                in_files = (each for each in found.problems if each not in self._in_settings)
                self._in_files = [(finding, self._subject(finding)) for finding in in_files]
            self._tell()

    async def _notice_replaced_files(self) -> None:
        if (checked := self._checked) and checked.stamps is not None:
            now = await run.io_bound(input_stamps, self._bench.file.keys, self._bench.folder)
            if checked is self._checked and now not in (None, checked.stamps):
                self.check_again()
