"""The page that checks the project, runs it, and gives the answer."""

import time
from pathlib import Path

from nicegui import run, ui

from gengdi.app import blocks, widgets
from gengdi.app.checking import Findings
from gengdi.app.running import status
from gengdi.app.running.answer import Answer, read_answer, written_at
from gengdi.app.running.outdated import LOOK_EVERY_S, describe, find_changes
from gengdi.app.running.work import run_project
from gengdi.app.settings.watch import Watch
from gengdi.app.workbench import Workbench
from gengdi.core import InputError, Message
from gengdi.report.blocks import Bullets, Paragraph
from gengdi.workflow.changes import ChangesSinceRun

STYLE = Path(__file__).with_name("running.css").read_text("utf-8")


class RunPage:
    """It draws what the workbench and the results folder hold, so every tab shows the same."""

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self._changes: dict[float | None, ChangesSinceRun] = {}
        self.written: float | None = None
        self.answer: Answer | InputError | None = None
        self._drawn: dict[ui.element, object] = {}
        self.news, self.check, self.results = (ui.element("div").classes("part") for _ in range(3))
        self.reading = widgets.waiting(bench, Message("app.running.reading_results"))
        with ui.element("div").classes("actions") as self.actions:
            self.cancel = status.cancel_button(bench)
            self.fresh = ui.checkbox(bench.say(Message("app.running.fresh"))).props("dense")
            self.fresh.tooltip(bench.say(Message("app.running.fresh_hint")))
            self.run = widgets.button(bench, "", self.start, "play_arrow", primary=True)
            self.explore = widgets.go(bench, Message("app.page_explore"), "/explore")
        self.watch = Watch(bench, self.draw)

    def start(self) -> None:
        bench = self.bench
        places = bench.file.path, bench.results, bench.scratch
        choices = bench.run_language, self.fresh.value, self.changes
        if bench.start_writing("run", run_project, *places, *choices):
            self.fresh.value = False
        self.draw()

    @property
    def changes(self) -> ChangesSinceRun:
        """The project's changes since the run whose results are shown."""
        return self._changes.get(self.written, ChangesSinceRun())

    async def look_for_changes(self) -> None:
        if not self.bench.writer:
            written = written_at(self.bench.results)
            self._changes = {written: await find_changes(self.bench)}

    async def update(self) -> None:
        results = self.bench.results
        if not self.bench.writer and (written := written_at(results)) != self.written:
            try:
                self.answer = await run.io_bound(read_answer, results, written) if written else None
            except InputError as error:
                self.answer = error
            self.written = written
        if not self.news.is_deleted:
            self.draw()

    def _is_new(self, part: ui.element, *shown: object) -> bool:
        """A part is drawn anew only if it has changed, so that focus and scrolling stay."""
        if self._drawn.get(part) == shown:
            return False
        self._drawn[part] = shown
        part.clear()
        return True

    def draw(self) -> None:
        bench, writer, job = self.bench, self.bench.writer, self.bench.jobs.get("run")
        # The first reading of the results loads their libraries, which takes a moment.
        is_reading = not writer and written_at(bench.results) != self.written
        self.reading.set_visibility(is_reading)
        self.actions.set_visibility(not is_reading)
        if is_reading:
            return
        findings = None if writer else bench.findings()
        is_current = isinstance(self.answer, Answer) and not self.changes
        is_refused = bool(findings and findings.problems)
        # After an edit, only a crash is still news.
        is_news = bench.revision == bench.written_revision and not is_refused
        ended = job if job and (is_news or job.state == "crashed") else None
        if self._is_new(self.news, writer, ended, self.changes):
            with self.news:
                if writer:
                    status.show_progress(bench, writer)
                elif ended and not (ended.state == "done" and self.changes):
                    status.show_ending(bench, "run")
                if self.changes and not writer:
                    widgets.callout(bench, describe(self.changes), "warning").classes("outdated")
        if self._is_new(self.check, writer, findings, is_current) and not writer:
            with self.check:
                self._findings(findings, is_current)
        self.check.style(f"order: {int(is_current and not is_refused)}")
        if self._is_new(self.results, writer, self.written, is_current) and not writer:
            with self.results:
                self._answer(is_current)
        self.cancel.set_visibility(bool(writer))
        self.cancel.set_enabled(bool(writer and not writer.is_cancelled))
        self.fresh.set_visibility(not writer)
        self.run.set_visibility(not writer)
        self.run.set_enabled(not is_refused)
        self.run.text = bench.say(
            Message("app.running.run_again" if self.written else "app.running.run")
        )
        if self.run.props.get("outline") != is_current:
            self.run.props["outline"] = is_current
        self.explore.set_visibility(is_current and not writer)

    def _findings(self, findings: Findings | None, is_folded: bool) -> None:
        bench = self.bench
        if not findings:
            widgets.waiting(bench, Message("app.running.checking"))
            return
        if findings.problems:
            title = Message("app.running.problems", count=len(findings.problems))
            with widgets.panel(bench, title) as panel:
                panel.classes("problems")
                for found in findings.problems:
                    status.show_problem(bench, found)
                widgets.button(
                    bench, Message("app.running.check"), self.watch.check_again, "refresh"
                )
            return
        verdict = Paragraph(Message("workflow.no_problems"))
        overview = [block for block in findings.overview if block != verdict]
        notes = [block for block in overview if blocks.is_note(block)]
        with widgets.panel(bench, "" if is_folded else Message("app.running.ready")):
            blocks.draw(bench, [] if is_folded else notes)
            with ui.expansion(
                bench.say(Message("app.running.read")), value=not self.written
            ) as fold:
                fold.props("dense").classes("fold")
                blocks.draw(bench, (block for block in overview if block not in notes))

    def _answer(self, is_current: bool) -> None:
        bench, answer = self.bench, self.answer
        if isinstance(answer, InputError):
            widgets.problems(bench, answer.messages)
        if not isinstance(answer, Answer):
            return
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(self.written))
        key = "app.running.answer" if is_current else "app.running.earlier_answer"
        with widgets.panel(bench, Message(key, time=when)) as panel:
            panel.classes("answer")
            blocks.draw(bench, answer.blocks)
        if answer.scores:
            with widgets.panel(bench, Message("report.trust")):
                blocks.draw(bench, answer.scores)
        if answer.notes:
            with widgets.panel(bench, Message("app.running.notes")):
                blocks.draw(bench, [Bullets(answer.notes)])


def build(bench: Workbench) -> None:
    ui.add_css(STYLE)
    page = RunPage(bench)
    page.draw()
    ui.timer(status.TICK_S, page.update)
    ui.timer(LOOK_EVERY_S, page.look_for_changes)
