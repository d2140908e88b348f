"""Loaded results against those of the run that wrote them, and how both show in a notebook."""

import json
import pickle
import re
import shutil
import subprocess
import sys
from operator import attrgetter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import rioxarray
import xarray as xr
from made import (
    CRS,
    box,
    county,
    crop_project,
    project,
    raster,
    read,
    shapes,
    soil_project,
    soil_samples,
)

import gengdi
from gengdi.report.notebook.loaded import LoadedResult, Record

OLDER = Path(__file__).parent / "stored" / "run_of_format_1"
ZONES = ["0101", "NA", "=x"]
TABLES = {
    "balance": "table totals lost_to past past_totals past_lost_to transfers sites lost_crops"
    " soil_grades backtest.table",
    "change": "transitions flows landscape contributions losses comparison roc"
    " validation.landscape",
    "crops": "scores areas.by_class areas.by_zone",
    "reserve": "cells indicators suitable_land_use zones top_cells scores",
    "soil": "samples scores zones at",
    "screen": "table",
}
FIGURES = {
    "balance": "left_out no_reserve not_backtested accounts cropland_outside_zones_ha"
    " backtest.years backtest.sites",
    "change": "validation.method validation.auc validation.quantity_accuracy"
    " validation.scores.simulated.figure_of_merit validation.scores.random.kappa"
    " validation.scores.by_window validation.scores.naive_merit validation.scores.beats_baselines",
    "crops": "model test.held_out test.scores.kappa test.scores.matrix test.naive_accuracy"
    " areas.adjusted areas.points areas.unmapped.area_ha classifier.classes_",
    "reserve": "model buffer min_probability total_expected_ha importance suitable"
    " blocks.average_precision blocks.reliability next_period.naive_precision",
    "soil": "weights mapped_mean variogram.range_m folds.scores folds.baselines blocks.coverage"
    " blocks.beats_mean exploration.statistics.skewness",
}


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Names that look like numbers, blanks, formulas and markup, in a project in Chinese."""
    folder, (maps, driver), (samples, heights) = (
        tmp_path_factory.mktemp("a"),
        county(),
        soil_samples(),
    )
    for classes in maps.values():
        classes[:4, :4] = 0
    maps = {year: raster(folder / f"{year}.tif", maps[year], nodata=0) for year in maps}
    names = {1: "007", 2: "None", 3: "<b>$楼$"}
    drivers = [{"path": raster(folder / "driver.tif", driver), "name": "zone"}]
    keys = project(folder, maps, classes=names, cropland=1, built=3, reclaimable=2, drivers=drivers)
    keys["change"] |= {"influence": True, "compare": ["logistic"], "scenarios": {"严控": {}}}
    strips = [box(0, 0, 40, 15), box(0, 15, 40, 30), box(0, 30, 40, 50)]
    at = samples[["x", "y"]][:3].assign(plot=["001", "NA", ""], depth=[1, 2, 3])
    soil = {
        "points": samples.assign(**{"<i>pH": samples["om"] / 4}),
        "target": [{"column": "om", "unit": "g/kg"}, "<i>pH"],
        "covariates": [raster(folder / "heights.tif", heights)],
        "at": at,
    }
    keys |= {"name": "<script>县", "language": "zh", "area_unit": "mu"}
    keys |= {"zones": shapes(strips, name=ZONES), "soil": soil | {"crs": CRS, "model": "forest"}}
    return gengdi.run(keys | {"reserve": {"model": "logistic", "square_m": 200}}, folder / "out")


@pytest.fixture
def copied(awkward, tmp_path):
    """The results alone, in another place."""
    ignore = shutil.ignore_patterns(".gengdi")
    return shutil.copytree(awkward.folder, tmp_path / "results", ignore=ignore)


def names_of(live, by_step):
    steps = (step for step in by_step if getattr(live, step))
    return [f"{step}.{name}" for step in steps for name in by_step[step].split()]


def maps_of(results):
    year = 2030 if results.crops else 2020
    yield results.change.map(year)
    yield from map(results.change.probability, ["built", "cropland", 2])
    yield from (results.reserve.probability(), results.reserve.probability_5_years())
    yield results.reserve.expected_inflow()
    yield from map(results.soil.map, ["grade", "extrapolation"])
    for soil in results.soil.properties.values():
        yield from map(soil.map, ["prediction", "std", "lower", "upper"])
    if results.crops:
        yield from (results.crops.map(), results.crops.confidence())
        yield from (results.change.map(2025, "protect"), results.change.chance_of_change(2030))


def assert_same_table(loaded, live, name):
    if live is None:
        assert loaded is None, name
    elif live.empty:
        assert loaded.empty and list(loaded) == list(live), name
    else:
        pd.testing.assert_frame_equal(loaded, live, rtol=1e-6, atol=1e-6, obj=name)


def assert_loads_as_it_ran(live):
    loaded = gengdi.load(live.folder)
    assert loaded.folder == live.folder and loaded.scores == live.scores
    assert list(loaded.steps) == list(live.steps)
    faults = []
    for name in names_of(live, TABLES):
        try:
            assert_same_table(*map(attrgetter(name), (loaded, live)), name)
        except AssertionError as error:
            faults.append(f"{name}: {error}")
    assert not faults, "\n".join(faults)
    for name in names_of(live, FIGURES):
        np.testing.assert_equal(*map(attrgetter(name), (loaded, live)), name)
    for one, other in zip(maps_of(loaded), maps_of(live), strict=True):
        xr.testing.assert_equal(one, other)
        assert (one.dtype, one.name, one.rio.crs) == (other.dtype, other.name, other.rio.crs)
        np.testing.assert_equal([one.attrs, one.encoding], [other.attrs, other.encoding])
    for method in ("on_map", "sites_on_map"):
        one, other = (getattr(results.balance, method)() for results in (loaded, live))
        assert_same_table(*(frame.drop(columns="geometry") for frame in (one, other)), method)
        assert one.crs == other.crs and one.geom_equals(other).all()
    assert repr(loaded) == repr(live) and loaded._repr_html_() == live._repr_html_()


def test_the_demo_loads_as_it_ran(demo):
    assert_loads_as_it_ran(demo)
    assert gengdi.load(demo.folder.parent).folder == demo.folder


def test_awkward_names_load_as_they_ran(awkward, copied):
    assert_loads_as_it_ran(awkward)
    loaded = gengdi.load(copied)
    assert loaded.crops is None and set(loaded.balance.table["zone"]) == set(ZONES)
    assert list(loaded.soil.properties) == list(awkward.soil.properties) == ["om", "i_pH"]
    for name, soil in awkward.soil.properties.items():
        assert_same_table(loaded.soil.properties[name].at, soil.at, name)
    assert np.array_equal(
        loaded.change.influence["zone"], awkward.change.influence["zone"][:, :], equal_nan=True
    )
    assert pickle.loads(pickle.dumps(loaded)).scores == awkward.scores


def test_a_run_without_a_cell_size_or_a_soil_map_loads(tmp_path):
    samples = soil_samples()[0].assign(clay=np.arange(60.0))
    soil = soil_project(samples, model="forest", covariates=["clay"])
    maps = {year: xr.DataArray(classes, dims=("y", "x")) for year, classes in county()[0].items()}
    for name, keys in (
        ("soil", soil),
        ("change", project(tmp_path, {}) | {"land": {"maps": maps}}),
    ):
        live = gengdi.run(keys, tmp_path / name)
        loaded = gengdi.load(live.folder)
        for table in names_of(live, TABLES):
            assert_same_table(*map(attrgetter(table), (loaded, live)), table)
        assert repr(loaded) == repr(live) and loaded.balance is loaded.screen is None
    assert "cells change class" in repr(loaded)
    assert np.array_equal(loaded.change.map(2020), live.change.map(2020))
    with pytest.raises(gengdi.InputError, match="there is no map"):
        gengdi.load(tmp_path / "soil").plot()


def test_loading_imports_no_learner_and_writes_nothing(demo):
    script = f"""
