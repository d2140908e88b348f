"""A slider for each flow that the scenario makes larger or smaller."""

from collections.abc import Callable
from typing import Any

from nicegui import ui

from gengdi.app import widgets
from gengdi.app.scenarios.editor import Editor, notifying_errors, on_commit, small_button
from gengdi.core import InputError, Message, Text
from gengdi.core.text import fold
from gengdi.workflow.keys import as_table, one_or_more
from gengdi.workflow.planning.pasting import typed_amount

SLIDER_END = 200
MAX_PERCENT = 100_000


class Rates:
    def __init__(self, editor: Editor, on_change: Callable[[], Any]) -> None:
        self._editor, self._bench, self._on_change = editor, editor.bench, on_change
        title, hint = Message("app.scenarios.rates"), Message("app.scenarios.rates_hint")
        with widgets.panel(self._bench, title, hint):
            self._rows = ui.column().classes("w-full gap-2")
            small_button(self._bench, Message("app.scenarios.add_flow"), self._add, "add")
        self._draw()

    def _entries(self) -> list[dict[str, Any]]:
        return [as_table(entry) for entry in self._editor.scenario.entries("scale")]

    def _draw(self) -> None:
        editor, entries = self._editor, self._entries()
        building = {"from": editor.ground.having("cropland"), "to": editor.ground.having("built")}
        flows = [{side: editor.references(e.get(side)) for side in building} for e in entries]
        with self._rows.clear():
            if all(building.values()) and building not in flows:
                self._row({side: one_or_more(names) for side, names in building.items()}, None)
            for index, entry in enumerate(entries):
                self._row(entry, index)

    def _add(self) -> None:
        with self._rows:
            self._row({"from": one_or_more(self._editor.ground.having("cropland"))}, None)

    def _observed(self, entry: dict[str, Any]) -> Text:
        editor, ground = self._editor, self._editor.ground
        sources, targets = (
            [k for name in editor.references(entry.get(side)) for k in ground.legend.matches(name)]
            if entry.get(side)
            else list(range(len(ground.legend)))
            for side in ("from", "to")
        )
        if (hectares := ground.yearly_change_ha(sources, targets)) is None:
            return ""
        area, (start, end) = editor.area(hectares), ground.years[-2:]
        return Message("app.scenarios.observed", start=start, end=end, area=area)

    def _row(self, entry: dict[str, Any], index: int | None) -> None:
        """A row without an `index` is only offered, until its rate is moved."""
        editor, bench, scenario = self._editor, self._bench, self._editor.scenario
        if not isinstance(entry.get("by"), int | float):
            entry["by"] = 1

        def show() -> None:
            percent = round(100 * entry["by"], 6)
            slider.value, field.value = min(percent, SLIDER_END), f"{percent:g}"
            direction = "same" if percent == 100 else "less" if percent < 100 else "more"
            effect.text = bench.say(
                Message(f"app.scenarios.rate_{direction}", by=abs(percent - 100))
            )
            observed.text = bench.say(self._observed(entry))
            remove.visible = index is not None

        def change(keys: dict[str, Any]) -> None:
            nonlocal index
            if index is None and keys.get("by", 1) == 1:
                entry.update(keys)
            else:
                place = len(self._entries()) if index is None else index
                changes = scenario.with_entry(
                    "scale", place, entry | keys if index is None else keys
                )
                if widgets.save(bench, changes):
                    index = place
                    entry.update(keys)
                    self._on_change()
            show()

        def typed(text: str) -> None:
            with notifying_errors(bench):
                if (percent := typed_amount(fold(text).removesuffix("%"))) > MAX_PERCENT:
                    raise InputError("app.scenarios.rate_too_large", limit=MAX_PERCENT)
                change({"by": round(percent / 100, 8)})
            show()

        def drop() -> None:
            if index is not None and widgets.save(bench, scenario.with_entry("scale", index, None)):
                self._on_change()
                self._draw()

        label = bench.say(Message("app.scenarios.rate"))
        with ui.element("div").classes("rate"):
            for side in ("from", "to"):
                editor.class_select(
                    Message(f"app.scenarios.flow_{side}"),
                    entry.get(side),
                    lambda classes, side=side: change({side: classes}),  # type: ignore[misc]
                )
            slider = ui.slider(min=0, max=SLIDER_END, step=5).props("label :markers=100")
            slider.props["aria-label"] = label
            slider.on("change", lambda event: change({"by": event.args / 100}))
            field = ui.input(label, suffix="%").props("dense outlined inputmode=decimal")
            on_commit(field, typed)
            with ui.element("div"):
                effect, observed = ui.label(), ui.label().classes("quiet text-xs")
            remove = widgets.icon_button(bench, Message("app.scenarios.remove_rate"), "close", drop)
        show()
