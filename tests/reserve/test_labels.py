import numpy as np
import pytest
from made import box, codes, county, noise, raster, refusal, shapes
from sklearn.metrics import f1_score

import gengdi
from gengdi.learn import scores
from gengdi.reserve import validation
from gengdi.reserve.data.sample import draw_sample


def keys(folder, maps, **reserve):
    layers = {year: raster(folder / f"{year}.tif", np.uint8(own)) for year, own in maps.items()}
    return {
        "land": {"maps": layers, "cropland": 1},
        "reserve": {"square_m": 200, "model": "logistic"} | reserve,
    }


def sample_of(own):
    return draw_sample(gengdi.check(own).reserve.subject, 0)


def test_a_minimum_area_and_persistence_by_hand(tmp_path):
    maps = {
        2000: [[2, 2, 2, 2, 2, 2]] * 2,
        2005: [[1, 2, 1, 1, 1, 1], [2, 2, 2, 2, 1, 2]],
        2010: [[1, 2, 2, 2, 1, 1], [2, 2, 2, 2, 2, 2]],
    }

    def inflow(**label):
        return sample_of(keys(tmp_path, maps, **label)).inflow_ha.round(3).tolist()

    assert inflow() == [1, 2, 3, 0, 0, 0]
    assert inflow(min_inflow_m2=20_000) == [0, 2, 3, 0, 0, 0]
    assert inflow(persistent=True) == [1, 0, 2]
    assert "min_inflow_m2" in refusal(keys(tmp_path, maps, min_inflow_m2=40_000))
    del maps[2010]
    assert "three maps at least" in refusal(keys(tmp_path, maps, persistent=True))


@pytest.mark.parametrize(("dates", "learned"), [(4, set()), (5, {0})])
def test_a_persistent_label_that_needs_the_test_date_is_not_learned_from(tmp_path, dates, learned):
    sample = sample_of(keys(tmp_path, county(dates=dates)[0], persistent=True))
    assert set(sample.period[validation.known_before(sample, True)]) == learned


@pytest.mark.parametrize("year", [2015, 2020])
def test_projects_give_the_same_inflow_whether_the_map_is_from_before_or_after(tmp_path, year):
    land = np.tile([1, 1, 2, 2, 2, 2, 3, 3], (4, 1))
    land[:2, 3:5] = 1 if year == 2020 else 2
    projects = {"path": shapes([box(0, 3, 2, 5.2), box(2.1, 2.1, 2.3, 2.3)]), "years": [2015, 2020]}
    own = keys(tmp_path, {year: land}, inflow=projects | {"from": 2})
    assert sample_of(own).inflow_ha == pytest.approx([0, 2, 2.4, 0, 0, 0.04, 0, 0], rel=1e-4)
    subject = gengdi.check(own).reserve.subject
    assert codes(subject.land, 2015)[0].tolist() == [1, 1, 2, 2, 2, 2, 3, 3]
    assert codes(subject.land, 2020)[0].tolist() == [1, 1, 2, 1, 1, 2, 3, 3]
    assert "falls within `years`" in refusal(keys(tmp_path, {2018: land}, inflow=projects))


def test_one_map_and_projects_make_a_whole_run(tmp_path):
    wet = noise((60, 80), 2, 1)
    sites = np.argwhere((wet > 1) & (noise((60, 80), 0, 2) > 0.5))
    land = np.full((60, 80), 2)
    land[:, :5] = land[*sites.T] = 1
    projects = {"path": shapes([box(r, c, r + 1, c + 1) for r, c in sites]), "years": [2017, 2020]}
    own = keys(
        tmp_path, {2020: land}, inflow=projects, indicators=raster(tmp_path / "wet.tif", wet)
    )
    reserve = gengdi.run(own, tmp_path / "out").reserve
    assert reserve.blocks.average_precision > 3 * reserve.blocks.random_average_precision
    assert next(iter(reserve.importance)).name == "wet"
    assert (reserve.top_cells["wet"] > 1).all()
    assert (
        reserve.top_cells["probability"].tolist()
        == np.sort(reserve.chances, None)[:-21:-1].tolist()
    )
    assert "In the 3 years after 2020" in (tmp_path / "out/report.html").read_text("utf-8")


def test_scores_by_hand_and_by_search():
    rng = np.random.default_rng(0)
    chances = rng.random(300).round(1)
    labels = rng.random(300) < chances**2
    best = max(f1_score(labels, chances >= cut) for cut in np.unique(chances))
    assert scores.f1_score(
        labels, chances >= scores.best_f1_threshold(labels, chances)
    ) == pytest.approx(best)
    assert scores.top_precision(np.arange(100) % 2 == 1, np.arange(100), 0.05) == 3 / 5
    found = scores.reliability(np.array([True, False, True]), np.array([0.12, 0.14, 1]))
    assert np.allclose(found, [(0.13, 0.5, 2), (1, 1, 1)])


def test_the_papers_splits_and_the_zones_totals(tmp_path):
    own = keys(tmp_path, county((80, 100))[0], repeats=3, compare="boosted", suitable=0.5, grades=2)
    own["zones"] = shapes([box(0, 0, 80, 11), box(0, 11, 80, 100)], name=["small", "large"])
    reserve = gengdi.run(own | {"language": "zh"}, tmp_path / "out").reserve
    true, balanced = reserve.tests["boosted"].random_splits.values()
    assert balanced.all_positive == pytest.approx(2 / 3)
    assert true.all_positive < true.lower < true.mean < true.upper
    assert len(reserve.scores) == 8
    assert reserve.zones["expected_inflow_ha"].sum() == pytest.approx(
        reserve.total_expected_ha, rel=1e-5
    )
    assert reserve.zones["grade"].tolist() == [2, 1]
    assert reserve.suitable_land_use["area_ha"].sum() == pytest.approx(
        4 * reserve.suitable.sum(), rel=1e-4
    )
    assert sum(reserve.histogram[5:]) == reserve.suitable.sum() > 0


def test_projects_take_their_start_from_a_real_map_and_never_act_as_a_predictor(tmp_path):
    before = np.tile([1, 1, 2, 3, 2, 2], (2, 1))
    maps = {2014: before, 2024: np.tile([1, 1, 1, 3, 2, 2], (2, 1))}
    shapes([box(0, 0, 2, 4)]).to_file(path := tmp_path / "done.gpkg")
    own = keys(tmp_path, maps, inflow={"path": path, "layer": "done", "years": [2015, 2020]})
    own["land"] |= {"built": 3, "drivers": tmp_path / "*.gpkg"}
    inputs = gengdi.check(own)
    assert sample_of(own).inflow_ha == pytest.approx([0, 2, 0], rel=1e-4)
    assert inputs.reserve.subject.land.years == [2015, 2024] and not inputs.land.drivers
    for leak in (path, {"path": tmp_path / "2024.tif", "value": 1}):
        assert "give the answers away" in refusal(
            own | {"reserve": own["reserve"] | {"indicators": leak}}
        )
    assert gengdi.check(own | {"reserve": own["reserve"] | {"indicators": tmp_path / "2014.tif"}})
    own["land"]["drivers"] = path
    assert "leak the outcome" in refusal(own)


@pytest.mark.parametrize("seed", range(4))
def test_buffered_folds_are_even(seed):
    blocks = validation.Blocks.of(np.ones((70, 95), bool), 7, seed)
    assert blocks.buffer > 3
    assert np.bincount(blocks.folds.ravel()).min() >= blocks.folds.size / 4