import sys, gengdi
results = gengdi.load({str(demo.folder)!a})
results._repr_html_(), results.balance.backtest, results.balance.on_map(), results.soil.map()
results.change.probability("built"), results.crops.map(), results.reserve.importance
assert not sys.modules.keys() & {{"torch", "numba", "lightgbm", "sklearn"}}
"""
    before = {path: path.stat().st_mtime_ns for path in demo.folder.rglob("*")}
    subprocess.run([sys.executable, "-c", script], check=True)
    assert before == {path: path.stat().st_mtime_ns for path in demo.folder.rglob("*")}


def test_the_results_of_an_earlier_release_load():
    loaded, summary = gengdi.load(OLDER), json.loads((OLDER / "summary.json").read_bytes())
    merit = summary["change"]["validation"]["scores"]["figure_of_merit"]
    assert loaded.change.validation.scores.simulated.figure_of_merit == merit
    assert "'method': 'hindcast'" in repr(loaded.change.validation)
    assert len(loaded.scores) == 4 and loaded.scores[2].value == merit
    built = summary["change"]["demand_cells"]["baseline"]["2030"]["5"]
    assert int((loaded.change.map(2030) == 5).sum()) == built
    lost = loaded.balance.table.groupby(["scenario", "year"])["lost_ha"].sum()
    assert np.allclose(lost, loaded.balance.totals["lost_ha"]) and loaded.balance.backtest is None
    assert f"{lost['baseline', 2030]:.1f} ha" in repr(loaded)
    with pytest.raises(gengdi.InputError, match=r"probability_5\.tif is missing"):
        loaded.change.probability("built")


def test_a_step_without_a_class_of_its_own_has_its_files(awkward):
    step = LoadedResult(gengdi.load(awkward.folder)._run, "change", Record(runs=3))
    assert step.runs == 3 and {"runs", "flows"} <= set(dir(step))
    assert_same_table(step.flows, awkward.change.flows, "flows")
    xr.testing.assert_equal(step.raster("baseline/2020"), awkward.change.map(2020))


@pytest.mark.parametrize(
    "text, words",
    [
        (None, "holds no results"),
        ("", "damaged"),
        ("[1]", "damaged"),
        ('{"format_version": 1, "name": "a"}', "damaged"),
        ('{"format_version": 1, "name": "a", "soil": {}}', "damaged"),
        ('{"format_version": 2}', "later gengdi"),
    ],
)
def test_a_folder_without_a_sound_summary_is_refused(tmp_path, text, words):
    if text is not None:
        (tmp_path / "summary.json").write_text(text)
    with pytest.raises(gengdi.InputError, match=words):
        gengdi.load(tmp_path)


def test_what_the_files_lack_is_named(copied):
    loaded = gengdi.load(copied)
    (copied / "change" / "flows.csv").unlink()
    (copied / "balance" / "sites.gpkg").write_text("{}")
    # GDAL would open any format under this name, such as a VRT with its own sources.
    raster(copied / "reserve" / "probability.tif", np.ones((2, 2), "u1"), driver="HFA")
    faults = {
        "`inputs` is not in": lambda: loaded.inputs,
        "`land` is not in.*transitions": lambda: loaded.change.land,
        "`flows` is not in": lambda: loaded.change.flows,
        "its years are 2020": lambda: loaded.change.map(2021),
        "the scenarios are baseline, 严控": lambda: loaded.balance.plot(2020, "other"),
        "no ensemble": lambda: loaded.change.chance_of_change(2020),
        "only prediction": lambda: loaded.soil.map("mean"),
        r"sites\.gpkg": loaded.balance.sites_on_map,
        r"probability\.tif": loaded.reserve.probability,
    }
    for words, use in faults.items():
        with pytest.raises(gengdi.InputError, match=words):
            use()
    assert not hasattr(loaded, "inputs") and "flows" in loaded._repr_html_()


def test_files_of_a_later_run_are_not_mixed_in(copied):
    loaded, summary = gengdi.load(copied), copied / "summary.json"
    summary.write_text(summary.read_text("utf-8").replace('"seed": 0', '"seed": 1'), "utf-8")
    with pytest.raises(gengdi.InputError, match="load them again"):
        loaded.change.map(2020)


def test_reprs_are_short(demo):
    shown = {"inputs": demo.inputs, "project": demo.inputs.project} | demo.inputs.plans
    reference = Path(__file__).parents[2] / "docs" / "reference"
    for results in (demo, gengdi.load(demo.folder)):
        shown[type(results).__name__] = results
        for step_name, step in results.steps.items():
            page = (reference / f"{step_name}.md").read_text("utf-8")
            for name in re.findall(r"^\| `(\w+)`", page, re.MULTILINE):
                shown[f"{type(step).__name__}.{name}"] = getattr(step, name, step)
    # Tables, arrays and lists with an entry for each row are as long as their data.
    plain = pd.DataFrame | np.ndarray | list
    lengths = {name: len(repr(x)) for name, x in shown.items() if not isinstance(x, plain)}
    assert not {name: length for name, length in lengths.items() if length > 1500}
    assert all(score.sentence.en in repr(demo) for score in demo.scores)


def test_the_html_has_the_answer_and_the_scores_with_names_as_text(awkward):
    for shown in (awkward, *awkward.steps.values()):
        html = shown._repr_html_()
        root = ElementTree.fromstring(html.replace("<br>", "<br/>"))
        assert not {element.tag for element in root.iter()} & {"script", "style", "i"}
        assert re.search("[\u4e00-\u9fff]", html) and re.search("[\u4e00-\u9fff]", repr(shown))
    text = "".join(ElementTree.fromstring(awkward._repr_html_().replace("<br>", " ")).itertext())
    lost_mu = 15 * awkward.balance.totals.loc[("baseline", 2020), "lost_ha"]
    stated = re.search(r"减少 ([\d,.]+) 亩", text)[1].replace(",", "")
    assert float(stated) == pytest.approx(lost_mu, abs=0.5)
    assert "<script>县" in text and "<i>pH" in text and "<b>$楼$" in text
    for score in awkward.scores:
        assert all(f"{value:.{score.decimals}f}" in text for value in (score.value, score.naive))


def test_crop_and_soil_maps_take_the_coordinates_of_a_sliced_array(tmp_path):
    def sliced(path):
        array = rioxarray.open_rasterio(path)[:, 3:, 5:]
        return array.assign_coords(x=array.x + 1e-4).rename(x="longitude", y="latitude")

    keys, (samples, heights) = crop_project(tmp_path), soil_samples()
    image = keys["crops"]["image"] = sliced(keys["crops"]["image"])
    covariate = sliced(raster(tmp_path / "heights.tif", heights))
    keys["soil"] = {"points": samples, "target": "om", "crs": CRS, "model": "forest"}
    keys["soil"]["covariates"] = [covariate]
    results = gengdi.compute(keys)
    for given, result in (
        (image, results.crops.map()),
        (image, results.crops.confidence()),
        (covariate, results.soil.map()),
    ):
        assert (given[0] - result).shape == result.shape and result.size > 1000
    assert (results.crops.map() == read(tmp_path / "labels.tif")[3:, 5:].data).mean() > 0.9


@pytest.mark.parametrize("step", ["change", "reserve", "crops"])
def test_an_array_is_no_saved_model(tmp_path, step):
    keys = crop_project(tmp_path) if step == "crops" else project(tmp_path, cropland=1)
    keys[step] = keys.get(step, {}) | {"trained": np.ones((3, 3))}
    with pytest.raises(gengdi.InputError, match=f"{step}.trained: give the path of a saved model"):
        gengdi.check(keys)
