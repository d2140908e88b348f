"""Figure of merit on dates, or blocks, that the model has not seen."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from cases import land, map_path, read, true_totals

import gengdi
from gengdi.change.allocation.cars import allocate
from gengdi.change.suitability.scoring import Suitability
from gengdi.change.validation.baselines import Comparison, compare_with_baselines
from gengdi.land.flows.permissions import Permissions

FORECASTS = (
    ("wuhan_plus", (2003, 2005, 2010), 2013),
    ("wuhan_yearly", (2000, 2010), 2020),
    ("plum_island", (1985, 1991), 1999),
)


def figure_of_merit(start: np.ndarray, observed: np.ndarray, simulated: np.ndarray) -> float:
    """Counted here, apart from gengdi's own scoring."""
    hits = (observed != start) & (simulated == observed)
    return hits.sum() / ((observed != start) | (simulated != start)).sum()


def forecast(case: str, years: tuple[int, ...], test: int, model: str, seed: int) -> Comparison:
    demand = pd.DataFrame(true_totals(case, years[-1], test))
    change = {"years": test, "demand": demand, "model": model}
    results = gengdi.compute({"seed": seed, "land": land(case, years), "change": change})
    simulated = results.change.map(test)
    start, observed = (map_path(case, year) for year in (years[-1], test))
    scores = gengdi.compare(start, observed, simulated)

    start, observed = read(start), read(observed)
    scored = (simulated.values != simulated.rio.nodata) & ~np.ma.getmaskarray(observed)
    counted = figure_of_merit(start.data[scored], observed.data[scored], simulated.values[scored])
    assert abs(counted - scores.simulated.figure_of_merit) < 1e-9
    return scores


def blocks(model: str, seed: int) -> Comparison:
    project = {"seed": seed, "land": land("dongguan_flus", (2001, 2006))}
    return gengdi.compute(
        project | {"change": {"years": 2011, "model": model}}
    ).change.validation.scores


def same_period(model: str, seed: int) -> Comparison:
    """As papers score, and no gengdi command does: fitted on the period of the test."""
    project = {"land": land("wuhan_plus", (2003, 2013)), "change": {"years": 2023, "model": model}}
    inputs = gengdi.check(project)
    region, scenario = inputs.land, inputs.change.scenarios[0]
    start = region.maps[2003]
    unsuitability = Suitability.learn(region, scenario.model, seed).costs(region.until(2003))
    flows = region.cells(start, region.last)
    anywhere = Permissions.of(start, np.ones(flows.shape, bool))
    simulated = allocate(start, unsuitability, flows, anywhere, scenario.rules.neighbourhood, seed)
    return compare_with_baselines(region, start, region.last, simulated, seed)


def rows(model: str, seeds: Sequence[int]) -> Iterator[list[str]]:
    def row(title: str, runs: list[Comparison]) -> list[str]:
        merits = [run.simulated.figure_of_merit for run in runs]
        extremes = f" ({min(merits):.3f} to {max(merits):.3f})" if len(runs) > 1 else ""
        naive = (
            f"{scores.figure_of_merit:.3f}" for scores in (runs[0].random, runs[0].nearest_class)
        )
        return [title, *naive, f"{np.mean(merits):.3f}{extremes}"]

    yield ["case", "random", "nearest class", model]
    for case, years, test in FORECASTS:
        title = f"`{case}` {', '.join(map(str, years))} to {test}"
        yield row(title, [forecast(case, years, test, model, seed) for seed in seeds])
    yield row("`dongguan_flus` 2001 to 2006, held-out blocks", [blocks(model, s) for s in seeds])
    title = "`wuhan_plus` 2003 to 2013, fitted on the same period"
    yield row(title, [same_period(model, seed) for seed in seeds])
