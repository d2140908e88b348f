"""The reserve step: validate, learn from all periods, and map the coming one."""

import time
from dataclasses import dataclass, replace

import numpy as np

from gengdi.core import progress
from gengdi.core.arrays import Mask
from gengdi.core.errors import InputError, about
from gengdi.core.notes import Notes
from gengdi.geo.zones import Zones
from gengdi.land.exchange import Forecast, NetShares, ReserveScores
from gengdi.land.screen.inputs import final_screen
from gengdi.land.screen.settings import ScreenSettings
from gengdi.learn.checkpoints import Checkpoints
from gengdi.learn.encoding import count_categories, note_merged_categories
from gengdi.learn.splits import block_folds
from gengdi.reserve import validation
from gengdi.reserve.data.dataset import Subject
from gengdi.reserve.data.indicators import RING, UnitTile, map_unit_tiles
from gengdi.reserve.data.sample import Sample, draw_sample
from gengdi.reserve.forecast_level import level_of
from gengdi.reserve.inflow import InflowModel
from gengdi.reserve.level import Level
from gengdi.reserve.mapping import Mapped, map_units
from gengdi.reserve.models.base import Budget, Learner
from gengdi.reserve.models.choice import choose_learners
from gengdi.reserve.result import ReserveResult, Tests
from gengdi.reserve.saved import Learned, load_learned
from gengdi.reserve.settings import ReserveSettings
from gengdi.reserve.validation import Blocks
from gengdi.runtime.tiles import Tile
from gengdi.step import Context

MIN_BLOCKS = 40
# The subject holds what the first three name.
NOT_READ_IN_TRAINING = ("indicators", "table", "inflow", "suitable", "grades", "level")


@dataclass(frozen=True)
class ReservePlan:
    subject: Subject
    settings: ReserveSettings
    models: list[Learner]
    """The one that maps, then those to compare."""
    blocks: Blocks
    saved: Learned | None = None
    zones: Zones | None = None


def plan_reserve(
    subject: Subject, settings: ReserveSettings, seed: int, notes: Notes
) -> ReservePlan:
    models = choose_learners(settings)
    # Few blocks would make a noisy test, and the features' own ring is little to leak through.
    room = int((subject.units.mapped.sum() / MIN_BLOCKS) ** 0.5 / validation.BUFFERS_PER_BLOCK)
    window = max(min(2 * RING + 1, room), *(own.window for own in models))
    wanted = window if settings.buffer is None else settings.buffer
    blocks = Blocks.of(subject.units.mapped, wanted, seed)
    if blocks.buffer < wanted and (settings.buffer or any(own.halo for own in models)):
        notes.add(
            f"The region is too small for a buffer of {wanted} cells around the reserve's test "
            f"blocks, so it is {blocks.buffer}.",
            f"研究区较小，后备资源检验区块的缓冲带由 {wanted} 个格网缩小为 {blocks.buffer} 个。",
        )
    for driver in subject.land.drivers:
        note_merged_categories(driver.name, driver.categories, notes)
    for indicator in subject.declared:
        if indicator.categorical:
            note_merged_categories(indicator.name, count_categories(indicator.values), notes)
    if not settings.trained:
        return ReservePlan(subject, settings, models, blocks)
    with about(settings.trained.name):
        return ReservePlan(
            subject, settings, models, blocks, load_learned(settings.trained, subject)
        )


def units_with_inflow(subject: Subject) -> Mask:
    """Per period, row and column."""
    if not subject.periods:
        raise InputError("`persistent` needs a map after the period, so three maps at least")
    gained = np.zeros((len(subject.periods), *subject.units.shape), bool)

    def find(tile: Tile) -> Mask:
        own = UnitTile(subject, tile)
        return np.reshape([own.inflow_ha(each) > 0 for each in subject.periods], (-1, *tile.shape))

    def take(tile: Tile, found: Mask) -> None:
        gained[:, *tile.window] = found

    map_unit_tiles(find, subject, "Looking for inflow", take=take)
    return gained


