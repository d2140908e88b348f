"""What the parts of the page share: the chosen scenario, the land, and the way to save."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nicegui import run, ui

from gengdi.app import widgets
from gengdi.app.scenarios.reading import state_of
from gengdi.app.workbench import Workbench
from gengdi.core import InputError, Message, Text
from gengdi.core.text import as_label
from gengdi.land.settings import AREA_UNITS, GeneralSettings
from gengdi.report.numbers import PER_HECTARE, decimals_for, number
from gengdi.workflow.keys import Changes, as_list, one_or_more
from gengdi.workflow.planning.ground import Ground
from gengdi.workflow.planning.scenarios import ScenarioKeys, scenario_names


def chosen_scenario(bench: Workbench) -> ScenarioKeys:
    names, name = scenario_names(bench.file), state_of(bench).scenario
    return ScenarioKeys(bench.file, name if name in names else names[0])


@contextmanager
def notifying_errors(bench: Workbench) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        widgets.notify_errors(bench, error.messages)


def small_button(bench: Workbench, text: Text, action: Callable[..., Any], icon: str) -> ui.button:
    return widgets.button(bench, text, action, icon).props("dense").classes("small")


def on_commit(field: ui.input, action: Callable[[str], Any]) -> None:
    """Calls `action` with the text when the user leaves a field that has changed, or hits Enter."""
    field.on("change", lambda event: action(str(event.args)), js_handler="text => emit(text)")


@dataclass
class Editor:
    bench: Workbench
    ground: Ground
    scenario: ScenarioKeys
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """An edit of a file holds this, so that the next one begins with what it wrote."""

    @property
    def project_unit(self) -> str:
        try:
            return GeneralSettings(area_unit=self.bench.file.get(("area_unit",), "ha")).area_unit
        except ValueError:
            return next(iter(AREA_UNITS))

    def area(self, hectares: float) -> Message:
        amount = hectares * PER_HECTARE[unit := self.project_unit]
        written = number(amount, decimals_for(amount, 3.5, 4))
        return Message("app.scenarios.area", amount=written, unit=Message(f"report.{unit}"))

    async def save_file(self, path: str, write: Callable[[Path], None], changes: Changes) -> bool:
        """A page that is out of date writes nothing. The second save renews the check."""
        with notifying_errors(self.bench):
            if widgets.save(self.bench, {}):
                await run.io_bound(write, self.bench.folder / path)
                return widgets.save(self.bench, changes)
        return False

    def references(self, typed: Any) -> list[str]:
        """Classes as a list offers them. One that no map has stays as it is."""
        ground, found = self.ground, list[str]()
        for text in map(as_label, as_list(typed)):
            found += [*map(ground.reference, ground.legend.matches(text))] or [text]
        return list(dict.fromkeys(found))

    def class_select(
        self, label: Text, typed: Any, action: Callable[[Any], Any], multiple: bool = True
    ) -> ui.select:
        """`action` gets the classes as the project file holds them: None for all."""
        ground, chosen = self.ground, self.references(typed)
        options = {ground.reference(k): name for k, name in enumerate(ground.legend.names)}
        options |= {text: text for text in chosen if text not in options}
        value = chosen if multiple else next(iter(chosen), None)
        select = widgets.select(self.bench, label, options, value, multiple=multiple)

        def show_all() -> None:
            select.props.pop("display-value", None)
            if multiple and not select.value:
                select.props["display-value"] = self.bench.say(Message("app.scenarios.any_class"))

        show_all()
        select.on_value_change(show_all).on_value_change(lambda e: action(one_or_more(e.value)))
        return select.props("stack-label")
