"""The look of the forms and the picker, on any page that uses them."""

from pathlib import Path

from nicegui import app, ui

STYLE = Path(__file__).with_name("forms.css").read_text("utf-8")


def add_style() -> None:
    if not app.storage.client.get("has_form_style"):
        app.storage.client["has_form_style"] = True
        with ui.context.client.content:
            ui.add_css(STYLE)


def stack(classes: str = "") -> ui.element:
    return ui.element("div").classes(f"stack {classes}")


def line(classes: str = "") -> ui.element:
    return ui.element("div").classes(f"line {classes}")
