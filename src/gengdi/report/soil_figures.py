"""The soil section's maps and charts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.geo.colours import BLUES, BROWNS, shades
from gengdi.geo.grid import cells_at
from gengdi.report.charts import Chart, chart, round_steps, thinned
from gengdi.report.language import PER_HECTARE, decimals_for, number
from gengdi.report.maps import Frame, Key, Picture
from gengdi.soil.exploration import Exploration
from gengdi.soil.mapping import SUPPORT_COLOURS, Support
from gengdi.soil.survey import Survey
from gengdi.soil.variogram import Variogram

CLASSES = 10
BACKGROUND = "#e4e4e4"


def classed(values: NDArray[Any], ramp: Sequence[str]) -> tuple[NDArray[np.float64], Key]:
    """Round limits between classes, and their key. The rare extremes share the end classes."""
    low, high = np.nanquantile(values, [0.02, 0.98])
    limits = round_steps(low, high, CLASSES)
    limits = limits[1:-1] if len(limits) > 2 else limits
    texts = [f"{limit:z.7g}" for limit in limits]
    names = [f"< {texts[0]}", *(f"{a} – {b}" for a, b in pairwise(texts)), f"≥ {texts[-1]}"]
    return limits, list(zip(names, shades(ramp, len(names)), strict=True))


def target_decimals(soil: Survey) -> int:
    return decimals_for(soil.exploration.statistics.std, 3.3, 12)


class SoilFigures:
    def __init__(self, soil: Survey, anchor: str, area_unit: str, words: dict[str, str]) -> None:
        self._soil, self._words, area = soil, words, soil.plan.area
        self.frame = Frame(anchor, area.grid, area.ground, area.mapped, area.zones)
        self.decimals = target_decimals(soil)
        self._per_hectare = PER_HECTARE[area_unit]
        total_ha = 0 if soil.zones is None else soil.zones["mapped_ha"].sum()
        self._area_decimals = decimals_for(total_ha * self._per_hectare, 4.5, 3)

    def area(self, hectares: float) -> str:
        return number(hectares * self._per_hectare, self._area_decimals)

    def samples(self) -> Picture:
        area, training = self._soil.plan.area, self._soil.plan.training
        limits, key = classed(training.values, BROWNS)
        shown = thinned(len(training.values))
        x, y = training.places.x[shown], training.places.y[shown]
        unit = area.plane.unit_m
        lefts, tops = self.frame.pixels(*cells_at(area.grid, x / unit, y / unit, area.plane.crs))
        colours = [key[each][1] for each in np.digitize(training.values[shown], limits)]
        ground = self.frame.picture(self.frame.sample(~area.mapped), [("", BACKGROUND)])
        return replace(ground, key=key, dots=list(zip(lefts, tops, colours, strict=True)))

    def layer(self, name: str) -> Picture:
        assert self._soil.maps
        values = self.frame.sample(self._soil.maps.layers[name])
        known = values if np.isfinite(values).any() else self._soil.maps.layers[name]
        limits, key = classed(known, BLUES if name == "std" else BROWNS)
        return self.frame.picture(np.digitize(values, limits), key)

    def grades(self) -> Picture:
        maps, grades = self._soil.maps, self._soil.plan.grades
        assert maps and grades
        names = [f"{grade}: {own}" for grade, own in enumerate(grades.ranges, 1)]
        key = list(zip(names, grades.colours, strict=True))
        return self.frame.picture(self.frame.sample(maps.grades) - 1, key)

    def support(self) -> Picture:
        assert self._soil.maps
        key = [
            (self._words[f"support_{own.name.lower()}"], SUPPORT_COLOURS[own]) for own in Support
        ]
        return self.frame.picture(self.frame.sample(self._soil.maps.support), key)

    def quantiles(self, explored: Exploration) -> Chart:
        return chart((explored.normal_quantiles, explored.quantiles), diagonal=True)

    def variogram(self, explored: Exploration, models: Sequence[Variogram]) -> Chart:
        own = explored.variogram
        lags = np.linspace(0, own.distances_m[-1], 80)
        lines = [(lags, model(lags)) for model in models] + [(np.zeros(1), np.zeros(1))]
        return chart((own.distances_m, own.semivariances), lines)

    def held_out(self) -> Chart:
        predicted = self._soil.folds.held_out.prediction
        scored = ~np.isnan(predicted)
        return chart((self._soil.plan.training.values[scored], predicted[scored]), diagonal=True)
