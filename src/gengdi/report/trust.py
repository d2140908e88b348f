"""Each model's held-out score beside its naive baseline, one line each."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gengdi.change.result import Forecast
from gengdi.crops.census import Census
from gengdi.report.soil_figures import target_decimals
from gengdi.reserve.potential import Potential
from gengdi.soil.survey import Survey


class TrustLine(NamedTuple):
    step: str
    model: str
    held_out: str
    measure: str
    """These three are keys among the words."""
    score: float
    naive: float
    beats: bool
    decimals: int = 3

    def sentence(self, words: Mapping[str, str]) -> str:
        return words["trial"].format(
            step=words[self.step],
            model=self.model,
            measure=words[self.measure],
            held_out=words[self.held_out],
            score=f"{self.score:.3g}",
            naive=f"{self.naive:.3g}",
            verdict=words["beats" if self.beats else "beats_not"],
        )


def trials(
    change: Forecast | None, reserve: Potential | None, crops: Census | None, *soils: Survey | None
) -> Iterator[TrustLine]:
    for model in change.models if change else ():
        if test := model.validation:
            own = test.scores
            held_out = "on_next_period" if test.method == "hindcast" else "on_blocks"
            scores = own.simulated.figure_of_merit, own.naive_merit, own.beats_baselines
            yield TrustLine("change", model.name, held_out, "figure_of_merit", *scores)
    if reserve and reserve.tests:
        inflow = reserve.strictest_test
        held_out = "on_next_period" if reserve.next_period else "on_blocks"
        scores = inflow.average_precision, inflow.naive_precision, inflow.beats_baselines
        yield TrustLine("reserve", reserve.model, held_out, "measure_precision", *scores)
    if crops and (mapped := crops.test):
        held_out = "on_blocks" if mapped.held_out == "blocks" else "on_area"
        scores = mapped.scores.overall_accuracy, mapped.naive_accuracy, mapped.beats_baselines
        yield TrustLine("crops_map", crops.mapper.name, held_out, "overall_accuracy", *scores)
    for soil in filter(None, soils):
        name = f"{soil.plan.title}: " * (len(soils) > 1) + soil.plan.method.name
        scores = soil.folds.scores.rmse, soil.folds.baselines["mean"].rmse, soil.folds.beats_mean
        yield TrustLine(
            "step_soil", name, "on_folds", "measure_error", *scores, target_decimals(soil)
        )
