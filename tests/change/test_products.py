"""Ensembles, the model comparison, and files that come from other programs or go to them."""

import json

import numpy as np
import pandas as pd
import pytest
import rasterio
from affine import Affine
from made import (
    NAMES,
    NORTH,
    WEST,
    box,
    codes,
    county,
    noise,
    project,
    raster,
    read,
    refusal,
    said,
    shapes,
)
from sklearn.metrics import roc_auc_score

import gengdi
from gengdi.change.allocation.ensemble_noise import calibrate_spread, disturbed
from gengdi.change.validation.roc import growth_curves
from gengdi.cli import main

MAPS, DRIVER = county((60, 80))


def keys(folder, **change):
    drivers = [
        raster(folder / "pull.tif", DRIVER),
        raster(folder / "idle.tif", noise((60, 80), 3, 7)),
    ]
    found = project(folder, MAPS, classes=NAMES, cropland=1, drivers=drivers)
    found["change"] |= change
    return found


def test_an_ensemble_gives_chances_and_limits_around_the_scenarios_map(tmp_path):
    zones = shapes([box(0, 0, 60, 40), box(0, 40, 60, 80)], name=["west", "east"])
    own = keys(tmp_path, runs=12) | {"zones": zones, "language": "zh"}
    change = gengdi.run(own, tmp_path / "out").change
    end, chances = change.map(2020).values, read(tmp_path / "out/change/baseline/chance_2020.tif")
    assert np.array_equal(end, gengdi.compute(keys(tmp_path) | {"zones": zones}).change.map(2020))
    # The runs draw the region's amount too, around the scenario's own.
    assert 0 < abs(chances.sum() / (end != MAPS[2010]).sum() - 1) < 0.25
    assert np.array_equal(chances, change.chance_of_change(2020))
    losses = pd.read_csv(tmp_path / "out/change/losses.csv")
    halves = np.hsplit((MAPS[2010] == 1) & (end != 1), 2)
    assert losses["lost_ha"].tolist() == pytest.approx([half.sum() for half in halves], rel=1e-4)
    expected = [half.sum() for half in np.hsplit(chances * (MAPS[2010] == 1), 2)]
    assert losses["mean_ha"].tolist() == pytest.approx(expected, rel=1e-4)
    assert losses.eval("lower_ha < mean_ha < upper_ha").all()


@pytest.mark.parametrize("true", [0.3, 1.5])
def test_calibration_finds_the_spread_that_made_a_synthetic_observation(true):
    costs = np.uint16(2048 * (6 + noise((240, 240), 2, 0)))[..., None]
    start = np.zeros((240, 240), np.uint8)

    def simulate(spread, seed):
        own = disturbed(costs, spread, seed)[..., 0]
        return np.uint8(own < np.quantile(own, 0.1))

    found = calibrate_spread(start, simulate(true, 99), simulate(0, 0), simulate, 100)
    assert found == pytest.approx(true, rel=0.35)


def test_auc_is_scikit_learns_on_the_cells_that_could_change():
    rng = np.random.default_rng(0)
    start, costs = (
        rng.integers(3, size=5000, dtype="u1"),
        rng.integers(50, size=(5000, 3), dtype="u2"),
    )
    end = np.where((start == 0) & (costs[:, 2] < rng.integers(30, size=5000)), np.uint8(2), start)
    end[:100] = 255
    could = (start == 0) & (end != 255)
    ((grown, curve),) = growth_curves(costs, start, end).items()
    assert (grown, curve.gained_cells) == (2, (end[could] == 2).sum())
    assert curve.area == pytest.approx(roc_auc_score(end[could] == 2, -1.0 * costs[could, 2]))


def test_one_command_puts_several_models_to_the_same_test(tmp_path, capsys):
    own, out = keys(tmp_path), tmp_path / "out"
    maps = [str(path) for path in own["land"]["maps"].values()]
    flags = [
        "--years",
        "2020",
        "--model",
        "logistic",
        "--compare",
        "mlp",
        "Logistic",
        "--out",
        str(out),
    ]
    assert main(["change", *maps, "--drivers", *map(str, own["land"]["drivers"]), *flags]) == 0
    table = pd.read_csv(out / "change/comparison.csv", index_col="model")
    alone = gengdi.compute(keys(tmp_path, model="mlp")).change.validation
    assert sorted(table.index) == ["logistic", "mlp"] and "AUC" in capsys.readouterr().out
    expected = [alone.scores.simulated.figure_of_merit, alone.auc]
    assert table.loc["mlp", ["figure_of_merit", "auc"]].tolist() == pytest.approx(
        expected, abs=1e-6
    )
    curve = pd.read_csv(out / "change/roc.csv").query("model == 'mlp' and code == 3")
    area = np.trapezoid(curve["hit_rate"], curve["false_alarm_rate"])
    assert area == pytest.approx(curve["auc"].iloc[0], abs=0.005)
    assert (out / "report.html").read_text("utf-8").count("<polyline") == 4


