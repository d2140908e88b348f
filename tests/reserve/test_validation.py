import numpy as np
import pytest
from made import box, county, raster, shapes

import gengdi
from gengdi.reserve import validation
from gengdi.reserve.data.sample import draw_sample


def keys(folder, maps, **reserve):
    layers = {
        year: raster(folder / f"{year}.tif", np.uint8(values)) for year, values in maps.items()
    }
    return {
        "land": {"maps": layers, "cropland": 1},
        "reserve": {"square_m": 200, "model": "logistic"} | reserve,
    }


def sample_of(project):
    return draw_sample(gengdi.check(project).reserve.dataset, 0)


@pytest.mark.parametrize(("dates", "learned"), [(4, set()), (5, {0})])
def test_a_persistent_label_that_needs_the_test_date_is_not_learned_from(tmp_path, dates, learned):
    sample = sample_of(keys(tmp_path, county(dates=dates)[0], persistent=True))
    assert set(sample.period[validation.known_before(sample, True)]) == learned


def test_the_papers_splits_and_the_zones_totals(tmp_path):
    project = keys(
        tmp_path, county((80, 100))[0], repeats=3, compare="boosted", suitable=0.5, grades=2
    )
    project["zones"] = shapes([box(0, 0, 80, 11), box(0, 11, 80, 100)], name=["small", "large"])
    reserve = gengdi.run(project | {"language": "zh"}, tmp_path / "out").reserve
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


@pytest.mark.parametrize("seed", range(4))
def test_buffered_folds_are_even(seed):
    folds = validation.SpatialFolds.of(np.ones((70, 95), bool), 7, seed)
    assert folds.buffer > 3
    assert np.bincount(folds.of_unit.ravel()).min() >= folds.of_unit.size / 4
