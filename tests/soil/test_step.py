"""The whole step. All data is synthetic, but for the tests that take `public_soil`."""

import json

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from made import (
    CRS,
    TRANSFORM,
    box,
    notes_text,
    raster,
    read,
    refusal,
    shapes,
    soil_project,
    soil_samples,
)
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LinearRegression

import gengdi
from gengdi.runtime import threads
from gengdi.soil.maps.grades import Grades

FIXED = {"model": "spherical", "nugget": 0.05, "partial_sill": 0.59, "range": 900}


@pytest.fixture
def samples():
    return soil_samples()[0]


@pytest.fixture
def dem(tmp_path):
    return raster(tmp_path / "dem.tif", soil_samples()[1])


def map_soil(points, **soil):
    return gengdi.compute(soil_project(points, **soil)).soil


def test_a_project_reproduces_gstat(public_soil, tmp_path):
    points = pd.read_csv(public_soil / "meuse" / "points.csv").assign(om=lambda t: np.log(t.zinc))
    at = public_soil / "meuse" / "reference" / "ok_nmax32.csv"
    keys = soil_project(points, at=at, variogram=FIXED, neighbours=32, crs="EPSG:28992")
    at_rows = pd.read_csv(gengdi.run(keys, tmp_path).folder / "soil" / "at.csv")
    assert_allclose(
        [at_rows.prediction, at_rows["std"] ** 2], at_rows[["pred", "var"]].T, atol=1e-9
    )
    assert_allclose(at_rows.upper - at_rows.prediction, 1.6448536 * at_rows["std"])


def test_samples_outside_the_rasters_are_listed_and_used(public_soil):
    folder = public_soil / "xuancheng"
    soil = {"points": folder / "points.csv", "target": "som", "covariates": folder / "dem.tif"}
    inputs = gengdi.check({"soil": soil})
    assert "43 of 183 rows lie on no cell" in notes_text(inputs)
    assert len(inputs.soil.first.training.values) == 183
    assert inputs.soil.first.covariate_names == ["dem", "slope"]


@pytest.mark.parametrize("model", ["auto", "mea-bpnn-f"])
def test_a_held_out_score_is_that_of_a_run_that_never_saw_the_fold(samples, dem, model):
    samples["fold"] = np.arange(60) % 3
    samples.loc[0, "om"] = 90
    keys = {"model": model, "covariates": dem, "outliers": "drop", "resolution": 1000}
    tested = map_soil(samples, folds="fold", **keys).samples[samples.fold == 0]
    fresh = map_soil(samples[samples.fold > 0], at=samples[samples.fold == 0], **keys).at
    for column in ("prediction", "std", "lower", "upper"):
        assert_allclose(tested[f"held_out_{column}"], fresh[column], rtol=1e-9)


def test_samples_at_one_site_are_held_out_together(samples):
    rmse = map_soil(pd.concat([samples, samples])).folds.scores.rmse
    assert rmse == pytest.approx(map_soil(samples).folds.scores.rmse, rel=0.05)


def test_the_scores_are_those_of_the_held_out_predictions(demo):
    rows = pd.read_csv(demo.folder / "soil" / "samples.csv")
    summary = json.loads((demo.folder / "summary.json").read_text("utf-8"))["soil"]["validation"]
    rmse = np.sqrt(np.mean((rows.held_out_prediction - rows.observed) ** 2))
    assert summary["folds"]["scores"]["rmse"] == pytest.approx(rmse)
    inside = rows.observed.between(rows.held_out_lower, rows.held_out_upper)
    assert summary["folds"]["coverage"] == pytest.approx(inside.mean())
    assert set(summary["blocks"]["baselines"]) == {"mean", "kriging"}
    assert rmse < summary["folds"]["baselines"]["kriging"]["rmse"]


def test_threads_change_nothing(samples, dem):
    maps = []
    for workers in (1, 4):
        with threads.limited(workers):
            maps.append(map_soil(samples, model="auto", covariates=dem, resolution=15).map("upper"))
    assert maps[0].shape == (267, 334)
    assert np.array_equal(*maps, equal_nan=True)


def test_the_map_is_the_prediction_at_each_cells_centre(samples, dem, tmp_path):
    rows, columns = np.array([0, 17, 39]), np.array([49, 20, 0])
    at = pd.DataFrame(dict(zip("xy", TRANSFORM @ (columns + 0.5, rows + 0.5), strict=True)))
    keys = soil_project(samples, model="forest", covariates=dem, at=at)
    folder = gengdi.run(keys, tmp_path / "out").folder / "soil"
    at_rows = pd.read_csv(folder / "at.csv")
    for name in ("prediction", "std", "lower", "upper"):
        assert_allclose(read(folder / f"{name}.tif")[rows, columns], at_rows[name], rtol=1e-5)
    with rasterio.open(folder / "prediction.tif") as file:
        assert (file.transform, file.crs.to_epsg()) == (TRANSFORM, 4547)


