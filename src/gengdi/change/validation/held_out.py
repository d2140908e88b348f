"""Testing the whole simulation on change that it has not seen.

CARS is given the true class totals at the test date, and nothing else of that date; the machines'
own automaton not even those. Nor is the backtest of the zones' amounts. Restrictions and plans
describe the future, and play no part here.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.change.allocation.ensemble_noise import calibrate_spread, disturbed
from gengdi.change.allocation.msvm_calibration import run_period
from gengdi.change.allocation.patch_size import regrained
from gengdi.change.allocation.period import Trial, wanted_sizes
from gengdi.change.demand.history import History
from gengdi.change.demand.markov import transition_probabilities
from gengdi.change.demand.zone_split import ZoneSplit
from gengdi.change.models.settings import MsvmSettings
from gengdi.change.scenarios.rules import Rules
from gengdi.change.suitability.interface import Model
from gengdi.change.suitability.scoring import Costs, Suitability
from gengdi.change.validation.agreement import outcomes
from gengdi.change.validation.backtest import Method, backtest_flows
from gengdi.change.validation.baselines import Comparison, compare_with_baselines
from gengdi.change.validation.landscape import landscape_table
from gengdi.change.validation.roc import Roc, growth_curves, mean_area
from gengdi.core.arrays import Mask
from gengdi.geo.legend import NO_CLASS
from gengdi.geo.zones import Zones
from gengdi.land.flows.fitting import fit_flows
from gengdi.land.flows.permissions import Ban, Permissions
from gengdi.land.flows.projection import Projection
from gengdi.land.maps import ClassMap, Land, keep
from gengdi.learn.checkpoints import Checkpoints
from gengdi.learn.splits import block_folds

FOLDS = 3


@dataclass(frozen=True)
class Validation:
    method: Literal["hindcast", "blocks"]
    start_year: int
    end_year: int
    scores: Comparison
    outcomes: NDArray[np.uint8]
    """Each cell's `Outcome`."""
    simulated: ClassMap
    backtest: NDArray[np.int64] | None
    """With projected demand, the cells by zone, source and target."""
    markov_quantity_disagreement: float | None
    """How far Markov demand would have missed the class totals. Only a hindcast can tell."""
    curves: dict[int, Roc]
    landscape: pd.DataFrame
    """Of the observed and the simulated map, over the same cells."""
    seconds: float
    """To learn, score and place, without the scoring of the test."""
    spread: float
    """Of the errors of suitability, where an ensemble needs it; else 0."""

    @property
    def auc(self) -> float:
        return mean_area(self.curves)

    @property
    def quantity_accuracy(self) -> NDArray[np.float64]:
        """Per class, 1 - |simulated - observed| / observed."""
        observed, simulated = self.landscape["cells"].to_numpy().reshape(2, -1)
        return 1 - abs(simulated - observed) / np.where(observed, observed, np.nan)


@dataclass(frozen=True)
class Zoned:
    """What a test does with the project's zones."""

    zones: Zones
    has_quotas: bool
    backtest: Method | None = None
    wants_spread: bool = False

    @property
    def identity(self) -> tuple[object, ...]:
        return self.zones.index, self.has_quotas, self.backtest, self.wants_spread


def budget_share(land: Land) -> float:
    """Of each training: the test's, and the one on all periods."""
    return 1 / (2 if len(land.maps) > 2 else 1 + FOLDS)


