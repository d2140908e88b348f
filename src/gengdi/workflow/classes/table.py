"""The classes with their names, roles and areas, from an inventory and the project's keys."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from gengdi.core import InputError, Message, Problems, listing
from gengdi.core.validation import validate
from gengdi.geo.colours import class_colours
from gengdi.geo.legend import Legend
from gengdi.land.legends.class_names import ROLE_NAMES
from gengdi.land.legends.dltb import survey_class, survey_of
from gengdi.land.legends.products import lacking_codes, ready_legends
from gengdi.land.map_checks import unnamed_codes
from gengdi.land.screen.rules import closed_classes
from gengdi.land.screen.settings import ScreenSettings
from gengdi.land.settings import ROLES, CommonSettings, GeneralSettings, LandSettings
from gengdi.report.numbers import AreaFormat
from gengdi.workflow.classes.inventory import UNSTATED, Inventory, valid_part
from gengdi.workflow.classes.references import references
from gengdi.workflow.keys import Keys, section

SHOWN_ROLES = ("paddy", "cropland", "built", "forest", "water", "reclaimable")
"""A class that has several is shown with the first."""
SURVEYS = ("codes", "groups")


def faults_of_land(keys: Keys, path: Path) -> list[Message]:
    """The validation errors of `[land]`, without the drivers, which do not affect the classes."""
    land = {k: v for k, v in section(keys, "land").items() if k not in ("drivers", "elevation")}
    with (problems := Problems()).collect():
        validate(CommonSettings, {"land": land}, path)
    return problems.found


def by_name(legend: Legend, reference: object) -> list[int]:
    """The classes that it means by code or name, and not as a role."""
    return replace(legend, roles={}).matches(str(reference))


class ClassTable:
    """It reads no file. Keys that contradict each other give `faults`, and still a legend."""

    def __init__(self, inventory: Inventory, keys: Keys, path: Path, language: str) -> None:
        self.inventory, self.keys, self.path, self.language = inventory, keys, path, language
        settings = valid_part(LandSettings, section(keys, "land"), path)
        assert settings
        self.settings = settings
        self.faults: tuple[Message, ...] = ()
        try:
            self.legend = inventory.codes.legend(settings, language)
        except InputError as error:
            self.faults, self.legend = error.messages, self._without_faults()
        self.colours = class_colours(self.legend)

    def with_keys(self, keys: Keys) -> "ClassTable":
        return ClassTable(self.inventory, keys, self.path, self.language)

    def _without_faults(self) -> Legend:
        codes, settings = self.inventory.codes, self.settings.model_copy(update=UNSTATED)
        try:
            legend = codes.legend(settings, self.language)
        except InputError:
            legend = codes.legend(settings.model_copy(update={"legend": None}), self.language)
        roles = {role: set(legend.roles.get(role, ())) for role in ROLES}
        for role in ("reclaimable", *ROLE_NAMES, "cropland", "paddy"):
            if stated := getattr(self.settings, role):
                classes = {k for reference in stated for k in legend.matches(reference)}
                if role != "paddy":
                    roles = {other: members - classes for other, members in roles.items()}
                roles[role] = classes
        roles["paddy"] &= roles["cropland"]
        return replace(legend, roles={r: tuple(sorted(c)) for r, c in roles.items() if c})

    def role(self, position: int) -> str | None:
        return next((r for r in SHOWN_ROLES if position in self.legend.roles.get(r, ())), None)

    @cached_property
    def area(self) -> AreaFormat:
        general = valid_part(GeneralSettings, self.keys, self.path) or GeneralSettings()
        total = self.inventory.areas[max(self.inventory.areas)].sum()
        return AreaFormat(general.area_unit if self.inventory.has_scale else None, total)

    @cached_property
    def reserve(self) -> list[Literal["open", "recoverable", "closed"]]:
        """Whether each class can be reserve."""
        legend = self.legend
        screen = valid_part(ScreenSettings, section(self.keys, "balance"), self.path)
        screen = screen or ScreenSettings()
        further = [reference for reference in screen.closed_classes if legend.matches(reference)]
        _, everywhere, waivable = closed_classes(legend, further)
        marked = set(self.inventory.recoverable)
        for area in screen.recoverable:
            marked.update(*map(legend.matches, area.sources) if area.sources else [waivable])
        return [
            "open" if k in everywhere else "recoverable" if k in waivable & marked else "closed"
            for k in range(len(legend))
        ]

    @cached_property
    def doubts(self) -> dict[str, Message]:
        """The codes of which a run would ask whether they are nodata, each with the reason."""
        mentioned = self.inventory.mentioned
        present = np.flatnonzero(np.sum(list(self.inventory.areas.values()), axis=0)).tolist()
        unnamed = unnamed_codes(self.legend, present, self.settings, mentioned)
        if self.inventory.misfit:
            unnamed = []  # The legend is at fault, and not each of the codes.
        doubts = {code: Message("geo.nodata.only_unnamed", codes=code) for code in unnamed}
        answered = {*mentioned, *self.settings.mentioned_classes()}
        doubts |= {code: why for code, why in self.inventory.doubts.items() if code not in answered}
        return {
            code: why
            for code, why in doubts.items()
            if not self.sources(code) <= set(self.settings.nodata)
        }

    def sources(self, label: str) -> set[str]:
        return self.inventory.codes.sources.get(label, {label})

    @cached_property
    def problems(self) -> list[Message]:
        """All that a run would say against the maps and the classes, beside the `doubts`."""
        problems, legend = Problems(), self.legend
        problems.found += [*faults_of_land(self.keys, self.path), *self.inventory.problems]
        problems.found += self.inventory.misfit or self.faults
        for name, keys in self.keys.items() if not self.faults else ():
            for reference in references({name: keys}) if name != "land" else ():
                with problems.collect(f"[{name}]"):
                    legend.find([reference])
        year, cropland = max(self.inventory.areas), legend.roles.get("cropland", ())
        if cropland and not self.inventory.areas[year][list(cropland)].any():
            titles = listing(map(legend.title, cropland))
            problems.add("workflow.classes.no_cropland_left", year=year, classes=titles)
        return list(dict.fromkeys(problems.found))

    @property
    def ready_legend(self) -> str | None:
        """A product's name, or one of `SURVEYS`."""
        settings, codes = self.settings, self.inventory.codes
        if settings.legend or settings.survey or not codes.surveyed:
            return settings.legend or (settings.survey if settings.survey in SURVEYS else None)
        are_merged = any(entry.code != entry.group for entry in codes.surveyed.values())
        is_grouped = not are_merged and any(len(self.sources(code)) > 1 for code in codes.surveyed)
        return "groups" if is_grouped else "codes"

    @cached_property
    def fitting_legends(self) -> list[str]:
        """The ready legends that have all the maps' codes, with cropland among them."""
        codes = self.inventory.codes
        labels = codes.present | (codes.dropped if self.settings.legend else set())
        products = [
            name
            for name, classes in ready_legends().items()
            if not lacking_codes(name, labels)
            and any("cropland" in classes[code].roles for code in labels if code in classes)
        ]
        digits = survey_of(labels) or 0
        surveyed = [survey_class(code, digits) for code in labels] if digits else []
        is_survey = all(surveyed) and any(c and "cropland" in c.roles for c in surveyed)
        return [*products, *(SURVEYS if codes.surveyed or is_survey else ())]
