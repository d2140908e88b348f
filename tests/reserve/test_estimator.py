import copy
import doctest
import pickle

import numpy as np
import pandas as pd
import pytest
import rioxarray
import xarray as xr
from made import box, county, raster, shapes
from sklearn.naive_bayes import GaussianNB

import gengdi
from gengdi.reserve import ReserveModel, estimator, validation

MAPS, DRIVER = county()
KINDS = np.uint8(DRIVER > 0)
QUICK = {"model": "logistic", "cropland": 1, "square_m": 200}


@pytest.fixture
def paths(tmp_path):
    maps = {year: raster(tmp_path / f"{year}.tif", values) for year, values in MAPS.items()}
    return maps, raster(tmp_path / "height.tif", DRIVER)


def opened(path, **options):
    with rioxarray.open_rasterio(path, **options) as array:
        return array.load()


def test_the_example_in_the_docstring_runs():
    failed, attempted = doctest.testmod(estimator)
    assert attempted and not failed


@pytest.mark.parametrize("keys", [{}, {"model": "mlp", "square_m": 200, "min_inflow_m2": 15_000}])
def test_the_same_seed_gives_the_numbers_of_the_command(paths, keys):
    maps, driver = paths
    land = {"maps": maps, "drivers": driver, "cropland": 1}
    step = gengdi.compute({"seed": 3, "land": land, "reserve": keys}).reserve
    model = ReserveModel(cropland=1, seed=3, **keys).fit(maps, [driver])
    xr.testing.assert_identical(model.predict(), step.probability())
    xr.testing.assert_identical(model.probability_5_years(), step.probability_5_years())
    xr.testing.assert_identical(model.expected_inflow(), step.expected_inflow())
    assert model.importance == step.importance
    pd.testing.assert_frame_equal(model.validate(), step.scores)


@pytest.mark.parametrize("masked", [False, True])
def test_arrays_give_what_their_files_give_and_are_not_altered(paths, masked):
    maps, driver = paths
    expected = ReserveModel(**QUICK).fit(maps, driver).predict()
    arrays = {np.int64(year): opened(path, masked=masked) for year, path in reversed(maps.items())}
    height = opened(driver, masked=masked)
    before = copy.deepcopy([*arrays.values(), height])
    for drivers in (height, [height], {"height": height}, xr.Dataset({"height": height})):
        model = ReserveModel(**QUICK | {"cropland": np.array([1])}).fit(arrays, drivers)
        xr.testing.assert_identical(model.predict(), expected)
    assert "height" in [factor.name for factor in model.importance]
    for array, original in zip([*arrays.values(), height], before, strict=True):
        xr.testing.assert_identical(array, original)


def test_plain_arrays_with_gaps_need_only_a_cell_size():
    maps = {year: np.ma.masked_array(values, DRIVER < -1) for year, values in MAPS.items()}
    drivers = [np.where(DRIVER > 1.5, np.nan, DRIVER), DRIVER[::-1]]
    drivers.append({"path": KINDS, "categorical": True})
    with pytest.raises(gengdi.InputError, match="resolution"):
        ReserveModel(**QUICK).fit(maps, drivers)
    model = ReserveModel(**QUICK, resolution=100).fit(maps, drivers)
    is_unmapped = (DRIVER < -1).reshape(20, 2, 25, 2).all(axis=(1, 3))
    assert np.array_equal(np.isnan(model.predict()), is_unmapped)
    assert [factor.categorical for factor in model.importance if factor.is_layer].count(False) == 2


def test_a_legend_tells_the_cropland_and_projects_replace_a_second_map(paths):
    maps, _ = paths
    expected = ReserveModel(**QUICK).fit(maps).predict()
    model = ReserveModel("logistic", legend="CLCD", square_m=200)
    xr.testing.assert_identical(model.fit(maps).predict(), expected)
    projects = {"path": shapes([box(5, 5, 25, 30)]), "years": (2010, 2014)}
    model = ReserveModel(**QUICK, inflow=projects).fit({2010: maps[2010]})
    assert model.trained.years == 4
    assert model.expected_inflow().sum() > 0


def test_fit_and_predict_run_no_held_out_test(paths, monkeypatch):
    for name in ("on_blocks", "on_next_period", "on_random_splits", "SpatialFolds.of"):
        monkeypatch.delattr(f"{validation.__name__}.{name}")
    assert ReserveModel(**QUICK, repeats=5).fit(*paths).predict().max() > 0


def test_a_second_fit_replaces_the_first_and_a_prediction_is_the_callers_to_change(paths):
    maps, _ = paths
    earlier = {year: maps[year] for year in (2000, 2005)}
    model = ReserveModel(**QUICK).fit(maps)
    model.predict()[:] = -1
    assert model.predict().min() >= 0
    fresh = ReserveModel(**QUICK).fit(earlier)
    xr.testing.assert_identical(model.fit(earlier).predict(), fresh.predict())
    assert model.validate()["test"].tolist() == ["blocks"]


def test_a_saved_a_pickled_and_a_copied_model_predict_the_same(paths, tmp_path):
    model = pickle.loads(pickle.dumps(ReserveModel(**QUICK))).fit(*paths)
    copies = [pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    model.save(tmp_path / "model.npz")
    loaded = ReserveModel(cropland=1, square_m=200, trained=tmp_path / "model.npz").fit(*paths)
    for other in (*copies, loaded, copy.deepcopy(loaded)):
        xr.testing.assert_identical(other.predict(), model.predict())
    pd.testing.assert_frame_equal(copies[0].validate(), model.validate())
    with pytest.raises(gengdi.InputError, match="cannot be tested"):
        loaded.validate()


def test_a_scikit_learn_classifier_is_left_unfitted_and_is_not_saved(paths, tmp_path):
    classifier = GaussianNB()
    model = ReserveModel(**QUICK | {"model": classifier}).fit(*paths)
    assert not hasattr(classifier, "classes_")
    with pytest.raises(gengdi.InputError, match="only the built-in models"):
        model.save(tmp_path / "model.npz")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"model": "svm"}, "choose from auto"),
        ({"geohash": 12}, "geohash"),
        ({"seed": -1}, "seed"),
        ({"legend": "modis"}, "legend"),
        ({"squares_m": 100}, "did you mean `square_m`"),
        ({"geohash": 6, "square_m": 100}, "not both"),
        ({"drivers": []}, "give drivers to `fit`"),
    ],
)
def test_a_faulty_parameter_is_refused(keys, cause):
    with pytest.raises(gengdi.InputError, match=cause):
        ReserveModel(**keys)


def test_faulty_maps_and_use_before_fit_are_refused(paths):
    maps, model = paths[0], ReserveModel(**QUICK)
    for method in (model.predict, model.expected_inflow, model.validate, lambda: model.save("x")):
        with pytest.raises(gengdi.InputError, match="not fitted"):
            method()
    with pytest.raises(gengdi.InputError, match="which classes are cropland"):
        ReserveModel().fit(maps)
    for faulty in ({2000: maps[2000]}, list(maps.values()), {}, None):
        with pytest.raises(gengdi.InputError, match=r"land\.maps"):
            model.fit(faulty)
