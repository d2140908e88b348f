"""A file's thumbnail, and the larger view with its key and its first rows."""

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
                    widgets.cell(cell, tag=tag)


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
    def enlarge() -> None:
        assert preview
        with widgets.dialog(bench, str(place), "start-dialog") as box:
            details(bench, preview)
            widgets.button(bench, Message("app.close"), box.close).classes("self-end")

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