def _tests(
    land: Land,
    projection: Projection,
    model: Model,
    seed: int,
    both: Mask,
    checkpoints: Checkpoints | None,
) -> Iterator[tuple[Suitability, Mask, NDArray[np.float64]]]:
    """A model, the area of the last period that it has not seen, and the flows that it expects."""
    past, share = projection.land, budget_share(land)
    if len(land.maps) > 2:
        usual = History.of(projection).usual_flows(
            land.years[-1], np.ones((len(land.legend),) * 2, bool)
        )
        yield Suitability.learn(past, model, seed, None, checkpoints, share), both, usual
        return
    folds = block_folds(both, FOLDS, seed)
    for held_out in (both & (folds == fold) for fold in range(FOLDS)):
        suitability = Suitability.learn(land, model, seed, ~held_out, checkpoints, share)
        chances = transition_probabilities(suitability.transitions)
        usual = land.cells(keep(past.last, held_out))[:, None] * chances
        yield suitability, held_out, usual + np.diag(land.cells(keep(past.last, ~held_out)))


def validate(
    land: Land,
    model: Model,
    rules: Rules,
    seed: int,
    automaton: MsvmSettings | None = None,
    checkpoints: Checkpoints | None = None,
    zoned: Zoned | None = None,
) -> Validation:
    """With `automaton`, by the machines' own."""
    began, (start_year, end_year) = time.perf_counter(), land.periods[-1]
    past, observed, is_hindcast = land.until(start_year), land.last, len(land.maps) > 2
    start, everything = past.last, np.ones((len(land.legend),) * 2, bool)
    both = (start != NO_CLASS) & land.mapped
    simulated, parts, trials = start.copy(), [], []
    raw: Costs | None = None
    projection, backtest = Projection(past), None
    for suitability, area, usual in _tests(land, projection, model, seed, both, checkpoints):
        costs = suitability.costs(past, area)
        raw = costs if raw is None else raw + costs  # each is 0 outside its area
        # The cells outside the area stay, as neighbours.
        permissions = Permissions.of(start, everything, [Ban(~area, everything)])
        if automaton:
            end, _ = run_period(suitability, past, permissions, automaton, end_year - start_year)
        else:
            flows = fit_flows(usual, land.cells(np.where(area, observed, start)), permissions)
            trial = free = Trial(start, permissions, flows, rules.neighbourhood, seed)
            split = zoned and ZoneSplit(zoned.zones, projection, costs)
            if zoned and split and zoned.has_quotas and land.is_divided_by(zoned.zones):
                trial = free.by_zone(split.amounts(costs, permissions, flows, end_year))
            if zoned and split and zoned.backtest:
                backtest = backtest_flows(
                    split, end_year, zoned.backtest, rules.neighbourhood, seed
                )
            if rules.patch_cells is not None:
                seen = suitability.record.starts[-1].last, suitability.record.outcomes[-1]
                grains, _ = trial.grains(costs, wanted_sizes(rules.patch_cells, *seen))
                costs = regrained(costs, keep(start, area), grains, seed)
            end = trial.simulate(costs)
            if zoned and zoned.wants_spread:
                trials.append((free, costs))
        np.copyto(simulated, end, where=area)
        parts.append(area)
    assert raw is not None
    seconds, curves = time.perf_counter() - began, growth_curves(raw, start, observed)
    raw = split = None
    del costs, suitability

    def again(spread: float, draw: int) -> ClassMap:
        ends = [trial.simulate(disturbed(own, spread, seed + draw)) for trial, own in trials]
        return np.select(parts, ends, start)

    spread = 0.0
    if zoned and trials:
        spread = calibrate_spread(start, observed, again(0, 0), again, len(zoned.zones.names))
    markov_error = None
    if is_hindcast:
        missed = History.of(projection).markov_cells(end_year, everything) - land.cells(
            keep(observed, both)
        )
        markov_error = float(abs(missed).sum() / 2 / np.count_nonzero(both))
    ends = {"observed": observed, "simulated": simulated}
    return Validation(
        "hindcast" if is_hindcast else "blocks",
        start_year,
        end_year,
        compare_with_baselines(land, start, observed, simulated, seed, parts),
        outcomes(start, observed, simulated),
        keep(simulated, both),
        backtest,
        markov_error,
        curves,
        landscape_table({(name, end_year): keep(own, both) for name, own in ends.items()}, land),
        seconds,
        spread,
    )
