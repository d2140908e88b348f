import numpy as np
import pyproj
import pytest
from affine import Affine
from made import CRS, TRANSFORM, county, project, raster, refusal, said
from scipy.ndimage import distance_transform_cdt
from sklearn.naive_bayes import GaussianNB

import gengdi
from gengdi.learn.checkpoints import Checkpoints
from gengdi.reserve import validation
from gengdi.reserve.data.geohash import decode, world_grid
from gengdi.reserve.data.indicators import UnitTile
from gengdi.reserve.data.sample import draw_sample
from gengdi.reserve.inflow import InflowModel
from gengdi.reserve.models.base import Budget
from gengdi.runtime.tiles import Tile

MAPS, DRIVER = county((120, 150))
FINE = TRANSFORM @ Affine.scale(0.3)


def geohash(latitude, longitude, precision):
    """By bisection, as Geohash is defined."""
    spans, bits = [[-180.0, 180.0], [-90.0, 90.0]], ""
    for position in range(5 * precision):
        span, value = spans[position % 2], (longitude, latitude)[position % 2]
        upper = value >= sum(span) / 2
        span[not upper] = sum(span) / 2
        bits += str(int(upper))
    digits = (int(bits[i : i + 5], 2) for i in range(0, len(bits), 5))
    return "".join("0123456789bcdefghjkmnpqrstuvwxyz"[digit] for digit in digits)


def keys(folder, maps=MAPS, transform=FINE, crs=CRS, drivers=(), **reserve):
    layers = {
        y: raster(folder / f"{y}.tif", m, transform=transform, crs=crs) for y, m in maps.items()
    }
    return {"land": {"maps": layers, "cropland": 1, "drivers": list(drivers)}, "reserve": reserve}


def units_of(inputs):
    return inputs.reserve.subject.units


def test_units_are_geohash_cells(tmp_path):
    assert geohash(57.64911, 10.40744, 11) == "u4pruydqqvj"  # the example that Wikipedia gives
    assert world_grid(7).affine.a == -world_grid(7).affine.e == 360 / 2**18
    units = units_of(gengdi.check(keys(tmp_path)))
    rows, columns = np.indices((30, 30)).reshape(2, -1)
    to_degrees = pyproj.Transformer.from_crs(CRS, 4326)
    x, y = FINE @ (columns + 0.5, rows + 0.5)
    of_pixels = [geohash(*at, 7) for at in zip(*to_degrees.transform(y, x), strict=True)]
    unit_rows, unit_columns = np.divmod(units.of_pixel[rows, columns], units.shape[1])
    longitudes, latitudes = units.grid.affine @ (unit_columns + 0.5, unit_rows + 0.5)
    assert of_pixels == [geohash(*at, 7) for at in zip(latitudes, longitudes, strict=True)]
    assert units.keys(units.of_pixel[rows, columns])["geohash"].tolist() == of_pixels
    assert np.array_equal(decode(units.grid, 7, of_pixels), [unit_rows, unit_columns])
    assert len(set(of_pixels)) == len(set(units.of_pixel[rows, columns]))


def test_indicators_and_inflow_by_hand(tmp_path):
    start = np.uint8([[1, 2, 2, 2], [1, 2, 3, 3]])
    end = np.uint8([[1, 1, 2, 2], [2, 1, 3, 3]])
    height = raster(tmp_path / "h.tif", np.float32([[1, 3, 5, np.nan], [1, 3, 5, 5]]))
    soil = {
        "path": raster(tmp_path / "s.tif", np.uint8([[7, 8, 9, 9], [8, 8, 7, 7]])),
        "categorical": True,
    }
    inputs = gengdi.check(
        keys(tmp_path, {2000: start, 2005: end}, TRANSFORM, CRS, [height, soil], square_m=200)
    )
    tile = UnitTile(inputs.reserve.subject, Tile(0, 0, 1, 2))
    assert tile.inflow_ha((2000, 2005)) == pytest.approx([2, 0])
    first, second = tile.indicators(2000), tile.indicators(2005)
    assert first.open_ha == pytest.approx([2, 4])
    assert first.of_drivers.tolist() == [[2, 5], [1, 0], [8, 7]]
    assert first.edge == pytest.approx([2 * (2 / 9) / 4, 0])
    assert first.of_map[4:7].tolist() == [[0.5, 0], [0.5, 0.5], [0, 0.5]]
    assert first.of_map[9:12].tolist() == [[0.25] * 2, [0.5] * 2, [0.25] * 2]
    assert (first.lately_lost.tolist(), second.lately_lost.tolist()) == ([0, 0], [0.25, 0])


