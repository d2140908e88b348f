"""The field sample and the adjusted areas. All maps are synthetic."""

import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
from affine import Affine
from made import CRS, TRANSFORM, box, crop_project, raster, refusal, scene, shapes
from numpy.testing import assert_allclose

import gengdi
from gengdi.cli import main
from gengdi.core import Notes
from gengdi.crops.areas.estimation import StratifiedSample, adjust, allocate_sample

TRUTH = scene((200, 300))[1]
MAPPED = np.where(np.random.default_rng(0).random(TRUTH.shape) < 0.25, 0, TRUTH).astype(np.uint8)
TRUE_HA = np.bincount(TRUTH.ravel())


def visited(sample, truth=TRUTH):
    x, y = pyproj.Transformer.from_crs(4326, CRS, always_xy=True).transform(sample.lon, sample.lat)
    return sample.assign(reference=truth[rasterio.transform.rowcol(TRANSFORM, x, y)])


@pytest.fixture
def crop_map(tmp_path):
    return raster(tmp_path / "map.tif", MAPPED)


@pytest.fixture
def sample(crop_map, tmp_path):
    return visited(gengdi.draw_sample(crop_map, tmp_path / "s.csv", 300))


def test_the_worked_example_of_olofsson_and_others():
    """Tables 8 and 9, and section 5.2, of Remote Sensing of Environment 148 (2014), 42-57."""
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    counted_ha = np.array([200_000, 150_000, 3_200_000, 6_450_000]) * 0.09
    mapped, true = np.divmod(np.repeat(np.arange(16), counts.ravel()), 4)
    sample = StratifiedSample(mapped, counted_ha[mapped], true, mapped)
    estimate = adjust(counted_ha, sample)
    assert_allclose(estimate.adjusted_ha, [21_158, 11_686, 285_770, 581_386], atol=1)
    assert_allclose(1.96 * estimate.std_error_ha, [6158, 3756, 15_510, 16_282], atol=2)
    assert sample.confusion(4).overall_accuracy == pytest.approx(0.95, abs=0.005)
    assert_allclose(sample.confusion(4).recall, [0.75, 0.85, 0.93, 0.96], atol=0.005)


@pytest.mark.parametrize("later_map", [False, True])
def test_intervals_cover_also_a_rare_class_a_zone_and_a_later_map(later_map):
    rng = np.random.default_rng(0)
    true = rng.choice(3, 50_000, p=[0.7, 0.28, 0.02])
    strata, later = (
        np.where(rng.random(50_000) < 0.85, true, rng.choice(3, 50_000, p=[0.8, 0.19, 0.01]))
        for _ in "ab"
    )
    mapped, area = later if later_map else strata, np.bincount(strata).astype(float)
    pools, covered, estimates = [np.flatnonzero(strata == k) for k in range(3)], [], []
    for _ in range(400):
        drawn = np.concatenate(
            [rng.choice(*draw) for draw in zip(pools, allocate_sample(area, 300), strict=True)]
        )
        sample = StratifiedSample(strata[drawn], area[strata[drawn]], true[drawn], mapped[drawn])
        for zone in (50_000, 10_000):
            estimate = adjust(np.bincount(mapped[:zone]).astype(float), sample, drawn < zone)
            expected = np.bincount(true[:zone])
            covered.append((estimate.lower_ha <= expected) & (expected <= estimate.upper_ha))
            estimates.append(estimate.adjusted_ha / expected)
    assert np.reshape(covered, (400, 6)).mean(0).min() > 0.92
    assert_allclose(np.mean(estimates[::2], 0), 1, atol=0.04)


def test_the_sample_is_stratified_and_lies_where_it_says(sample):
    assert np.array_equal(visited(sample, MAPPED).reference, sample.stratum)
    strata = sample.groupby("stratum")
    assert_allclose(strata.stratum_ha.first(), np.bincount(MAPPED.ravel()), rtol=1e-4)
    assert_allclose(strata.size(), [125, 87, 88], atol=2)
    assert strata.size().equals(strata.stratum_points.first())


def test_each_hectare_is_equally_likely_in_degrees_too(tmp_path):
    classes = np.indices((600, 4))[1].astype(np.uint8) % 2 + 1
    path = raster(tmp_path / "m.tif", classes, crs=4326, transform=Affine(0.1, 0, 100, 0, -0.1, 60))
    north = gengdi.draw_sample(path, tmp_path / "s.csv", 8000).lat > 30
    assert north.mean() == pytest.approx(1 - 0.5 / np.sin(np.pi / 3), abs=0.02)


