"""The parts that every page is made of, so that all look and behave alike."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

from nicegui import app, ui

from gengdi.app.workbench import Workbench
from gengdi.core import InputError, Message, Text
from gengdi.workflow.keys import Changes

ICONS = {"error": "error", "warning": "warning", "note": "info", "good": "check_circle"}


def notify_errors(bench: Workbench, messages: Iterable[Message]) -> None:
    for message in messages:
        ui.notify(bench.say(message), type="negative", multi_line=True, timeout=10_000)


def save(bench: Workbench, changes: Changes) -> bool:
    """Edits the project file from a page, or tells the user why it could not."""
    try:
        bench.notice_outside_edit()
        if app.storage.client["revision"] != bench.revision:
            raise InputError("workflow.edited_outside", file=bench.file.path.name)
        bench.edit(changes)
    except InputError as error:
        notify_errors(bench, error.messages)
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


def heading(bench: Workbench, text: Text) -> ui.label:
    return ui.label(bench.say(text)).classes("panel-title").props("role=heading aria-level=2")


def cell(text: str = "", classes: str = "", tag: str = "td") -> ui.label:
    with ui.element(tag).classes(classes):
        return ui.label(text)


def select(
    bench: Workbench, label: Text, options: Any, value: Any = None, **keys: Any
) -> ui.select:
    made = ui.select(options, label=bench.say(label), value=value, **keys)
    return made.props("dense outlined options-dense")


@contextmanager
def panel(bench: Workbench, title: Text = "", explanation: Text = "") -> Iterator[ui.element]:
    with ui.element("section").classes("panel") as section:
        if title:
            heading(bench, title)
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


def icon_button(
    bench: Workbench, text: Text, icon: str, action: Callable[..., Any], size: str = "sm"
) -> ui.button:
    made = ui.button(icon=icon, on_click=action, color=None).props(f"flat round dense size={size}")
    made.props["aria-label"] = made.props["title"] = bench.say(text)
    return made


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


@contextmanager
def dialog(bench: Workbench, title: Text, classes: str = "") -> Iterator[ui.dialog]:
    """Opens a dialog. It belongs to the page, as the part that opens it may be drawn again."""
    with ui.context.client.content, ui.dialog(value=True) as made, ui.card().classes(classes):
        heading(bench, title)
        yield made
    made.on("hide", made.delete)


def dialog_buttons(
    bench: Workbench, made: ui.dialog, text: Text, action: Callable[[], Any]
) -> None:
    with ui.row().classes("self-end"):
        button(bench, Message("app.cancel"), made.close)
        button(bench, text, action, primary=True)