class Study:
    def __init__(self, plan: ReservePlan, sample: Sample, seed: int) -> None:
        self._plan, self._sample, self._seed = plan, sample, seed
        self._for_calibration = block_folds(plan.subject.units.mapped, 4, seed + 1) == 0
        self._known = validation.known_before(sample, plan.subject.persistent)
        self._tests = validation.FOLDS + bool(self._known.any()) + 2 * plan.settings.repeats

    def train(self, model: Learner, rows: Mask, checkpoints: Checkpoints) -> InflowModel:
        budget = Budget(checkpoints, 1 / (self._tests + 1))
        return InflowModel(
            self._plan.subject, self._sample, rows, self._for_calibration, model, self._seed, budget
        )

    def test(self, model: Learner, checkpoints: Checkpoints) -> Tests:
        began, sample, known = time.perf_counter(), self._sample, self._known
        with progress.task(f"Testing {model.name}", self._tests) as advance:

            def train(rows: Mask) -> InflowModel:
                trained = self.train(model, rows, checkpoints)
                advance()
                return trained

            blocks = validation.on_blocks(sample, self._plan.blocks, train)
            next_period = chances = None
            if known.any():
                shape = self._plan.subject.units.shape
                next_period, chances = validation.on_next_period(sample, known, train, shape)
            repeats = self._plan.settings.repeats
            splits = validation.on_random_splits(sample, repeats, train, self._seed)
            return Tests(blocks, next_period, splits, time.perf_counter() - began, chances)


def _learn(
    plan: ReservePlan, seed: int, checkpoints: Checkpoints
) -> tuple[dict[str, Tests], Learned, Mapped]:
    subject, first, learned, tests = plan.subject, plan.models[0], plan.saved, {}
    if learned is None:
        sample = draw_sample(subject, seed, whole=any(own.halo for own in plan.models))
        study = Study(plan, sample, seed)
        tests = {own.name: study.test(own, checkpoints) for own in plan.models}
        with progress.task(f"Training {first.name}"):
            model = study.train(first, np.ones(len(sample.unit), bool), checkpoints)
        del sample, study
        start, end = subject.last_period
        learned = Learned(first.name, model, first.halo, end - start)
    return tests, learned, map_units(subject, learned.model, learned.reach, seed)


def _at_level(tests: Tests, level: Level) -> Tests:
    """The test of the next period expects what the forecast would have expected."""
    if not tests.next_period or level.held_out_ha is None:
        return tests
    return replace(tests, next_period=replace(tests.next_period, expected_ha=level.held_out_ha))


def predict_reserve(plan: ReservePlan, context: Context) -> ReserveResult:
    zones, exchange, forecast = plan.zones, context.exchange, context.exchange.get(Forecast)
    assert zones
    seed, checkpoints, years = (
        context.project.seed,
        context.checkpoints,
        plan.saved.years if plan.saved else None,
    )
    level = level_of(plan.subject, plan.settings, years, zones, forecast, exchange.get(NetShares))
    settings = {key: own for key, own in plan.settings if key not in NOT_READ_IN_TRAINING}
    tests, learned, mapped = checkpoints.cache.result(
        "reserve",
        "reserve model and map",
        lambda: (plan.subject.identity, settings, plan.blocks, seed),
        lambda: _learn(plan, seed, checkpoints),
    )
    tests = {name: _at_level(each, level) for name, each in tests.items()}
    learned, buffer = plan.saved or learned, plan.blocks.buffer
    screen = final_screen(exchange, context.notes)
    min_probability = context.project.section_of(ScreenSettings).min_probability
    result = ReserveResult(
        plan.subject,
        plan.settings,
        zones,
        learned,
        tests,
        buffer,
        mapped,
        level,
        screen,
        min_probability,
    )
    # With `persistent` or given projects, the test may be of another period than the last.
    is_last = forecast and plan.subject.last_period == forecast.projection.land.periods[-1]
    exchange.put(
        ReserveScores(result.score_on_pixels, result.held_out_on_pixels if is_last else None)
    )
    return result