def test_exported_probabilities_give_the_same_map_in_place_of_the_model(tmp_path):
    first = gengdi.run(keys(tmp_path), tmp_path / "a").change
    files = {code: tmp_path / f"a/change/probability_{code}.tif" for code in NAMES}
    assert np.allclose(sum(map(read, files.values())), 1, atol=0.001)
    assert np.array_equal(first.probability("built"), read(files[3]))
    shares = pd.read_csv(tmp_path / "a/change/contributions.csv").set_index(["class", "factor"])[
        "share"
    ]
    assert shares["built"].idxmax() == "pull" and shares["cropland", "pull"] < 0.1
    again = gengdi.run(keys(tmp_path, model="auto", probabilities=files), tmp_path / "b")
    assert np.array_equal(again.change.map(2020), first.map(2020))
    assert (
        json.loads((tmp_path / "b/summary.json").read_text("utf-8"))["change"]["validation"] is None
    )
    assert "gengdi cannot test" in (tmp_path / "b/report.html").read_text("utf-8")


def test_one_class_of_probabilities_in_bytes_places_that_class(tmp_path):
    north = raster(tmp_path / "p.tif", np.uint8(np.where(np.indices((60, 80))[0] < 15, 250, 3)))
    results = gengdi.compute(keys(tmp_path, model="auto", probabilities={"built": north}))
    grown = (results.change.map(2020).values == 3) & (MAPS[2010] != 3)
    assert grown[:15].sum() > 100 and not grown[15:].any()
    assert "No probability is given for 1 (cropland), 2 (grass)" in said(results.inputs)
    assert "not both" in refusal(keys(tmp_path, probabilities={"built": north}))
    negative = {"built": tmp_path / "pull.tif"}
    assert "which is no probability" in refusal(
        keys(tmp_path, model="auto", probabilities=negative)
    )


@pytest.mark.parametrize("height", [-100, 100])
def test_ascii_grids_hold_what_the_geotiff_does(tmp_path, height):
    where = {"transform": Affine(100, 0, WEST, 0, height, NORTH), "nodata": 0}
    maps = {y: raster(tmp_path / f"{y}.tif", np.triu(own, -40), **where) for y, own in MAPS.items()}
    own = project(tmp_path, maps)
    own["change"]["ascii"] = True
    folder = gengdi.run(own, tmp_path / "out").folder / "change/baseline"
    with rasterio.open(folder / "2020.asc") as text, rasterio.open(folder / "2020.tif") as tiff:
        expected = tiff.read(1, masked=True).astype(int).filled(-9999)[:: -np.sign(height)]
        assert np.array_equal(text.read(1), expected)
        assert sorted(text.bounds) == sorted(tiff.bounds)
        assert text.crs.to_dict() == tiff.crs.to_dict()


def test_ascii_grids_of_oblong_cells_are_refused_before_training(tmp_path):
    oblong = Affine(100, 0, WEST, 0, -60, NORTH)
    own = project(
        tmp_path, {y: raster(tmp_path / f"{y}.tif", m, transform=oblong) for y, m in MAPS.items()}
    )
    own["change"]["ascii"] = True
    assert "needs square cells" in refusal(own)


def test_reclassifying_merges_codes_and_leaves_a_background_out(tmp_path):
    maps = {year: np.pad(np.uint8([0, 11, 12, 51])[own], 4) for year, own in MAPS.items()}
    layers = maps | {
        2000: {"path": raster(tmp_path / "old.tif", np.pad(MAPS[2000], 4)), "reclass": {3: 51}}
    }
    own = project(tmp_path, layers, reclass={"*": 0, "5*": 1}, classes={0: "other", 1: "urban"})
    land = gengdi.check(own).land
    for year, original in MAPS.items():
        assert np.array_equal(codes(land, year), np.pad(1 * (original == 3), 4, constant_values=-1))
    own["land"]["reclass"] = {"*": 0, 7: 1}
    assert "land.reclass: names none of the maps' codes" in refusal(own)


def test_a_scenarios_own_rules_do_not_reach_the_comparison(tmp_path):
    rough = {"rough": {"model": "mlp", "neighbourhood_weights": {3: 2}, "patch_seeds": 0}}
    plain, beside = (
        gengdi.compute(keys(tmp_path, compare="mlp", scenarios=own)).change for own in ({}, rough)
    )
    assert plain.comparison["figure_of_merit"].equals(beside.comparison["figure_of_merit"])
