"""The threshold and the number of iterations that best repeat the last period learned from."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from gengdi.change.allocation.msvm import Automaton
from gengdi.change.models.settings import MsvmSettings
from gengdi.change.suitability.scoring import Suitability, as_chances
from gengdi.core import progress
from gengdi.geo.legend import NO_CLASS
from gengdi.land.flows.permissions import Permissions
from gengdi.land.maps import ClassMap, Land, keep
from gengdi.learn.splits import block_folds

MAX_TURNS, PATIENT_TURNS = 4, 0.3  # times that a cell takes part, on average
FIRST_THRESHOLD = 2.6  # times the chance that as many cells pass as did change
THRESHOLD_STEP, MAX_THRESHOLDS = 1.3, 3
PROBED = 20_000
MAX_CELLS = 600_000  # beyond this, some blocks stand for the map


@dataclass(frozen=True)
class Calibration:
    threshold: float
    iterations: int
    years: int
    """That the iterations stand for."""
    lee_sallee: float
    """Intersection over union of the simulated and the observed change."""

    def iterations_in(self, years: int) -> int:
        return round(self.iterations * years / self.years)


def calibrate(suitability: Suitability, settings: MsvmSettings) -> Calibration:
    record = suitability.record
    land, observed = record.starts[-1], record.outcomes[-1]
    start, classes = land.last, len(land.legend)
    seen = (start != NO_CLASS) & (observed != NO_CLASS)
    known = keep(
        start, seen & (block_folds(seen, int(seen.sum()) // MAX_CELLS + 1, record.seed) == 0)
    )
    automaton = Automaton(
        suitability, land, Permissions.of(known, np.ones((classes,) * 2, bool)), settings
    )
    changed = int(np.sum((known != observed) & (known != NO_CLASS)))
    years = record.land.years[-1] - land.years[-1]

    def attempt(threshold: float) -> Calibration:
        now, hits, union, best = start.copy(), 0, changed, Calibration(threshold, 0, years, 0)
        most = settings.iterations or round(MAX_TURNS / settings.pace)
        with progress.task(f"Calibrating with a threshold of {threshold:.2f}"):
            steps = islice(automaton.iterate(now, threshold, record.seed), most)
            for count, cells in enumerate(steps, 1):
                hits += int(np.sum(now.take(cells) == observed.take(cells)))
                union += int(np.sum(start.take(cells) == observed.take(cells)))
                if hits / max(union, 1) > best.lee_sallee or settings.iterations:
                    best = Calibration(threshold, count, years, hits / max(union, 1))
                elif hits and count > 1.2 * best.iterations + PATIENT_TURNS / settings.pace:
                    break
        return best

    if settings.threshold:
        return attempt(settings.threshold)
    first = FIRST_THRESHOLD * _passing_chance(automaton, start, changed)
    tried = {step: attempt(round(first * THRESHOLD_STEP**step, 4)) for step in (0, 1)}
    while len(tried) < MAX_THRESHOLDS:
        best = max(tried, key=lambda step: tried[step].lee_sallee)
        if min(tried) < best < max(tried):
            break
        step = best + (1 if best == max(tried) else -1)
        tried[step] = attempt(round(first * THRESHOLD_STEP**step, 4))
    return max(tried.values(), key=lambda own: own.lee_sallee)


def _passing_chance(automaton: Automaton, start: ClassMap, changed: int) -> float:
    count = len(automaton.cells)
    if not count:
        return 1
    some = np.arange(0, count, count // PROBED + 1)
    chances = as_chances(automaton.costs(start, some))
    chances[np.arange(len(some)), start.take(automaton.cells[some])] = 0
    return float(np.quantile(chances.max(axis=1), 1 - changed / count))


def run_period(
    suitability: Suitability,
    land: Land,
    permissions: Permissions,
    settings: MsvmSettings,
    years: int,
) -> tuple[ClassMap, Calibration]:
    """Calibrates, and simulates so many years from this land's last map."""
    calibration, now = calibrate(suitability, settings), land.last.copy()
    automaton = Automaton(suitability, land, permissions, settings)
    automaton.run(
        now, calibration.threshold, suitability.record.seed, range(calibration.iterations_in(years))
    )
    return now, calibration
