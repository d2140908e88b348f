"""One tab for each section of the project file."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlencode

from nicegui import ui

from gengdi.app import widgets
from gengdi.app.checking import Finding, is_under
from gengdi.app.settings.boxes import small_button
from gengdi.app.settings.form import Form, settings_form
from gengdi.app.settings.search import matcher
from gengdi.app.settings.style import add_style
from gengdi.app.settings.watch import Watch
from gengdi.app.workbench import Workbench
from gengdi.core import InputError, Message, Text, listing
from gengdi.core.errors import located
from gengdi.core.settings import Settings
from gengdi.core.shapes import settings_of
from gengdi.core.titles import section_purpose, section_title, setting_title
from gengdi.land.settings import GeneralSettings, LandSettings
from gengdi.workflow.project import Project
from gengdi.workflow.steps import STEPS

GENERAL, SCENARIOS = "general", "scenarios"


class Section(NamedTuple):
    name: str
    settings: type[Settings]

    @property
    def key(self) -> tuple[str, ...]:
        return () if self.name == GENERAL else (self.name,)

    @property
    def title(self) -> Text:
        return section_title(self.settings, self.name)


SECTIONS = {
    section.name: section
    for section in (
        Section(GENERAL, GeneralSettings),
        Section("land", LandSettings),
        *(Section(step.name, step.settings) for step in STEPS),
    )
}


class _Page:
    search: ui.input

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self.forms: list[Form] = []
        self.removed: dict[str, Any] = {}
        """The settings of the steps that were switched off on this visit."""
        self.loose: dict[ui.element, list[Message]] = {}
        self.scenario_notes: ui.element | None = None
        self.switch: ui.switch | None = None
        self.watch = Watch(bench, self._show_findings)
        asked = ui.context.client.request.query_params.get("key", "")
        self._tabs(self._section_of(asked))
        self.notes = ui.element("div").classes("general-notes")
        self.body = ui.element("div").classes("body")
        self._actions()
        self._draw()

    def _section_of(self, key: str) -> str:
        return name if (name := key.partition(".")[0]) in SECTIONS else GENERAL

    def _is_on(self, section: Section) -> bool:
        return self.bench.file.get(section.key) is not None

    def _is_implied(self, section: Section) -> bool:
        """Whether its step runs without a section, because of the other steps."""
        present: dict[str, Any] = {
            name: other.settings.model_construct()
            for name, other in SECTIONS.items()
            if other.key and self._is_on(other)
        }
        with suppress(InputError):
            project = Project.model_construct(**present)
            return any(step.name == section.name and step.settings_in(project) for step in STEPS)
        return False

    def _tabs(self, current: str) -> None:
        def turn() -> None:
            self.search.value = ""
            address = json.dumps("?" + urlencode({"key": self.tabs.value}))
            ui.run_javascript(f"history.replaceState(null, '', {address})")
            self._draw()

        say, self.counts = self.bench.say, {}
        with ui.element("div").classes("sections"):
            with ui.tabs() as self.tabs:
                for name, section in SECTIONS.items():
                    with ui.tab(name, say(section.title)) as tab:
                        self.counts[name] = tab, ui.badge(color="negative").props("rounded")
                    tab.on("click", lambda: self.search.set_value(""), [])
            self.tabs.value = current
            self.tabs.on_value_change(turn).props(
                "dense no-caps align=left active-color=primary outside-arrows"
            )
            self.search = ui.input(placeholder=say(Message("app.settings.search")))
            self.search.props("outlined dense clearable debounce=300").on_value_change(self._draw)
            self.search.props["aria-label"] = say(Message("app.settings.search"))
            with self.search.add_slot("prepend"):
                ui.icon("search")

    def _actions(self) -> None:
        bench = self.bench
        with ui.element("div").classes("actions"):
            with ui.element("div").classes("verdict").props("aria-live=polite"):
                self.first = small_button(bench, "", "error", self._show_first)
                self.first.props("color=negative")
                self.waiting = widgets.waiting(bench, Message("app.settings.checking"))
                self.all_well = widgets.callout(bench, Message("app.settings.no_problems"), "good")
            again = Message("app.settings.check_again")
            small_button(bench, again, "refresh", self.watch.check_again)
            self.run_instead = widgets.go(bench, Message("app.page_running"), "/run", False)
            self.to_scenarios = widgets.go(bench, Message("app.page_scenarios"), "/scenarios")
            self.to_run = widgets.go(bench, Message("app.page_running"), "/run")

    def _form(self, section: Section, **keys: Any) -> None:
        without = [SCENARIOS] if section.key else [n for n in SECTIONS if n != GENERAL]
        # With no `language` in the file, a run from here takes the app's.
        defaults = {} if section.key else {"language": self.bench.language}
        keys |= {"without": without, "on_edit": self.watch.edited, "defaults": defaults}
        self.forms.append(settings_form(self.bench, section.settings, section.key, **keys))

    async def _confirm_removal(self, section: Section, given: dict[str, Any]) -> bool:
        every = settings_of(section.settings)
        titles = listing(setting_title(every[key]) if key in every else key for key in given)
        question = Message("app.settings.remove_step", step=section.title)
        with widgets.dialog(self.bench, question) as dialog:
            ui.label(self.bench.say(Message("app.settings.will_be_removed", titles=titles)))
            with ui.row().classes("self-end"):
                keep = widgets.button(self.bench, Message("app.settings.keep"), dialog.close)
                keep.props("autofocus")
                remove = Message("app.settings.remove")
                widgets.button(self.bench, remove, lambda: dialog.submit(True), primary=True).props(
                    "color=negative"
                )
        return bool(await dialog)

    async def _switch(self, section: Section, is_on: bool) -> None:
        given = self.bench.file.get(section.key)
        if is_on == self._is_on(section):
            return
        if is_on:
            widgets.save(self.bench, {section.key: self.removed.get(section.name, {})})
        elif not (isinstance(given, dict) and given) or await self._confirm_removal(section, given):
            self.removed[section.name] = given if isinstance(given, dict) else {}
            widgets.save(self.bench, {section.key: None})
        self._draw()
        self.watch.edited()

    def _link(self, text: Text, path: str) -> None:
        small_button(self.bench, text, "arrow_forward", lambda: ui.navigate.to(path))

    def _draw_section(self, section: Section) -> None:
        bench, is_on = self.bench, self._is_on(section)
        with widgets.panel(bench):
            if section.key:
                with ui.row().classes("items-center no-wrap"):
                    label = Message("app.settings.use_step", step=section.title)
                    self.switch = switch = ui.switch(bench.say(label), value=is_on)
                    switch.props("dense").classes("panel-title").style("flex: none")
                    switch.on_value_change(lambda: self._switch(section, bool(switch.value)))
                    ui.label(bench.say(section_purpose(section.settings))).classes("quiet")
            self.section_notes = ui.element("div").classes("general-notes")
            is_implied = self._is_implied(section)
            note = Message("app.settings.implied" if is_implied else "app.settings.step_is_off")
            self.off_note = widgets.callout(bench, note, "note")
            self.off_note.visible = not is_on
            if is_on or is_implied:
                self._form(section)
            if is_on and SCENARIOS in settings_of(section.settings):
                names = bench.file.get((*section.key, SCENARIOS))
                count = len(names) if isinstance(names, dict) else 0
                self._link(Message("app.settings.scenarios", count=count), "/scenarios")
                self.scenario_notes = ui.element("div").classes("general-notes")
            if is_on and section.settings is LandSettings:
                self._link(Message("app.settings.classes"), "/classes")

    def _draw_matches(self, query: str) -> None:
        is_sought, has_any = matcher(query, [s.settings for s in SECTIONS.values()]), False
        for section in SECTIONS.values():
            every = settings_of(section.settings)
            if keys := [key for key in every if key != SCENARIOS and is_sought(every[key])]:
                has_any = True
                with widgets.panel(self.bench, section.title):
                    if self._is_on(section) or self._is_implied(section):
                        self._form(section, only=keys, is_sought=is_sought)
                    else:
                        titles = listing(setting_title(every[key]) for key in keys)
                        text = Message("app.settings.found_where_off", titles=titles)
                        small_button(self.bench, text, "toggle_off", self._turner(section.name))
        if not has_any:
            with widgets.empty_state(self.bench, "search_off", Message("app.settings.no_match")):
                self._link(Message("app.page_scenarios"), "/scenarios")

    def _turner(self, name: str) -> Callable[[], None]:
        def turn() -> None:
            self.tabs.value = name
            self.search.value = ""

        return turn

    def _draw(self) -> None:
        self.forms, self.section_notes, self.scenario_notes = [], self.notes, None
        self.switch = None
        with self.body.clear():
            if query := (self.search.value or "").strip():
                self._draw_matches(query)
            else:
                self._draw_section(SECTIONS[str(self.tabs.value)])
        self._show_findings()

    def _show_loose(self, findings: list[Finding]) -> None:
        """A finding with no field here is shown at the top, or on its section's tab."""
        wanted: dict[ui.element, list[Message]] = {self.notes: [], self.section_notes: []}
        if self.scenario_notes:
            wanted[self.scenario_notes] = []
        here = None if self.search.value else self.tabs.value
        for finding in findings:
            if not finding.key:
                wanted[self.notes].append(finding.problem)
            elif self._section_of(finding.key) == here:
                rest, place = finding.key.removeprefix(here).lstrip("."), self.section_notes
                if self.scenario_notes and is_under(rest, SCENARIOS):
                    rest, place = rest.removeprefix(SCENARIOS).lstrip("."), self.scenario_notes
                wanted[place] += located(rest, [finding.problem])
        for place, problems in wanted.items():
            if problems != self.loose.get(place, []):
                with place.clear():
                    widgets.problems(self.bench, problems)
        self.loose = wanted

    def _show_first(self) -> None:
        if problems := self.watch.problems:
            names = [self._section_of(finding.key) for finding in problems]
            self._turner(str(self.tabs.value) if self.tabs.value in names else names[0])()
            self._draw()
            ui.run_javascript(
                "setTimeout(() => document.querySelector('.callout.error')"
                "?.scrollIntoView({block: 'center'}), 200)"
            )

    def _show_findings(self) -> None:
        problems = self.watch.problems
        loose = problems
        for form in self.forms:
            loose = form.show(loose)
        self._show_loose(loose)
        for name, (tab, badge) in self.counts.items():
            count = sum(bool(f.key) and self._section_of(f.key) == name for f in problems)
            badge.text, badge.visible = str(count), bool(count)
            is_used = self._is_on(SECTIONS[name]) or self._is_implied(SECTIONS[name])
            tab.classes(replace="" if is_used else "off")
        has_scenarios = any(
            self._is_on(section) and SCENARIOS in settings_of(section.settings)
            for section in SECTIONS.values()
        )
        self.run_instead.visible = self.to_scenarios.visible = has_scenarios
        self.to_run.visible = not has_scenarios
        self._show_state(len(problems))

    def _show_state(self, count: int) -> None:
        """These parts stay in place, as an edit ends just when a click on one of them begins."""
        self.first.text = self.bench.say(Message("app.settings.count", count=count))
        self.first.visible, self.waiting.visible = bool(count), self.watch.is_checking
        self.all_well.visible = not (count or self.watch.is_checking)
        if self.switch:
            self.switch.value = self._is_on(SECTIONS[str(self.tabs.value)])
            self.off_note.visible = not self.switch.value


def build(bench: Workbench) -> None:
    add_style()
    _Page(bench)