def test_high_values_are_kept_unless_told(samples):
    samples.loc[7, "om"] = 200
    kept, dropped = (map_soil(samples, at=samples[7:8], outliers=rule) for rule in ("keep", "drop"))
    assert kept.at.prediction[0] == pytest.approx(200)
    assert dropped.at.prediction[0] < 40
    assert dropped.samples.remarks[7] == "three sigma, dropped"
    assert dropped.folds.samples == 60


def test_cells_beyond_the_sampled_covariates_are_marked(samples, tmp_path):
    wetness = soil_samples()[1]
    soil = map_soil(samples, model="forest", covariates=raster(tmp_path / "wet.tif", wetness))
    rows, columns = rasterio.transform.rowcol(TRANSFORM, samples.x, samples.y)
    sampled = wetness[rows, columns]
    beyond = (wetness < sampled.min()) | (wetness > sampled.max())
    assert beyond.any()
    assert np.array_equal(soil.map("extrapolation"), beyond)


def test_a_gap_in_one_covariate_leaves_no_hole(samples, dem, tmp_path):
    gappy = soil_samples()[1]
    gappy[10:20, 10:20] = np.nan
    soil = map_soil(samples, model="forest", covariates=[dem, raster(tmp_path / "wet.tif", gappy)])
    assert np.isfinite(soil.map()).all()
    assert np.array_equal(soil.map("extrapolation") == 2, np.isnan(gappy))


def test_a_boundary_beyond_the_covariates_is_mapped_whole(samples, dem):
    soil = map_soil(samples, model="forest", covariates=dem, boundary=shapes([box(-10, 5, 30, 70)]))
    assert np.isfinite(soil.map()).sum() == 40 * 65
    assert (soil.map("extrapolation") == 2).sum() == 40 * 65 - 30 * 45


def test_categories_are_never_interpolated(samples, tmp_path):
    kinds = np.random.default_rng(0).choice(np.array([1, 5, 9], np.uint8), (40, 50))
    sampled = kinds[rasterio.transform.rowcol(TRANSFORM, samples.x, samples.y)]
    layer = {"path": raster(tmp_path / "kind.tif", kinds), "categorical": True}
    keys = {"model": LinearRegression(), "covariates": layer, "resolution": 50}
    mapped = map_soil(samples.assign(om=np.where(sampled == 5, 30, 10)), **keys).map()
    assert_allclose(mapped, np.kron(np.where(kinds == 5, 30, 10), np.ones((2, 2))), atol=1e-3)


def test_covariates_that_are_columns_predict_at_points_only(samples, tmp_path):
    samples["Clay"] = samples.om * 2
    samples["kind"] = ["水田", "旱地"] * 30
    at = pd.DataFrame({"x": samples.x[:2] + 9, "y": samples.y[:2], "clay": 50, "kind": "旱地"})
    keys = soil_project(samples, model=LinearRegression(), covariates=["clay", "kind"], at=at)
    folder = gengdi.run(keys, tmp_path).folder / "soil"
    assert_allclose(pd.read_csv(folder / "at.csv").prediction, 25, atol=0.1)
    assert not list(folder.glob("*.tif"))


def test_every_row_of_at_comes_back_in_order(samples, tmp_path):
    x, y = samples.loc[3, ["x", "y"]]
    text = f"site,x,y,prediction\n007,{x},{y},mine\nlost,,,\n平原,{x + 50},{y},\n"
    (tmp_path / "at.csv").write_text(text, "utf-8")
    at_rows = map_soil(samples, at=tmp_path / "at.csv").at
    assert at_rows.site.tolist() == ["007", "lost", "平原"]
    assert at_rows.prediction_given[0] == "mine"
    assert at_rows.prediction.isna().tolist() == [False, True, False]
    assert at_rows.prediction[0] == pytest.approx(samples.om[3])


def test_zone_means_and_graded_areas(samples, dem):
    """With a fixed variogram, the predictive distribution is normal."""
    zones = shapes([box(0, 0, 40, 20), box(0, 20, 40, 45)], name=["西", "东"])
    keys = soil_project(samples, covariates=dem, grades=[22, 18], variogram=FIXED)
    soil = gengdi.compute(keys | {"zones": zones}).soil
    table = soil.zones.set_index("zone")
    for name, part in (("西", np.s_[:, :20]), ("东", np.s_[:, 20:45])):
        mean, std = (soil.map(layer).to_numpy()[part] for layer in ("prediction", "std"))
        rich, poor = stats.norm.sf(22, mean, std).sum(), stats.norm.cdf(18, mean, std).sum()
        assert_allclose(table.loc[name, ["mean", "mapped_ha"]], [mean.mean(), mean.size], rtol=1e-5)
        expected = [rich, mean.size - rich - poor, poor]
        assert_allclose(table.loc[name].filter(like="grade"), expected, atol=2e-4 * mean.size)
    assert_allclose(table.filter(like="grade").sum(axis=1), table.mapped_ha)
    assert np.array_equal(soil.map("grade") == 1, soil.map() > 22)


def test_the_report_explains_grade_areas_and_a_second_run_repeats_them(samples, dem, tmp_path):
    keys = soil_project(samples, covariates=dem, grades=[22, 18], variogram=FIXED)
    first, second = (gengdi.run(keys, tmp_path / "out") for _ in range(2))
    assert "soil map" in second.reused
    pd.testing.assert_frame_equal(first.soil.zones, second.soil.zones)
    assert "probability of that grade" in (second.folder / "report.html").read_text("utf-8")


