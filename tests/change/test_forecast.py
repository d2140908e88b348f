import numpy as np
import pytest
from made import NAMES, box, county, noise, project, raster, shapes
from sklearn.naive_bayes import GaussianNB

import gengdi
from gengdi.change.suitability.scoring import Suitability
from gengdi.change.validation.held_out import ValidationSetup, held_out_test
from gengdi.runtime import threads, tiles

MAPS, DRIVER = county((80, 100), dates=4)


def keys(folder, years=(2000, 2005, 2010), driver=DRIVER, maps=MAPS, **change):
    drivers = [
        raster(folder / "pull.tif", driver),
        raster(folder / "noise.tif", noise((80, 100), 3, 7)),
    ]
    settings = project(folder, {year: maps[year] for year in years}, drivers=drivers, classes=NAMES)
    settings["change"] |= change
    return settings


@pytest.mark.parametrize(
    "model", ["auto", "boosted", "forest", "mlp", "logistic", GaussianNB()], ids=str
)
def test_every_model_forecasts_a_synthetic_rule(tmp_path, model):
    change = gengdi.compute(keys(tmp_path, model=model) | {"seed": 3}).change
    scores = change.validation.scores
    assert (change.validation.method, change.validation.start_year) == ("hindcast", 2005)
    assert scores.simulated.figure_of_merit > 4 * scores.random.figure_of_merit
    assert scores.simulated.quantity_disagreement == 0
    shares = {factor.name: share for factor, share in change.models[0].importance.items()}
    assert shares["pull"] > 3 * shares["noise"]


def test_two_maps_are_validated_on_blocks(tmp_path):
    validation = gengdi.compute(keys(tmp_path, (2000, 2005))).change.validation
    assert validation.method == "blocks"
    assert validation.scores.beats_baselines
    assert validation.scores.simulated.cells == 8000


def test_a_hindcast_sees_only_the_totals_of_the_test_date(tmp_path):
    """Moving the cells of the last map about must not move one simulated cell."""
    predicted = []
    shuffled = np.random.default_rng(0).permutation(MAPS[2010].ravel()).reshape(80, 100)
    for last in (MAPS[2010], shuffled):
        inputs = gengdi.check(keys(tmp_path, maps=MAPS | {2010: last}))
        scenario = inputs.change.scenarios[0]
        setup = ValidationSetup.of(scenario.settings, scenario.rules)
        validation = held_out_test(inputs.land, inputs.zones, scenario.model, setup, 0)
        predicted.append(np.isin(validation.outcomes, [1, 3, 4]))
    assert np.array_equal(*predicted)


def test_a_model_sees_nothing_of_what_happened_in_held_out_blocks(tmp_path):
    held_out, costs = np.indices((80, 100))[1] < 40, []
    for later in (MAPS[2005], np.where(held_out, MAPS[2015], MAPS[2005])):
        inputs = gengdi.check(keys(tmp_path, (2000, 2005), maps=MAPS | {2005: later}))
        learned = Suitability.learn(
            inputs.land, inputs.change.scenarios[0].model, 0, area=~held_out
        )
        costs.append(learned.costs(inputs.land.until(2000), held_out))
    assert np.array_equal(*costs)


def test_results_depend_on_the_seed_and_not_on_tiles_or_threads(tmp_path, monkeypatch):
    def run(seed):
        settings = keys(tmp_path, model="auto") | {"seed": seed, "reserve": {}}
        settings["land"]["cropland"] = 1
        results = gengdi.compute(settings)
        learned = Suitability.learn(
            results.inputs.land, results.inputs.change.scenarios[0].model, seed
        )
        return results.change.map(2020).values, results.reserve.probabilities, learned.costs()

    first, other_seed = run(0), run(1)
    monkeypatch.setattr(tiles, "TILE_SHAPE", (33, 47))
    with threads.limited(3):
        again = run(0)
    assert np.array_equal(first[0], again[0])
    assert np.array_equal(first[1], again[1], equal_nan=True)
    assert np.array_equal(first[2], again[2])
    assert not np.array_equal(first[0], other_seed[0])


def test_gaps_in_a_driver_and_an_earlier_map_leave_no_holes(tmp_path):
    gap = np.indices((80, 100))[0] < 20
    maps = MAPS | {
        2005: raster(tmp_path / "part.tif", np.where(gap, np.uint8(9), MAPS[2005]), nodata=9)
    }
    simulated = gengdi.compute(
        keys(tmp_path, driver=np.where(gap, np.nan, DRIVER), maps=maps)
    ).change.map(2020)
    assert np.isin(simulated, [1, 2, 3]).all()
    assert (simulated.values != MAPS[2010])[gap].any()


@pytest.mark.parametrize("year", [2000, 2005, 2010])
def test_a_class_of_one_date_only(tmp_path, year):
    odd = MAPS[year].copy()
    odd[:3, :3] = 8
    project_keys = keys(tmp_path, maps=MAPS | {year: odd})
    project_keys["land"]["classes"] = NAMES | {8: "solar farm"}
    change = gengdi.compute(project_keys).change
    assert change.land.legend.codes == (1, 2, 3, 8)
    assert np.isin(change.map(2020), [1, 2, 3, 8]).all()


def test_restrictions_hold_for_all_transitions_or_chosen_ones(tmp_path):
    west = shapes([box(0, 0, 80, 50)])
    scenarios = {
        "all": {"restricted": west},
        "towns": {"restricted": {"path": west, "to": "built", "outside": True}, "model": "mlp"},
    }
    change = gengdi.compute(keys(tmp_path, scenarios=scenarios)).change
    free, locked, towns = (change.map(2020, name).values for name in ("baseline", *scenarios))
    start = MAPS[2010]
    assert np.array_equal(locked[:, :50], start[:, :50])
    assert not ((towns == 3) & (start != 3))[:, 50:].any()
    assert ((towns == 1) & (start == 2))[:, 50:].any()
    assert len({tuple(np.bincount(end.ravel())) for end in (free, locked, towns)}) == 1
    assert [model.name for model in change.models] == ["logistic", "mlp"]


def test_a_map_with_fewer_cells_than_folds(tmp_path):
    maps = {2000: np.uint8([[1, 1]]), 2005: np.uint8([[1, 2]])}
    change = gengdi.compute(project(tmp_path, maps)).change
    assert change.map(2020).values.tolist() == [[2, 2]]
    assert change.validation.scores.simulated.cells == 2
