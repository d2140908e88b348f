"""Keys that would leak the test period into training, or that have no effect."""

import numpy as np
import pytest
from made import (
    box,
    county,
    crop_project,
    notes_text,
    parcels,
    project,
    raster,
    refusal,
    shapes,
    soil_project,
    soil_samples,
    whole,
)

import gengdi

CODES = {1: "0101", 2: "0404", 3: "0701"}


def test_no_field_of_a_later_survey_is_a_driver_before_its_year(tmp_path):
    maps = {year: cells[:12, :12] for year, cells in county()[0].items()}
    layers = {year: parcels(cells, CODES, GDDB=8 * (cells == 1)) for year, cells in maps.items()}

    def keys(*drivers):
        drivers = [{"path": layers[year], "field": "GDDB"} | more for year, more in drivers]
        return project(tmp_path, layers, resolution=100, drivers=drivers)

    assert "leak the outcome" in refusal(keys((2010, {})))
    assert "leak the outcome" in refusal(keys((2000, {}), (2010, {"year": 2005})))
    assert "same name for 2000" in refusal(keys((2005, {"year": 2005})))
    named = {year: {"path": layer, "field": "DLBM"} for year, layer in layers.items()}
    same = keys((2000, {"field": "dlbm"}))
    same["land"]["maps"] = named
    assert "is one of the land maps" in refusal(same)
    inflow = {"path": shapes([box(0, 0, 2, 2)]), "years": [2005, 2010]}
    one = keys((2010, {}))["land"] | {"maps": {2010: layers[2010]}}
    assert "same name for 2005" in refusal({"land": one, "reserve": {"inflow": inflow}})
    (grades,) = gengdi.check(keys((2000, {}), (2010, {"year": 2010}))).land.drivers
    assert np.array_equal(whole(grades.values), 8 * (maps[2010] == 1))


def test_a_maps_own_band_is_no_driver_and_another_band_is(tmp_path):
    maps, pull = county()
    stack = raster(tmp_path / "stack.tif", np.float32([*maps.values(), pull]))
    layers = {year: {"path": stack, "band": band} for band, year in enumerate(maps, 1)}
    assert gengdi.check(project(tmp_path, layers, drivers={"path": stack, "band": 4})).land.drivers
    pattern = {"path": tmp_path / "st*.tif", "band": 4}
    assert gengdi.check(project(tmp_path, layers, drivers=pattern)).land.drivers
    last = {"path": tmp_path / "lu2010.tif", "band": 1}
    assert "leak the outcome" in refusal(project(tmp_path, drivers=last))


def test_a_pattern_takes_no_layer_of_the_account(tmp_path):
    maps, pull = county()
    raster(tmp_path / "pull.tif", pull)
    grades = raster(tmp_path / "grades.tif", np.uint8(8 * (maps[2010] == 1)))
    keys = project(tmp_path, cropland=1, drivers=tmp_path / "*.tif")
    keys |= {"reserve": {"indicators": tmp_path / "*.tif"}, "balance": {"quality": grades}}
    inputs = gengdi.check(keys)
    assert [layer.name for layer in inputs.land.drivers] == ["pull"]
    assert [layer.name for layer in inputs.reserve.dataset.declared] == ["lu2000", "pull (3)"]


def test_nodata_holds_for_samples_and_fields(tmp_path):
    table = soil_samples()[0]
    table.loc[:4, "om"] = -1
    assert (
        gengdi.check(soil_project({"path": table, "nodata": -1})).soil.first.samples.used.sum()
        == 55
    )
    halves = shapes([box(0, 0, 40, 25), box(0, 25, 40, 50)], ph=[6.5, 0])
    land = gengdi.check(
        project(tmp_path, drivers={"path": halves, "field": "ph", "nodata": 0})
    ).land
    assert whole(land.drivers[0].values)[0, [0, 40]] == pytest.approx([6.5, np.nan], nan_ok=True)


def test_keys_that_nothing_uses_are_named(tmp_path):
    keys = project(tmp_path, cropland=1, resolution=90) | crop_project(tmp_path, epochs=3)
    keys["change"]["minutes"], keys["reserve"] = 2, {"minutes": 2}
    notes = notes_text(gengdi.check(keys))
    assert "nothing uses crops.epochs, change.minutes, reserve.minutes." in notes
    assert "land.resolution is not used" in notes
    keys = project(tmp_path, cropland=1) | {"reserve": {"model": "safe", "minutes": 2}}
    keys["balance"] = {"max_slope": 20, "min_site_ha": 2}
    del keys["change"]
    assert "nothing uses balance.min_site_ha." in notes_text(gengdi.check(keys))


def test_a_key_of_a_models_own_table_is_sent_there(tmp_path):
    keys = project(tmp_path)
    keys["change"]["epochs"] = 5
    assert "belongs under [change.craunet]" in refusal(keys)


def test_a_saved_crop_model_stands_beside_the_commonest_class(tmp_path):
    keys = crop_project(tmp_path)["crops"]
    model = gengdi.run({"crops": keys}, tmp_path / "first").folder / "crops" / "model.npz"
    wrong = raster(tmp_path / "wrong.tif", np.zeros((96, 128), np.uint8), nodata=255)
    again = {"image": keys["image"], "bands": keys["bands"], "trained": model, "test_labels": wrong}
    test = gengdi.compute({"crops": again}).crops.test
    assert (test.naive_accuracy, test.beats_baselines) == (1, False)


def test_fresh_drops_an_interrupted_training(tmp_path, monkeypatch):
    from gengdi.workflow import runner

    folder = runner.results_folder({}, tmp_path / "out").checkpoints
    folder.mkdir(parents=True)
    (folder / "crops.pt").touch()
    monkeypatch.setattr(runner, "run_steps", lambda *_: 1 / 0)
    for fresh in (False, True):
        with pytest.raises(ZeroDivisionError):
            gengdi.run(project(tmp_path), tmp_path / "out", fresh=fresh)
        assert (folder / "crops.pt").exists() != fresh