def test_a_checked_sample_corrects_a_biased_count(crop_map, sample, tmp_path, capsys):
    sample.rename(columns={"reference": "Reference", "stratum_ha": "Stratum ha"}).to_csv(
        tmp_path / "done.csv", sep=";", decimal=","
    )
    flags = ["--reference", tmp_path / "done.csv", "--official-ha", "{ 0 = 20000 }"]
    assert main(["crops", "area", *map(str, [crop_map, *flags, "--out", tmp_path / "a.csv"])]) == 0
    table = pd.read_csv(tmp_path / "a.csv")
    assert ((table.lower_ha < TRUE_HA) & (table.upper_ha > TRUE_HA)).all()
    assert ((table.area_ha < table.lower_ha) | (table.area_ha > table.upper_ha)).all()
    assert table.relative_difference[0] == pytest.approx(
        table.adjusted_ha[0] / 20_000 - 1, abs=1e-5
    )
    assert "Accuracy on 300 field points" in capsys.readouterr().out


def test_zones_add_up(crop_map, sample):
    zones = shapes([box(0, 0, 200, 100), box(0, 100, 200, 300)], name=["west", "east"])
    areas = gengdi.estimate_areas(crop_map, sample, zones)
    assert_allclose(areas.by_zone.groupby("class").adjusted_ha.sum(), areas.by_class.adjusted_ha)


def test_land_outside_the_zones_takes_its_part_of_the_correction(crop_map, sample):
    halves = [box(0, 0, 200, 100), box(0, 100, 200, 300)]
    both = gengdi.estimate_areas(crop_map, sample, shapes(halves, name=["west", "east"])).by_zone
    west = gengdi.estimate_areas(crop_map, sample, shapes(halves[:1], name=["west"])).by_zone
    pd.testing.assert_frame_equal(west, both[both.zone == "west"].reset_index(drop=True))
    true_ha = np.bincount(TRUTH[:, :100].ravel())
    assert ((west.lower_ha < true_ha) & (true_ha < west.upper_ha)).all()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda table: table[["lon", "lat", "reference"]], "was not drawn by"),
        (lambda table: table[table.lat > table.lat.median()], "were checked"),
        (
            lambda table: table.assign(reference=table.reference.where(table.id < 150)),
            "were checked",
        ),
        (lambda table: table.assign(stratum_ha=table.stratum_ha * 2), "from another area"),
        (lambda table: table[table.stratum != 1], "lacks a stratum"),
    ],
)
def test_no_interval_without_a_probability_sample(crop_map, sample, change, words):
    areas = gengdi.estimate_areas(crop_map, change(sample), notes=(notes := Notes()))
    assert list(areas.by_class) == ["class", "name", "pixels", "area_ha"]
    assert words in notes[0].en
    assert 0.7 < areas.confusion.overall_accuracy < 0.95


def test_a_mistyped_coordinate_costs_its_point_alone(crop_map, sample):
    sample.loc[5, "lon"] += 1
    areas = gengdi.estimate_areas(crop_map, sample, notes=(notes := Notes()))
    assert (areas.adjusted, areas.points) == (True, 299)
    assert "on no mapped pixel are left out: 7." in notes[0].en


def test_points_that_were_added_by_hand_are_left_out(crop_map, sample):
    more = pd.concat([sample, sample[["lon", "lat"]][:40].assign(reference=2)])
    actual, expected = (gengdi.estimate_areas(crop_map, table).by_class for table in (more, sample))
    pd.testing.assert_frame_equal(actual, expected)


def test_a_mistyped_class_is_an_error_and_field_work_is_never_overwritten(
    crop_map, sample, tmp_path
):
    with pytest.raises(gengdi.InputError, match="has no class wheet"):
        gengdi.estimate_areas(crop_map, sample.assign(reference="wheet"))
    before = (tmp_path / "s.csv").read_bytes()
    assert main(["crops", "sample", str(crop_map), "--out", str(tmp_path / "s.csv")]) == 2
    assert (tmp_path / "s.csv").read_bytes() == before


def test_a_projects_sample_comes_back_by_class_name(tmp_path):
    names, truth = np.array(["冬小麦", "winter rape", "bare (dry)"]), scene()[1]
    keys = crop_project(tmp_path, classes=dict(enumerate(names.tolist())))
    folder = gengdi.run(keys, tmp_path / "out").folder
    sample = visited(gengdi.draw_sample(folder, tmp_path / "s.csv", 60), names[truth])
    keys["crops"]["reference"] = sample
    actual = gengdi.run(keys, folder).crops.areas.by_class
    pd.testing.assert_frame_equal(actual, gengdi.estimate_areas(folder, sample).by_class)
    assert (abs(actual.adjusted_ha / np.bincount(truth.ravel()) - 1) < 0.1).all()
    assert "95% interval" in (folder / "report.html").read_text("utf-8")
    keys["crops"]["labels"] = {"path": sample, "field": "reference"}
    assert "60 of its 60 points are among the labels" in refusal(keys)
