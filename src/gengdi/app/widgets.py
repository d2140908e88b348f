"""The parts that every page is made of, so that all look and behave alike."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

from nicegui import app, ui

from gengdi.app.workbench import Workbench
from gengdi.core import InputError, Message, Text
from gengdi.workflow.keys import Changes

ICONS = {"error": "error", "warning": "warning", "note": "info", "good": "check_circle"}


def save(bench: Workbench, changes: Changes) -> bool:
    """Edits the project file from a page, or tells the user why it could not."""
    try:
        bench.notice_outside_edit()
        if app.storage.client["revision"] != bench.revision:
            raise InputError("workflow.edited_outside", file=bench.file.path.name)
        bench.edit(changes)
    except InputError as error:
        for message in error.messages:
            ui.notify(bench.say(message), type="negative", multi_line=True, timeout=10_000)
        return False
    app.storage.client["revision"] = bench.revision
    return True


def callout(
    bench: Workbench, text: Text, kind: Literal["error", "warning", "note", "good"]
) -> ui.element:
    with ui.element("div").classes(f"callout {kind}") as box:
        box.props["role"] = "alert" if kind == "error" else "status"
        ui.icon(ICONS[kind])
        ui.label(bench.say(text))
    return box


def problems(bench: Workbench, messages: Iterable[Message]) -> None:
    for message in messages:
        callout(bench, message, "error")


@contextmanager
def panel(bench: Workbench, title: Text = "", explanation: Text = "") -> Iterator[ui.element]:
    with ui.element("section").classes("panel") as section:
        if title:
            ui.label(bench.say(title)).classes("panel-title").props("role=heading aria-level=2")
        if explanation:
            ui.label(bench.say(explanation)).classes("quiet")
        yield section


def button(
    bench: Workbench,
    text: Text,
    action: Callable[..., Any],
    icon: str | None = None,
    primary: bool = False,
) -> ui.button:
    """A page has one `primary` button: the next thing to do."""
    made = ui.button(bench.say(text), on_click=action, icon=icon)
    return made.props("no-caps unelevated" if primary else "no-caps outline")


def go(bench: Workbench, text: Text, path: str, primary: bool = True) -> ui.button:
    """A button that leads to another page."""
    return button(bench, text, lambda: ui.navigate.to(path), primary=primary).props(
        "icon-right=arrow_forward"
    )


@contextmanager
def empty_state(bench: Workbench, icon: str, text: Text) -> Iterator[None]:
    """Says why there is nothing to show. What is made within it is the way on."""
    with ui.element("div").classes("empty"):
        ui.icon(icon)
        ui.label(bench.say(text))
        yield


def waiting(bench: Workbench, text: Text) -> ui.element:
    with ui.row().classes("items-center quiet").props("role=status") as row:
        ui.spinner(size="sm")
        ui.label(bench.say(text))
    return row
