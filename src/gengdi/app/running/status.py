"""A run or an export on the screen: its progress, and how it ended."""

import platform
import time
from urllib.parse import urlencode

from nicegui import ui

import gengdi
from gengdi.app import widgets
from gengdi.app.checking import Finding, findings_of
from gengdi.app.jobs import Job, clock
from gengdi.app.running.answer import written_at
from gengdi.app.running.timeline import Stage, Timeline
from gengdi.app.running.titles import key_title, stage_title
from gengdi.app.workbench import Workbench
from gengdi.core import Message, Text, sentences

TICK_S = 0.5


def time_left(seconds: float | None) -> Message:
    """The time is rounded, as the estimate is rough."""
    if seconds is None:
        return Message("app.running.left_unknown")
    if seconds < 10:
        return Message("app.running.left_moments")
    if seconds < 95:
        return Message("app.running.left_seconds", count=10 * round(seconds / 10))
    if seconds < 95 * 60:
        step = 5 if seconds > 20 * 60 else 1
        return Message("app.running.left_minutes", count=step * round(seconds / 60 / step))
    return Message("app.running.left_hours", count=round(seconds / 1800) / 2)


def _bar(bench: Workbench, name: Text, size: str) -> ui.linear_progress:
    bar = ui.linear_progress(show_value=False, size=size).props("rounded")
    bar.props["aria-label"] = bench.say(name)
    return bar


def _fill(bar: ui.linear_progress, share: float | None) -> None:
    bar.props["indeterminate"], bar.value = share is None, round(share or 0, 3)


def _stage(bench: Workbench, stage: Stage) -> None:
    with ui.element("li").classes("done" if stage.ended else "") as item:
        if stage.is_current:
            item.props["aria-current"] = "step"
            ui.spinner(size="18px")
        else:
            ui.icon("check_circle" if stage.ended else "radio_button_unchecked")
        ui.label(bench.say(stage_title(stage.name)))
        if stage.ended:
            ui.label(clock(stage.spent(stage.ended))).classes("quiet small")


def show_progress(bench: Workbench, job: Job) -> None:
    """A panel that follows a run or an export by itself. An export has tasks, and no stages."""
    is_run = job is bench.jobs.get("run")
    title = Message("app.running.run_running" if is_run else "app.running.export_running")
    drawn: list[Timeline | None] = [None]

    def update() -> None:
        timeline, tasks = job.status, list(job.tasks.values())
        if timeline is not drawn[0]:
            drawn[0] = timeline
            with stages.clear():
                for stage in timeline.stages:
                    _stage(bench, stage)
        elapsed.text = bench.say(Message("app.running.elapsed", time=clock(job.seconds)))
        seconds = timeline and timeline.seconds_left(time.monotonic(), tasks)
        if timeline:
            estimate = time_left(seconds)
            if seconds and not timeline.is_measured:
                estimate = Message("app.running.left_first", left=estimate)
            left.text = bench.say(estimate)
        # The bar never goes back, though the estimate may grow.
        _fill(whole, seconds and max(whole.value, job.seconds / (job.seconds + seconds)))
        # Inner tasks come and go too quickly to be read.
        task = tasks[0] if tasks else None
        label.text = bench.say(task.label if task else Message("app.running.working"))
        counter.text = f"{task.done:,} / {task.total:,}" if task and task.total else ""
        _fill(part, task.done / task.total if task and task.total else None)

    with widgets.panel(bench, title, Message("app.running.may_leave")) as panel:
        panel.classes("progress")
        stages = ui.element("ol").classes("run-stages")
        whole = _bar(bench, title, "10px")
        for element in (stages, whole):
            element.set_visibility(is_run)
        with ui.element("div").classes("times"):
            elapsed, left = ui.label().classes("quiet"), ui.label().classes("time-left")
        with ui.element("div").classes("task"):
            label, part = ui.label(), _bar(bench, Message("app.running.current_task"), "4px")
            counter = ui.label().classes("quiet")
        update()
        ui.timer(TICK_S, update)


def cancel_button(bench: Workbench) -> ui.button:
    def cancel() -> None:
        if job := bench.writer:
            job.cancel()

    # It stands apart, where the second click of a double click on Run cannot hit it.
    return widgets.button(bench, Message("app.cancel"), cancel, "stop").classes("cancel")


def place_of(found: Finding) -> str:
    """The page on which to mend it."""
    page = "/scenarios" if found.key.startswith("change.scenarios.") else "/settings"
    return f"{page}?{urlencode({'key': found.key})}" if found.key else page


def show_problem(bench: Workbench, found: Finding) -> None:
    if found.problem.key == "workflow.folder_locked":
        widgets.callout(bench, Message("app.running.locked"), "error")
        return
    with widgets.callout(bench, found.spelled, "error"):
        if found.key:
            ui.link(
                bench.say(Message("app.running.mend", setting=key_title(found.key))),
                place_of(found),
            )


def _details(bench: Workbench, job: Job) -> None:
    stages = (stage.name for stage in getattr(job.status, "stages", ()) if stage.is_current)
    lines = [
        f"gengdi {gengdi.__version__}, Python {platform.python_version()}, {platform.platform()}",
        " ".join([clock(job.seconds), *stages, *(str(task.label) for task in job.tasks.values())]),
        *map(str, job.problems),
        job.traceback,
    ]

    def copy() -> None:
        ui.clipboard.write("\n".join(lines))
        ui.notify(bench.say(Message("app.running.copied")))

    with ui.expansion(bench.say(Message("app.running.details"))).props("dense").classes("fold"):
        widgets.button(bench, Message("app.running.copy"), copy, "content_copy")
        ui.label("\n".join(lines)).classes("traceback")


def _state_of_results(bench: Workbench, job: Job) -> Text:
    """A job may be killed in the moment after its files have arrived."""
    if not (written := written_at(bench.results)):
        return Message("app.running.nothing_written")
    is_new = job.began_at < written < job.began_at + job.seconds and job.state != "refused"
    return Message("app.running.written_anyway" if is_new else "app.running.earlier_kept")


def show_ending(bench: Workbench, kind: str) -> None:
    job, headline = bench.jobs[kind], bench.news_of(kind)
    if job.state == "done":
        widgets.callout(bench, sentences(headline, *job.result.remarks), "good")
        for warning in job.result.warnings:
            widgets.callout(bench, warning, "warning")
        return
    with widgets.panel(bench, headline) as panel:
        panel.classes("ending")
        for found in findings_of(job.problems, bench.file.keys, bench.file.path):
            show_problem(bench, found)
        if job.state != "cancelled" or not job.problems:
            ui.label(bench.say(_state_of_results(bench, job)))
        if job.state == "crashed":
            _details(bench, job)
