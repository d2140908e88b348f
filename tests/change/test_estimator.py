import copy
import doctest
import pickle

import numpy as np
import pandas as pd
import pytest
import rioxarray
import xarray as xr
from affine import Affine
from made import NAMES, box, county, project, raster, shapes
from sklearn.naive_bayes import GaussianNB

import gengdi
from gengdi import InputError
from gengdi.change import LandChangeModel, estimator
from gengdi.change.models.by_cell import CellModel
from gengdi.geo import masks

MAPS, DRIVER = county()
LAST = np.bincount(MAPS[2010].ravel())[1:]
HALVES = shapes([box(0, 0, 40, 25), box(0, 25, 40, 50)], name=["west", "east"])
WEST = shapes([box(0, 0, 40, 25)])


@pytest.fixture(scope="module")
def land(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps")
    return project(folder, classes=NAMES, drivers=raster(folder / "pull.tif", DRIVER))["land"]


@pytest.fixture(scope="module")
def model(land):
    return LandChangeModel("logistic", classes=NAMES).fit(land["maps"], [land["drivers"]])


def plain(values):
    return xr.DataArray(values, dims=("y", "x"))


def test_the_documented_example_runs():
    outcome = doctest.testmod(estimator)
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize(
    ("keys", "scenario", "zones"),
    [
        ({"model": "auto"}, {}, None),
        ({"model": GaussianNB()}, {"demand": "markov", "demand_by_zone": True}, HALVES),
        (
            {"model": "logistic", "neighbourhood_radius": 2, "patch_size": "observed"},
            {"restricted": {"path": WEST, "to": "built"}, "scale": {"to": 1, "by": 0.5}},
            HALVES,
        ),
        (
            {
                "model": "msvm",
                "allocation": "msvm",
                "msvm": {"samples": 300, "c": 8, "gamma": 0.5, "pace": 0.2},
            },
            {},
            None,
        ),
    ],
    ids=["auto", "by zone", "scenario", "msvm"],
)
def test_the_same_seed_gives_the_numbers_of_the_step(land, keys, scenario, zones):
    change = {"years": [2015, 2020]} | keys | scenario
    step = gengdi.compute({"seed": 5, "zones": zones, "land": land, "change": change}).change
    arrays = {year: rioxarray.open_rasterio(path) for year, path in land["maps"].items()}
    drivers = {"pull": rioxarray.open_rasterio(land["drivers"], masked=True)}
    fitted = LandChangeModel(seed=5, classes=NAMES, **keys).fit(arrays, drivers, zones=zones)
    simulated = fitted.simulate([2015, 2020], **scenario)
    for year in (2015, 2020):
        assert np.array_equal(simulated.sel(year=year), step.map(year))
    assert simulated.rio.crs == arrays[2010].rio.crs
    assert simulated.rio.transform() == arrays[2010].rio.transform()
    assert fitted.probability("built").equals(step.probability("built"))
    assert fitted.contributions["share"].equals(step.contributions["share"])
    assert fitted.validate().scores == step.validation.scores


def test_fitting_trains_once_and_simulating_never(land, monkeypatch):
    trainings, learn = [], CellModel.learn
    monkeypatch.setattr(CellModel, "learn", lambda *given: trainings.append(1) or learn(*given))
    fitted = LandChangeModel("logistic").fit(land["maps"])
    first, _, again = (fitted.simulate(year) for year in (2015, 2030, 2015))
    assert len(trainings) == 1
    assert first.dims == ("y", "x") and first.equals(again)


def test_demand_is_a_dict_a_series_or_a_table(model):
    cells = LAST + np.array([-70, -30, 100])
    by_code = dict(zip(NAMES, cells, strict=True))
    table = pd.DataFrame([{"year": 2020} | by_code])
    for demand in (by_code, pd.Series(cells, NAMES.values()), table, table.set_index("year")):
        simulated = model.simulate(2020, demand)
        assert np.bincount(simulated.values.ravel())[1:].tolist() == cells.tolist()


def test_plain_arrays_with_gaps_and_any_codes_are_left_as_they_are():
    gap = np.indices(DRIVER.shape)[0] < 5
    maps = {year: np.where(gap, np.nan, 10 * classes) for year, classes in MAPS.items()}
    drivers = [plain(np.where(gap[::-1], np.nan, DRIVER)), DRIVER**2]
    before = copy.deepcopy([*maps.values(), *drivers])
    fitted = LandChangeModel("logistic").fit(maps, drivers)
    simulated = fitted.simulate(2020, restricted={"path": gap[::-1], "value": 1})
    assert np.array_equal(before, [*maps.values(), *drivers], equal_nan=True)
    assert np.array_equal(simulated == simulated.rio.nodata, gap)
    assert set(np.unique(simulated.values[~gap])) == {10, 20, 30}
    assert np.array_equal(simulated[-5:], maps[2010][-5:])
    assert np.array_equal(np.isnan(fitted.probability(30)), gap)
    assert any("has no value in" in note.en for note in fitted.notes)


def test_a_layer_without_georeferencing_takes_the_grid_of_the_maps(model):
    mask = np.indices(DRIVER.shape)[1] < 25
    by_mask = model.simulate(2020, restricted={"path": plain(mask), "value": 1, "to": "built"})
    assert by_mask.equals(model.simulate(2020, restricted={"path": WEST, "to": "built"}))


def test_a_saved_model_serves_the_estimator_and_the_step(tmp_path, land, model):
    model.save(path := tmp_path / "model.npz")
    assert repr(model) == "<LandChangeModel logistic>"
    loaded = LandChangeModel(trained=path).fit(land["maps"], land["drivers"])
    step = gengdi.compute({"land": land, "change": {"years": 2020, "trained": path}}).change
    assert loaded.simulate(2020).equals(model.simulate(2020))
    assert step.map(2020).equals(model.simulate(2020))
    with pytest.raises(InputError, match="cannot be tested"):
        loaded.validate()
    with pytest.raises(InputError, match="only the built-in models"):
        LandChangeModel(GaussianNB()).fit(land["maps"]).save(path)


def test_a_fitted_model_can_be_pickled(model):
    assert pickle.loads(pickle.dumps(model)).simulate(2020).equals(model.simulate(2020))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda _: LandChangeModel("deep"), "no model 'deep'; choose from auto"),
        (lambda _: LandChangeModel(seed=-1), "seed"),
        (lambda _: LandChangeModel(runs=3), "unknown parameter runs"),
        (lambda _: LandChangeModel(allocation="msvm"), 'needs model = "msvm"'),
        (lambda _: LandChangeModel().simulate(2020), "not fitted"),
        (lambda _: LandChangeModel().probability(1), "not fitted"),
        (lambda _: LandChangeModel().validate(), "not fitted"),
        (lambda _: LandChangeModel().fit({2000: plain(MAPS[2000])}), "two maps or more"),
        (lambda model: model.simulate(2010), "2010 is not after the last land map"),
        (lambda model: model.simulate(2020, model="mlp"), "unknown parameter model"),
        (lambda model: model.simulate(2020, {1: 5, 2: 5, 3: 5}), "1,985 too few"),
        (lambda model: model.simulate(2020, restricted="none.shp"), "no such file"),
        (lambda model: model.simulate(2020, allowed={"lake": []}), "no class lake"),
    ],
)
def test_a_wrong_call_is_explained(model, call, cause):
    with pytest.raises(InputError, match=cause):
        call(model)


