"""The reserve step: validate, learn from all periods, and map the coming one."""

from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gengdi import progress
from gengdi.errors import InputError
from gengdi.geo.grid import Grid
from gengdi.geo.land import Land
from gengdi.geo.tiles import Tile
from gengdi.geo.write import to_data_array
from gengdi.learn.choice import ModelChoice, choose
from gengdi.learn.splits import block_folds
from gengdi.notes import Notes
from gengdi.reserve import validation
from gengdi.reserve.indicators import UnitTile, map_unit_tiles
from gengdi.reserve.inflow import InflowModel, Scores
from gengdi.reserve.models import AUTO, MODELS
from gengdi.reserve.sample import Sample, draw_sample
from gengdi.reserve.settings import ReserveSettings
from gengdi.reserve.units import OnPixels, Units, assign_pixels, choose_grid
from gengdi.reserve.validation import InflowScores

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class ReservePlan:
    grid: Grid
    kind: str
    model: ModelChoice


@dataclass(frozen=True)
class Potential:
    """For the period after the last map, taken to be as long as the last one."""

    model: str
    units: Units
    chances: NDArray[np.float32]
    """Per unit, that it gains any cropland; NaN outside the mapped area."""
    expected_ha: NDArray[np.float32]
    blocks: InflowScores
    next_period: InflowScores | None
    """Needs three maps."""

    @property
    def strictest_test(self) -> InflowScores:
        return self.next_period or self.blocks

    @property
    def total_expected_ha(self) -> float:
        return float(np.nansum(self.expected_ha, dtype=np.float64))

    @property
    def on_pixels(self) -> OnPixels:
        return OnPixels(self.units, self.chances)

    def probability(self) -> "xr.DataArray":
        return to_data_array(self.chances, self.units.grid, np.nan, "probability")

    def expected_inflow(self) -> "xr.DataArray":
        return to_data_array(self.expected_ha, self.units.grid, np.nan, "expected_inflow_ha")


def plan_reserve(land: Land, settings: ReserveSettings, notes: Notes) -> ReservePlan:
    cropland = land.legend.having("cropland")[: len(land.legend)]
    flows = (land.cells(land.maps[start], land.maps[end]) for start, end in land.periods)
    if not any(each[np.ix_(~cropland, cropland)].any() for each in flows):
        raise InputError(
            "no cell became cropland between any two maps, so there is no inflow to learn from. "
            "Check land.cropland"
        )
    return ReservePlan(*choose_grid(land, settings, notes), choose(settings.model, MODELS, AUTO))


def assess(land: Land, plan: ReservePlan, seed: int) -> Potential:
    units = assign_pixels(land, plan.grid, plan.kind)
    mapped = np.zeros(units.shape, bool)
    mapped.ravel()[units.of_pixel[land.mapped]] = True
    sample = draw_sample(land, units, int(mapped.sum()), seed)
    for_calibration = block_folds(mapped, 4, seed + 1).ravel() == 0
    has_past = bool(sample.period.any())

    with progress.task(f"Training {plan.model.name}", validation.FOLDS + has_past + 1) as advance:

        def train(rows: Sample) -> InflowModel:
            model = InflowModel(land, rows, for_calibration[rows.unit], plan.model, seed)
            advance()
            return model

        blocks = validation.on_blocks(sample, block_folds(mapped, validation.FOLDS, seed), train)
        next_period = validation.on_next_period(sample, train) if has_past else None
        model = train(sample)
    del sample

    planes = np.zeros((3, *units.shape), np.float32)

    def predict(tile: Tile) -> None:
        if mapped[tile.window].any():
            own = UnitTile(land, units, tile)
            scores = model.score(own.indicators(land.years[-1]).take(own.mapped))
            planes[:, *tile.window][:, mapped[tile.window]] = astuple(scores)

    map_unit_tiles(predict, land, units, "Scoring units")
    scores = Scores(*planes[:, mapped])
    chances, expected_ha = np.full((2, *units.shape), np.nan, np.float32)
    chances[mapped] = scores.chances()
    expected_ha[mapped] = chances[mapped] * scores.area_given_inflow_ha
    return Potential(plan.model.name, units, chances, expected_ha, blocks, next_period)
