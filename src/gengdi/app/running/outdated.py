"""Telling the user that the results no longer match the project."""

from nicegui import run, ui

from gengdi.app import widgets
from gengdi.app.running.titles import key_title
from gengdi.app.workbench import Workbench
from gengdi.core import Message, listing, sentences
from gengdi.workflow.changes import ChangesSinceRun, changes_since_run

LOOK_EVERY_S = 2


async def find_changes(bench: Workbench) -> ChangesSinceRun:
    """The first call reads every input once, so a page does not wait for it."""
    return (
        await run.io_bound(changes_since_run, bench.file.path, bench.results) or ChangesSinceRun()
    )


def describe(changes: ChangesSinceRun) -> Message:
    keys, files = listing(map(key_title, changes.keys), 6), listing(changes.files, 6)
    return sentences(
        Message("app.running.outdated"),
        Message("app.running.changed_keys", keys=keys) if keys else None,
        Message("app.running.changed_files", files=files) if files else None,
        Message("app.running.changed_invalid") if changes.is_invalid else None,
    )


def warn_if_outdated(bench: Workbench) -> ui.element:
    """A warning with a link to Run. It comes and goes by itself, and else takes no room."""
    shown = ChangesSinceRun()

    async def look() -> None:
        nonlocal shown
        if (changes := await find_changes(bench)) != shown and not box.is_deleted:
            shown = changes
            box.set_visibility(bool(changes))
            with box.clear(), widgets.callout(bench, describe(changes), "warning"):
                ui.link(bench.say(Message("app.running.run_again")), "/run")

    box = ui.element("div").classes("outdated")
    box.set_visibility(False)
    ui.timer(LOOK_EVERY_S, look)
    return box