@pytest.mark.parametrize("names", [{}, {"y": "lat", "x": "lon"}])
@pytest.mark.parametrize("is_cut", [False, True])
def test_results_have_the_coordinates_of_the_maps(names, is_cut, monkeypatch):
    monkeypatch.setattr(masks, "MIN_CELLS_SAVED", 0)
    coords = {"y": np.linspace(36, 36.011, 40), "x": np.linspace(116, 116.013, 50)}
    maps = {year: plain(codes).assign_coords(coords) for year, codes in MAPS.items()}
    maps = {year: codes.rio.write_crs(4326).rename(names).T for year, codes in maps.items()}
    inside = np.zeros(DRIVER.shape, bool)
    inside[8:32, 10:40] = True
    fitted = LandChangeModel("logistic", boundary=inside if is_cut else None).fit(maps)
    land = {"maps": maps, "boundary": inside if is_cut else None}
    step = gengdi.compute({"land": land, "change": {"years": 2020, "model": "logistic"}}).change
    for result in (fitted.simulate([2020])[0], fitted.probability(3), step.map(2020)):
        assert (result - maps[2010]).shape == ((24, 30) if is_cut else (40, 50))


def test_a_result_lines_up_with_the_file_that_rioxarray_opens(tmp_path):
    transform = Affine(0.00026949458, 0, 116.1234, 0, -0.00026949458, 36.4321)
    paths = {year: tmp_path / f"{year}.tif" for year in MAPS}
    for year, path in paths.items():
        plain(MAPS[year]).rio.write_crs(4326).rio.write_transform(transform).rio.to_raster(path)
    simulated = LandChangeModel("logistic").fit(paths).simulate(2020)
    with rioxarray.open_rasterio(paths[2010]) as observed:
        assert (simulated != observed[0]).shape == (40, 50)


@pytest.mark.parametrize("nodata", [0, 255])
@pytest.mark.parametrize("dtype", [bool, "int8"])
def test_a_mask_does_not_inherit_the_nodata_of_its_map(nodata, dtype):
    maps = {year: plain(codes) for year, codes in MAPS.items()}
    high = plain(np.median(DRIVER) < DRIVER).astype(dtype) + (dtype is not bool)
    inherited = high.assign_attrs(_FillValue=np.uint8(nodata))
    one, other = (LandChangeModel("logistic").fit(maps, [mask]) for mask in (high, inherited))
    assert one.notes == other.notes
    assert one.probability(3).equals(other.probability(3))


def test_a_message_names_a_driver_in_memory(land):
    with pytest.raises(InputError, match=r"rain \(land.drivers\): is an array with no cells"):
        LandChangeModel("logistic").fit(land["maps"], {"rain": DRIVER[:0]})