@pytest.mark.parametrize("model", ["auto", "boosted", "logistic", "mlp", GaussianNB()], ids=str)
def test_every_model_ranks_a_synthetic_rule_and_sizes_it(tmp_path, model):
    reserve = gengdi.compute(keys(tmp_path, model=model)).reserve
    for test in (reserve.blocks, reserve.next_period):
        assert test.average_precision > test.random_average_precision + 0.15
    assert reserve.blocks.observed_ha == pytest.approx(
        ((MAPS[2005] != 1) & (MAPS[2010] == 1)).sum() * 0.09, rel=1e-4
    )
    assert reserve.blocks.expected_ha == pytest.approx(reserve.blocks.observed_ha, rel=0.1)
    assert reserve.blocks.whole_unit_ha > 3 * reserve.blocks.observed_ha
    chances = reserve.probability()
    assert chances.rio.crs.to_epsg() == 4326
    assert 0 <= chances.min() <= chances.max() <= 1


def test_a_unit_of_cropland_alone_cannot_gain_any(tmp_path):
    reserve = gengdi.compute(keys(tmp_path, {y: MAPS[y] for y in (2005, 2010)})).reserve
    units = reserve.units.of_pixel
    full = np.setdiff1d(units, units[MAPS[2010] != 1])
    assert len(full)
    assert not reserve.chances.ravel()[full].any()
    assert not np.isnan(reserve.on_pixels[:, :]).any()
    assert reserve.next_period is None


def test_no_test_trains_on_what_it_scores(tmp_path):
    plan = gengdi.check(keys(tmp_path, model="logistic", buffer=2)).reserve
    sample, seen = draw_sample(plan.subject, 0), []
    mapped, budget = plan.subject.units.mapped, Budget(Checkpoints(), 1)

    def train(rows):
        seen.append(rows)
        return InflowModel(
            plan.subject, sample, rows, plan.blocks.folds == 0, plan.models[0], 0, budget
        )

    validation.on_blocks(sample, plan.blocks, train)
    validation.on_next_period(sample, validation.known_before(sample, False), train, mapped.shape)
    for fold, rows in enumerate(seen[:3]):
        apart = distance_transform_cdt(~(mapped & (plan.blocks.folds == fold)))
        assert apart.take(sample.unit[rows]).min() == 3
    assert set(sample.period[seen[3]]) == {0}


def test_coarse_maps_and_maps_without_a_crs_get_units_that_fit(tmp_path):
    coarse = TRANSFORM @ Affine.scale(3)
    assert gengdi.check(keys(tmp_path, transform=coarse)).reserve.subject.units.kind == "Geohash 6"
    assert "set geohash = 6" in refusal(keys(tmp_path, transform=coarse, geohash=7))
    unplaced = gengdi.check(keys(tmp_path, crs=None))
    assert units_of(unplaced).kind == "150 m x 150 m"
    assert "squares in place of Geohash" in said(unplaced)


def test_without_inflow_there_is_nothing_to_learn(tmp_path):
    land = project(tmp_path, cropland=2)["land"]
    assert "no cell became cropland" in refusal({"land": land, "reserve": {}})


@pytest.mark.parametrize("gaining", [2005, 2010])
def test_a_single_cell_of_inflow_is_enough_to_run(tmp_path, gaining):
    maps = {year: np.full((12, 12), 2, np.uint8) for year in MAPS}
    for row, (year, own) in enumerate(maps.items()):
        own[row] = 3
        own[8, 8] = 1 if year >= gaining else 2
    reserve = gengdi.compute(keys(tmp_path, maps)).reserve
    assert 0 <= reserve.total_expected_ha < 1
