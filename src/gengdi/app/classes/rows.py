"""The table of classes. Its fields are changed in place, so that an edit leaves the focus alone."""

from collections.abc import Callable
from typing import Any, Protocol

from nicegui import ui

from gengdi.app import widgets
from gengdi.app.workbench import Workbench
from gengdi.core import Message
from gengdi.workflow.classes import edits
from gengdi.workflow.classes.table import ClassTable
from gengdi.workflow.keys import Keys

MAX_DATES = 4
NO_ROLE, NODATA = "none", "nodata"
ROLES = ("cropland", "paddy", "built", "forest", "water", "reclaimable", NO_ROLE, NODATA)


class Editor(Protocol):
    bench: Workbench

    def apply(self, edit: Callable[..., Keys], *arguments: Any) -> None: ...
    def rename(self, position: int, name: str) -> None: ...
    def select(self, position: int | None) -> None: ...


def role_title(role: str | None) -> Message:
    if role == NODATA:
        return Message("app.classes.nodata")
    return Message("app.classes.no_role" if role in (None, NO_ROLE) else f"workflow.role_{role}")


def shown_years(years: list[int], chosen: int) -> list[int]:
    """The first and the last date, and then those nearest to the one on the map."""
    ranked = sorted(years, key=lambda year: (year not in (years[0], years[-1]), abs(year - chosen)))
    return sorted(ranked[:MAX_DATES])


class _Row:
    def __init__(self, editor: Editor, position: int, label: str, dates: int) -> None:
        self._editor, self._position, self._label = editor, position, label
        say = editor.bench.say
        self._name, self._role = "", NO_ROLE
        with ui.element("tr").on("click", lambda: editor.select(position), []) as self.element:
            with ui.element("td"):
                self._colour = ui.element("input").props("type=color")
            widgets.cell(label, "code")
            with ui.element("td"):
                self._name_field = ui.input(placeholder=say(Message("app.classes.unnamed")))
            with ui.element("td").classes("role"):
                self._role_field = ui.select({role: say(role_title(role)) for role in ROLES})
            self._reserve = widgets.cell(classes="reserve")
            self._areas = [widgets.cell(classes="figure") for _ in range(dates)]
        fields = {"colour": self._colour, "name": self._name_field, "role": self._role_field}
        for column, field in fields.items():
            title = Message(f"app.classes.{column}")
            field.props["aria-label"] = say(
                Message("app.classes.of_code", column=title, code=label)
            )
        self.element.on("keyup.tab", lambda: editor.select(position), [])
        self._colour.on(
            "change",
            lambda event: editor.apply(edits.set_colour, position, event.args),
            js_handler="event => emit(event.target.value)",
        )
        self._name_field.props("dense outlined").on("blur", self._rename, [])
        self._name_field.on("keydown.enter", self._rename, [])
        self._name_field.on("keydown.escape", lambda: self._name_field.set_value(self._name), [])
        self._role_field.props("dense outlined options-dense").on_value_change(self._set_role)

    def _rename(self) -> None:
        if (name := self._name_field.value or "") != self._name:
            self._editor.rename(self._position, name)
            self._name_field.value = self._name

    def _set_role(self) -> None:
        if (role := self._role_field.value) == self._role:
            return
        if role == NODATA:
            self._editor.apply(edits.set_nodata, self._label)
        else:
            self._editor.apply(edits.set_role, self._position, None if role == NO_ROLE else role)

    def show(self, table: ClassTable, years: list[int]) -> None:
        k, name = self._position, table.legend.names[self._position]
        if (name := "" if name == self._label else name) != self._name:
            self._name = self._name_field.value = name
        is_nodata = table.sources(self._label) <= set(table.settings.nodata)
        self._role = NODATA if is_nodata else table.role(k) or NO_ROLE
        self._role_field.value = self._role
        for field, prop, value in (
            (self._colour, "value", table.colours[k]),
            (self._name_field, "title", name),
            (self._reserve, "data-reserve", table.reserve[k]),
        ):
            if field.props.get(prop) != value:
                field.props[prop] = value
        self._reserve.text = self._editor.bench.say(Message(f"app.classes.{table.reserve[k]}"))
        for cell, year in zip(self._areas, years, strict=True):
            cell.text = table.area(table.inventory.areas[year][k])


class Rows:
    def __init__(self, editor: Editor, table: ClassTable) -> None:
        self._bench, dates = editor.bench, min(len(table.inventory.areas), MAX_DATES)
        say = self._bench.say
        with ui.element("table").classes("class-table"):
            with ui.element("thead"), ui.element("tr"):
                for column in ("colour", "code", "name", "role", "reserve"):
                    widgets.cell(say(Message(f"app.classes.{column}")), column, "th")
                self._years = [widgets.cell("", "figure", "th") for _ in range(dates)]
            with ui.element("tbody"):
                labels = enumerate(table.legend.labels)
                self._rows = [_Row(editor, k, label, dates) for k, label in labels]
            with ui.element("tfoot"), ui.element("tr"):
                with ui.element("td").props("colspan=5"):
                    ui.label(say(Message("app.classes.total")))
                self._totals = [widgets.cell(classes="figure") for _ in range(dates)]

    def show(self, table: ClassTable, year: int) -> None:
        years, unit = (
            shown_years(list(table.inventory.areas), year),
            self._bench.say(table.area.unit),
        )
        for header, total, shown in zip(self._years, self._totals, years, strict=True):
            header.text = f"{shown}\n{unit}"
            header.classes(replace="on-map" if shown == year else "")
            total.text = table.area(table.inventory.areas[shown].sum())
        for row in self._rows:
            row.show(table, years)

    def mark(self, position: int | None) -> None:
        for k, row in enumerate(self._rows):
            row.element.classes(replace="chosen" if k == position else "")

    def scroll_to(self, position: int) -> None:
        row = self._rows[position].element
        ui.run_javascript(f"getHtmlElement({row.id}).scrollIntoView({{block: 'center'}})")


def show_all_dates(bench: Workbench, table: ClassTable) -> None:
    """A long series does not fit beside the map."""
    legend, areas = table.legend, table.inventory.areas
    with ui.dialog(value=True).props("full-width") as dialog, ui.card().classes("all-dates"):
        with ui.row().classes("w-full items-center justify-between"):
            ui.label(bench.say(table.area.caption)).classes("quiet")
            widgets.button(bench, Message("app.close"), dialog.close)
        with ui.element("div").classes("sheet").props("tabindex=0"):  # noqa: SIM117
            with ui.element("table").classes("class-table"):
                with ui.element("thead"), ui.element("tr"):
                    widgets.cell(bench.say(Message("app.classes.date")), tag="th")
                    for k in range(len(legend)):
                        widgets.cell(legend.title(k), "figure", "th")
                with ui.element("tbody"):
                    for year, figures in areas.items():
                        with ui.element("tr"):
                            widgets.cell(str(year), tag="th")
                            for figure in figures:
                                widgets.cell(table.area(figure), "figure")
    dialog.on("hide", dialog.delete)