def test_a_value_on_a_threshold_has_the_lower_grade():
    grades = Grades((6, 10, 20, 30, 40)).of(np.array([40.1, 40, 30, 20.5, 10, 6, np.nan]))
    assert grades.tolist() == [1, 2, 3, 3, 5, 6, 0]


@pytest.mark.parametrize(
    ("header", "scale", "top"),
    [
        ("有机质（g/kg）", 0.1, 40),
        ("SOM (%)", 0.1, 4),
        ("有机质(0-20cm)(%)", 0.1, 4),
        ("om(0-20cm)", 1, 40),
        ("om", 1, 40),
        ("om", 0.1, None),
        ("pH", 1, None),
    ],
)
def test_national_grades_need_organic_matter_in_a_known_unit(samples, header, scale, top):
    points = samples[["x", "y"]].assign(**{header: samples.om * scale})
    grades = gengdi.check(soil_project(points, target=header)).soil.first.grades
    assert (grades and grades.thresholds[-1]) == top


def test_degrees_are_projected(samples):
    placed = shapes(shapely.points(samples.x, samples.y)).to_crs(4326).geometry
    degrees = pd.DataFrame({"经度": placed.x, "纬度": placed.y, "om": samples.om})
    expected, soil = map_soil(samples), map_soil(degrees, crs=None)
    assert soil.map().rio.crs.to_epsg() == 32650
    assert soil.variogram.range_m == pytest.approx(expected.variogram.range_m, rel=0.2)
    fixed = [
        map_soil(table, crs=crs, variogram=FIXED)
        for table, crs in ((samples, CRS), (degrees, None))
    ]
    assert_allclose(*(result.samples.held_out_prediction for result in fixed), rtol=1e-3)


def test_without_rasters_the_grid_covers_the_samples(samples):
    west, south, east, north = (mapped := map_soil(samples, resolution=40).map()).rio.bounds()
    assert mapped.rio.resolution() == (40, -40)
    margins = samples.x.min() - west, east - samples.x.max(), samples.y.min() - south
    assert all(0 <= margin < 40 for margin in (*margins, north - samples.y.max()))


def test_an_oscillating_gaussian_model_is_stabilised(samples):
    model = {"model": "Gaussian", "partial_sill": 20, "range": 3000}
    results = gengdi.compute(soil_project(samples, variogram=model))
    assert "its nugget is raised" in notes_text(results.inputs)
    assert 0 < results.soil.map().min() < results.soil.map().max() < 50


@pytest.mark.parametrize("model", ["auto", "mea-bpnn-f"])
def test_ten_samples_on_a_line_with_a_constant_covariate_run(samples, model, tmp_path):
    few = samples[:10].assign(y=samples.y[0], flat=1.0)
    keys = soil_project(few, model=model, covariates="flat", at=few.assign(x=few.x + 5))
    at_rows = gengdi.run(keys, tmp_path).soil.at
    assert ((at_rows.lower < at_rows.prediction) & (at_rows.prediction < at_rows.upper)).all()


@pytest.mark.parametrize(
    ("change", "keys", "words"),
    [
        (lambda table: table[:5], {}, "samples at 5 places"),
        (lambda table: table.assign(om=3), {}, "is 3 in every row"),
        (lambda table: table.assign(om="high"), {}, "which holds high"),
        (lambda table: table, {"target": "oc"}, "no column 'oc'"),
        (lambda table: table, {"covariates": "om"}, "is the target"),
        (lambda table: table, {"covariates": "clay"}, "is no file, and no column"),
        (lambda table: table, {"resolution": 0.01}, "coarser `resolution`"),
        (lambda table: table, {"neighbours": 0}, "a count of 1 or more"),
        (lambda table: table.assign(fold=1), {"folds": "fold"}, "gives 1 folds"),
        (lambda table: table.assign(om=table.om / 1000), {"unit": "%"}, "too low for percent"),
        (
            lambda table: table,
            {"crs": None, "covariates": shapes([box(0, 0, 1, 1)])},
            "State it with `crs`",
        ),
        (lambda table: table, {"target": "x"}, "one of the coordinates"),
    ],
)
def test_what_cannot_work_is_refused(samples, change, keys, words):
    assert words in refusal(soil_project(change(samples), **keys))


def test_users_text_stays_text_in_the_report(samples, tmp_path):
    points = samples.rename(columns={"om": "<i>om</i>"})
    zones = shapes([box(0, 0, 40, 20), box(0, 20, 40, 50)], name=["<u>x</u>", "东"])
    keys = soil_project(points, target="<i>om</i>", unit="<s>") | {"zones": zones, "language": "zh"}
    page = (gengdi.run(keys, tmp_path).folder / "report.html").read_text("utf-8")
    assert all(f"&lt;{tag}&gt;" in page for tag in "ius")
    assert not any(tag in page for tag in ("<i>om", "<u>", "<s>"))
