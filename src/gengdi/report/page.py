"""Filling the page's templates."""

import math
import tomllib
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray

from gengdi.balance.account import Account
from gengdi.change.agreement import OUTCOME_COLOURS, Outcome
from gengdi.change.forecast import Forecast
from gengdi.geo.colours import class_colours
from gengdi.geo.grid import crs_name
from gengdi.geo.land import ClassMap, Land
from gengdi.geo.zones import Zones
from gengdi.notes import Notes
from gengdi.report.maps import Frame, Picture
from gengdi.reserve.potential import Potential

LANGUAGES = ("en", "zh")
PER_HECTARE = {"ha": 1, "km2": 0.01, "mu": 15}
CROPLAND_CHANGE = {
    "other_land": "#ebebeb",
    "cropland_gained": "#0072b2",
    "cropland_lost": "#d55e00",
    "cropland_kept": "#f3e9b8",
}
CHANCE_STEPS = (0, 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
CHANCE_COLOURS = (
    "#f7f7e8",
    "#edf8b1",
    "#c7e9b4",
    "#7fcdbb",
    "#41b6c4",
    "#1d91c0",
    "#225ea8",
    "#0c2c84",
)


def load_words(language: str) -> dict[str, str]:
    pairs = tomllib.loads(files("gengdi.report").joinpath("words.toml").read_text("utf-8"))
    return {key: pair[LANGUAGES.index(language)] for key, pair in pairs.items()}


def _number(value: float, decimals: int = 0) -> str:
    if math.isnan(value):
        return "–"
    return f"{value:z,.{decimals}f}".replace("-", "−")


class _Maps:
    def __init__(self, land: Land, zones: Zones, words: dict[str, str]) -> None:
        self.frame, self._land, self._words = Frame(land, zones), land, words
        self._classes = list(zip(land.legend.names, class_colours(land.legend), strict=True))

    def classes(self, classes: ClassMap) -> Picture:
        return self.frame.picture(self.frame.sample(classes), self._classes)

    def new_classes(self, simulated: ClassMap) -> Picture:
        start, end = self.frame.sample(self._land.last), self.frame.sample(simulated)
        key = [*self._classes, (self._words["unchanged"], "#f0f0f0")]
        return self.frame.picture(np.where(start == end, len(self._classes), end), key)

    def cropland_change(self, simulated: ClassMap) -> Picture:
        cropland = self._land.legend.having("cropland")
        start, end = (cropland[self.frame.sample(each)] for each in (self._land.last, simulated))
        key = [(self._words[name], colour) for name, colour in CROPLAND_CHANGE.items()]
        return self.frame.picture(2 * start + end, key)

    def outcomes(self, outcomes: NDArray[np.uint8]) -> Picture:
        key = [(self._words[each.name.lower()], OUTCOME_COLOURS[each]) for each in Outcome]
        return self.frame.picture(self.frame.sample(outcomes), key)

    def chances(self, reserve: Potential) -> Picture:
        chances = self.frame.sample(reserve.on_pixels)
        key = [
            (f"{CHANCE_STEPS[step]:g}–{CHANCE_STEPS[step + 1]:g}", colour)
            for step, colour in enumerate(CHANCE_COLOURS)
        ]
        return self.frame.picture(np.digitize(chances, CHANCE_STEPS[1:-1]), key)

    def eligible(self, reserve: Potential, balance: Account) -> Picture:
        chances = self.frame.sample(reserve.on_pixels)
        values = self.frame.sample(balance.screen.eligible) * (
            1 + (chances >= balance.min_probability)
        )
        key = {
            "not_eligible": "#ebebeb",
            "eligible_unlikely": "#e69f00",
            "eligible_likely": "#0072b2",
        }
        return self.frame.picture(values, [(self._words[name], rgb) for name, rgb in key.items()])


def render(
    *,
    name: str,
    language: str,
    area_unit: str,
    seed: int,
    land: Land,
    class_areas: dict[int, NDArray[Any]],
    zones: Zones,
    notes: Notes,
    change: Forecast | None,
    reserve: Potential | None,
    balance: Account | None,
) -> str:
    words, sized = load_words(language), land.ground.has_scale
    scale = PER_HECTARE[area_unit] if sized else 1
    decimals = (
        int(np.clip(4 - np.log10(class_areas[land.years[-1]].sum() * scale) + 0.5, 0, 3)) * sized
    )

    def say(key: str, /, **values: Any) -> str:
        return words[key].format(**values)

    pages = Environment(
        loader=PackageLoader("gengdi.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"number": _number, "area": lambda ha: _number(ha * scale, decimals)}
    pages.globals |= {
        "say": say,
        "unit": words[area_unit if sized else "cells"],
        "maps": _Maps(land, zones, words),
        "land": land,
        "amount": "area_ha" if sized else "cells",
        "colours": class_colours(land.legend),
    }
    return pages.get_template("page.html").render(
        name=name,
        language=language,
        seed=seed,
        sized=sized,
        crs=crs_name(land.grid),
        class_areas=class_areas,
        notes=[getattr(note, language) for note in notes],
        change=change,
        reserve=reserve,
        balance=balance,
    )
