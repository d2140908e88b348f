"""Testing the whole simulation on change that it has not seen.

The model is given the true class totals at the test date, and nothing else of that date.
Restricted areas and allowed transitions describe the future, so they play no part here.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from gengdi.change.agreement import outcomes
from gengdi.change.baselines import Comparison, compare_with_baselines
from gengdi.change.cars import Neighbourhood, allocate
from gengdi.change.flows import fit_flows
from gengdi.change.history import History
from gengdi.change.markov import transition_probabilities
from gengdi.change.permissions import Ban, Permissions
from gengdi.change.suitability import Suitability
from gengdi.geo.land import ClassMap, Land, keep
from gengdi.geo.legend import NO_CLASS
from gengdi.learn.choice import ModelChoice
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
    markov_quantity_disagreement: float | None
    """How far Markov demand would have missed the class totals. Only a hindcast can tell."""


def validate(
    land: Land, choice: ModelChoice, neighbourhood: Neighbourhood, seed: int
) -> Validation:
    start_year, end_year = land.periods[-1]
    start, observed = land.maps[start_year], land.last
    everything = np.ones((len(land.legend),) * 2, bool)

    def simulate(
        unsuitability: NDArray[np.uint16], usual: NDArray[np.float64], area: NDArray[np.bool_]
    ) -> ClassMap:
        """Change inside an area, to its true totals. The cells outside stay as neighbours."""
        permissions = Permissions.of(start, everything, [Ban(~area, everything)])
        totals = land.cells(np.where(area, observed, start))
        flows = fit_flows(usual, totals, permissions)
        return allocate(
            start, unsuitability, flows, permissions, neighbourhood, seed, label="Validating"
        )

    both = (start != NO_CLASS) & land.mapped
    markov_error, parts = None, [both]
    if len(land.maps) > 2:
        past = land.until(start_year)
        history = History.of(past)
        unsuitability = Suitability.learn(past, choice, seed).next_period()
        simulated = simulate(unsuitability, history.usual_flows(end_year, everything), both)
        del unsuitability
        missed = history.markov_cells(end_year, everything) - land.cells(keep(observed, both))
        markov_error = float(abs(missed).sum() / 2 / np.count_nonzero(both))
    else:
        simulated, folds = start.copy(), block_folds(both, FOLDS, seed)
        parts = [both & (folds == fold) for fold in range(FOLDS)]
        for held_out in parts:
            suitability = Suitability.learn(land, choice, seed, area=~held_out)
            chances = transition_probabilities(suitability.transitions)
            usual = land.cells(keep(start, held_out))[:, None] * chances
            usual += np.diag(land.cells(keep(start, ~held_out)))
            own = simulate(suitability.first_period(held_out), usual, held_out)
            simulated[held_out] = own[held_out]

    return Validation(
        "hindcast" if len(land.maps) > 2 else "blocks",
        start_year,
        end_year,
        compare_with_baselines(land, start, observed, simulated, seed, parts),
        outcomes(start, observed, simulated),
        markov_error,
    )
