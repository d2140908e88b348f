"""The choice of a ready legend."""

from nicegui import ui

from gengdi.app import widgets
from gengdi.app.classes.rows import Editor
from gengdi.core import Message, Text, listing
from gengdi.land.legends.products import ready_legends
from gengdi.workflow.classes import edits
from gengdi.workflow.classes.table import SURVEYS, ClassTable

NONE = "none"
PRODUCTS = {
    "globeland30": "GlobeLand30",
    "worldcover": "ESA WorldCover",
    "esri": "Esri Land Cover",
}


def _title(name: str) -> Text:
    if name in (NONE, *SURVEYS):
        return Message(f"app.classes.legend_{name}")
    return PRODUCTS.get(name, name.upper())


def _is_overridden(table: ClassTable) -> bool:
    plain = table.with_keys(edits.without_overrides(table))
    looks = [(t.legend.names, t.colours, t.legend.roles, t.faults) for t in (table, plain)]
    return not plain.faults and looks[0] != looks[1]


class LegendChoice:
    def __init__(self, editor: Editor, table: ClassTable) -> None:
        self._editor, self._chosen, say = editor, table.ready_legend or NONE, editor.bench.say
        fitting, options = table.fitting_legends, {NONE: say(_title(NONE))}
        for name in dict.fromkeys([*fitting, *ready_legends(), *SURVEYS]):
            key = "app.classes.fits" if name in fitting else "app.classes.misfits"
            options[name] = say(Message(key, legend=_title(name)))
        with ui.element("div").classes("legend-choice"):
            label = Message("app.classes.legend")
            self._field = widgets.select(editor.bench, label, options, self._chosen)
            self._field.on_value_change(self._choose)
            self._hint = ui.label().classes("quiet")
            self._reset = ui.button(say(Message("app.classes.use_legend")))
            self._reset.props("flat no-caps").on_click(
                lambda: editor.apply(edits.without_overrides)
            )

    def _choose(self) -> None:
        if (name := self._field.value) != self._chosen:
            self._editor.apply(edits.choose_legend, None if name == NONE else name)

    def show(self, table: ClassTable) -> None:
        self._chosen = table.ready_legend or NONE
        self._field.value = self._chosen
        self._reset.visible = self._chosen != NONE and _is_overridden(table)
        hint: Text = Message("app.classes.overridden") if self._reset.visible else ""
        is_open = self._chosen == NONE or bool(table.inventory.misfit)
        if is_open and (fitting := table.fitting_legends):
            hint = Message("app.classes.fitting", legends=listing(map(_title, fitting)))
        elif is_open:
            hint = Message("app.classes.fitting_none")
        self._hint.text = self._editor.bench.say(hint)
