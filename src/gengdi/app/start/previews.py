"""A file's thumbnail, and the larger view with its key and its first rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nicegui import ui

from gengdi.app import widgets
from gengdi.app.workbench import Workbench
from gengdi.core import Message
from gengdi.workflow.scan.proposal import Preview
from gengdi.workflow.scan.roles import Place


def picture(preview: Preview) -> None:
    image = ui.element("img").classes("picture")
    image.props.update(src=preview.picture, alt="")


def swatch(colour: str) -> None:
    ui.element("span").classes("swatch").style(f"background: {colour}")


def key(preview: Preview) -> None:
    with ui.element("div").classes("key"):
        for code, colour, share in preview.key:
            with ui.element("span"):
                swatch(colour)
                ui.label(code)
                ui.label(f"{share:.1%}").classes("quiet")


def _rows(preview: Preview) -> None:
    with ui.element("div").classes("first-rows"), ui.element("table"):
        header = preview.fields[: len(preview.rows[0])]
        for tag, cells in [("th", header), *(("td", row) for row in preview.rows)]:
            with ui.element("tr"):
                for cell in cells:
                    with ui.element(tag):
                        ui.label(cell)


@contextmanager
def dialog(title: str) -> Iterator[ui.dialog]:
    """It outlives the list from which it was opened, which may be drawn again meanwhile."""
    with ui.context.client.content, ui.dialog() as box, ui.card().classes("start-dialog"):
        ui.label(title).classes("panel-title").props("role=heading aria-level=2")
        yield box


async def answer_of(box: ui.dialog) -> Any:
    answer = await box
    if not box.is_deleted:
        box.delete()
    return answer


def details(bench: Workbench, preview: Preview) -> None:
    ui.label(bench.say(preview.facts)).classes("quiet")
    with ui.element("div").classes("large"):
        if preview.picture:
            picture(preview)
        if preview.key:
            key(preview)
        if preview.rows and preview.fields:
            _rows(preview)


def thumbnail(bench: Workbench, place: Place, preview: Preview | None) -> None:
    async def enlarge() -> None:
        assert preview
        with dialog(str(place)) as box:
            details(bench, preview)
            with ui.element("div").classes("buttons"):
                widgets.button(bench, Message("app.start.close"), box.close)
        await answer_of(box)

    if not (preview and preview.kind):
        with ui.element("div").classes("thumbnail"):
            ui.icon("report_problem" if preview else "more_horiz")
        return
    with ui.element("button").classes("thumbnail").on("click", enlarge) as button:
        button.props["aria-label"] = bench.say(Message("app.start.preview_of", file=place))
        if preview.picture:
            picture(preview)
        else:
            ui.icon("table_chart")
