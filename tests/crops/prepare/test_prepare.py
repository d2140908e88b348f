"""Calibration, orthorectification and pansharpening. Gaofen pixels are synthetic."""

import json
import re
import shutil
from datetime import date

import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import rasterio.warp
from affine import Affine
from made import TRANSFORM, noise, notes_text, raster, read
from numpy.testing import assert_allclose
from scipy.ndimage import map_coordinates

import gengdi
from gengdi.cli import main
from gengdi.core import Notes
from gengdi.crops.prepare.gaofen import read_gaofen
from gengdi.crops.prepare.orthorectification import read_control_points
from gengdi.crops.prepare.pansharpening import GramSchmidt, quality
from gengdi.crops.prepare.reflectance import sun_distance_au
from gengdi.geo.io import stream
from gengdi.geo.io.image import open_image
from gengdi.geo.settings import Layer

GF2 = "GF2_PMS2_E120.2_S0.0_20181002_L1A0003492622"
GAINS = [0.18, 0.17, 0.16, 0.15]  # made up for the tests


def values(path):
    with rasterio.open(path) as file:
        return file.read(masked=True) * np.array(file.scales)[:, None, None]


def refused(*arguments, **keys):
    with pytest.raises(gengdi.InputError) as caught:
        gengdi.prepare(*arguments, **keys)
    return str(caught.value)


def gaofen(public_crops, folder, kind, numbers, suffixes=(".xml",)):
    for suffix in suffixes:
        shutil.copy(public_crops / "gaofen_metadata" / f"{GF2}-{kind}{suffix}", folder)
    path = folder / f"{GF2}-{kind}.tiff"
    with rasterio.open(
        path, "w", "GTiff", *numbers.shape[:0:-1], len(numbers), dtype="uint16"
    ) as file:
        file.write(numbers.astype(np.uint16))
    return path


def test_the_suns_distance_matches_the_table_of_chander_and_others():
    actual = [
        sun_distance_au(date(2009, 1, 1) + pd.Timedelta(days=day - 1)) for day in (4, 100, 186)
    ]
    assert_allclose(actual, [0.98328, 1.00184, 1.01670], atol=2e-4)


def test_gaofens_time_is_beijings(public_crops, tmp_path):
    paths = sorted((public_crops / "gaofen_metadata").glob("*.xml"))
    products = [read_gaofen(path) for path in paths]
    assert len(products) == 8
    assert (
        max(abs(90 - product.stated_zenith - product.computed_elevation) for product in products)
        < 0.2
    )
    text = (public_crops / "gaofen_metadata" / f"{GF2}-MSS2.xml").read_text()
    (tmp_path / "old.xml").write_text(text.replace("<SolarZenith>14.05", "<SolarZenith>75.95"))
    assert read_gaofen(tmp_path / "old.xml").elevation(Notes()) == pytest.approx(75.95)


def test_gaofen_reflectance_by_hand_and_no_gain_is_made_up(public_crops, tmp_path):
    numbers = np.full((4, 30, 30), 400)
    numbers[:, 0], numbers[:, 1] = 200, 0
    path = gaofen(public_crops, tmp_path, "MSS2", numbers)
    assert "published for GF2 PMS2 in 2018" in refused(path, tmp_path / "no.tif")
    assert "usual reflectance would be" in refused(path, tmp_path / "no.tif", gains=[18] * 4)
    assert "`gains` has 2 values" in refused(path, tmp_path / "no.tif", gains="0.1, 0.2")
    top = values(gengdi.prepare(path, tmp_path / "top.tif", gains=GAINS, dark_object=False).path)
    red = np.pi * 0.16 * 400 * 1.0009**2 / (1541.7 * np.cos(np.radians(14.05)))
    assert top[2, 9, 9] == pytest.approx(red, abs=1e-4)
    assert top.mask.sum() == top.mask[:, 1].sum() == 120
    flags = ["--gains", *map(str, GAINS), "--out", str(tmp_path / "ground.tif")]
    assert main(["crops", "prepare", str(path), *flags]) == 0
    assert_allclose(
        values(tmp_path / "ground.tif")[2, [0, 9], 9], [0.01, red / 2 + 0.01], atol=1e-4
    )
    assert sorted(file.name for file in tmp_path.iterdir() if GF2 not in file.name) == [
        "ground.tif",
        "top.tif",
    ]


def test_landsat_5_by_hand(public_crops, tmp_path):
    mtl = public_crops / "landsat5_mtl" / "LT52240631988227CUB02_MTL.txt"
    prepared = gengdi.prepare(mtl, tmp_path / "top.tif", dark_object=False)
    assert prepared.bands == ("blue", "green", "red", "nir", "swir1", "swir2")
    radiance = 0.671 * read(str(mtl).replace("MTL.txt", "B1.TIF")) - 2.19134
    expected = np.pi * radiance * 1.0128**2 / (1983 * np.sin(np.radians(49.75588889)))
    assert_allclose(values(prepared.path)[0], expected, rtol=1e-3, atol=1e-4)
    haze = (
        values(prepared.path)
        - values(gengdi.prepare(mtl, tmp_path / "ground.tif", bands=list("123457")).path)
    ).mean((1, 2))
    assert haze[0] > haze[1] > haze[2] > haze[3] > haze[4] == 0


@pytest.mark.parametrize(("level", "expected"), [("L1TP", 0.6), ("L2SP", 0.35)])
def test_landsat_8_at_both_levels(tmp_path, level, expected):
    lines = [f'PROCESSING_LEVEL = "{level}"', 'SENSOR_ID = "OLI_TIRS"', "SUN_ELEVATION = 30"]
    surface = [("2.75e-05", -0.2)] if level == "L2SP" else []
    for gain, offset in [*surface, ("2.0000E-05", -0.1)]:
        for n in range(2, 8):
            raster(tmp_path / f"B{n}.TIF", np.full((5, 5), 20_000, np.uint16))
            lines += [f'FILE_NAME_BAND_{n} = "B{n}.TIF"', f"REFLECTANCE_MULT_BAND_{n} = {gain}"]
            lines += [f"REFLECTANCE_ADD_BAND_{n} = {offset}"]
    (tmp_path / "MTL.txt").write_text("\n".join(lines))
    prepared = gengdi.prepare(tmp_path / "MTL.txt", tmp_path / "o.tif", dark_object=level == "L2SP")
    assert_allclose(values(prepared.path), expected)


@pytest.fixture
def quickbird(public_crops):
    folder = public_crops / "quickbird_rpc"
    points = json.loads((folder / "gcps.geojson").read_text())["features"]
    rows = [[*point["geometry"]["coordinates"], *point["properties"]["ji"]] for point in points]
    return folder, pd.DataFrame(rows, columns=["lon", "lat", "height", "column", "row"])


def test_control_points_land_on_their_places(quickbird, tmp_path):
    """The scene is swapped for one whose bands hold each pixel's column and row."""
    folder, points = quickbird
    with rasterio.open(folder / "qb2_basic1b.tif") as file:
        ramps = np.indices(file.shape, np.float32)[::-1] + 100
        scene = raster(tmp_path / "ramps.tif", ramps, crs=None, transform=None, rpcs=file.rpcs)
    inside, residuals = points[points.column.between(0, 849) & points.row.between(0, 1449)], []
    for name, keys in (("a", {}), ("b", {"control_points": folder / "gcps.geojson"})):
        prepared = gengdi.prepare(scene, tmp_path / f"{name}.tif", dem=folder / "dem.tif", **keys)
        to_map = pyproj.Transformer.from_crs(4326, prepared.grid.crs.proj, always_xy=True)
        at = np.array(~prepared.grid.affine @ to_map.transform(inside.lon, inside.lat))[::-1] - 0.5
        actual = [
            map_coordinates(band.filled(np.nan), at, order=1) - 100
            for band in values(prepared.path)
        ]
        residuals.append(np.hypot(*actual - inside[["column", "row"]].to_numpy().T).max())
    assert residuals[0] > 3
    assert residuals[1] < 0.3
    assert_allclose([prepared.shift.rms_before, prepared.shift.rms_after], [3.64, 0.10], atol=0.01)


def test_without_a_dem_the_ground_is_at_the_control_points_height(quickbird, tmp_path):
    folder, points = quickbird
    keys = {"control_points": points, "resolution": 50}
    notes = gengdi.prepare(folder / "qb2_basic1b.tif", tmp_path / "o.tif", **keys).notes
    assert f"level at {points.height.mean():.0f} m" in notes[0].en


def test_tiles_match_one_warp_by_gdal(quickbird, tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "WRITE_SHAPE", (512, 512))
    folder, _ = quickbird
    with rasterio.open(folder / "dem.tif") as file:
        flat = pyproj.CRS(file.crs).sub_crs_list[0].to_wkt()
        dem = raster(tmp_path / "dem.tif", file.read(), crs=flat, transform=file.transform)
    prepared = gengdi.prepare(folder / "qb2_basic1b.tif", tmp_path / "o.tif", geoid=0, dem=dem)
    actual, expected = read(prepared.path), np.zeros(prepared.grid.shape, np.float32)
    target = {"dst_transform": prepared.grid.affine, "dst_crs": prepared.grid.crs.wkt}
    with rasterio.open(folder / "qb2_basic1b.tif") as file:
        source = {"rpcs": file.rpcs, "src_crs": "EPSG:4326", "RPC_DEM": str(dem)}
        rasterio.warp.reproject(file.read(1), expected, resampling=2, **source, **target)
    assert np.mean((expected > 0) != ~actual.mask) < 0.002
    assert np.quantile(abs(actual - expected).compressed(), 0.99) < 4


def test_faulty_control_points_and_dems(quickbird, tmp_path):
    (folder, points), out = quickbird, tmp_path / "o.tif"
    scene, swapped = (
        folder / "qb2_basic1b.tif",
        points.rename(columns={"column": "row", "row": "column"}),
    )
    assert "column and row are not swapped" in refused(scene, out, control_points=swapped)
    assert "disagree" in refused(scene, out, control_points=swapped[:2])
    sunk = {"control_points": points.assign(height=0), "dem": folder / "dem.tif"}
    assert "m from the DEM's" in refused(scene, out, **sunk)
    elsewhere = raster(tmp_path / "dem.tif", 100 * noise((9, 9), 1, 0))
    assert "dem.tif: misses the scene" in refused(scene, out, dem=elsewhere)
    assert "has no RPCs" in refused(elsewhere, out, dem=elsewhere)
    assert "exists already" in refused(scene, elsewhere)
    assert [file.name for file in tmp_path.iterdir()] == ["dem.tif"]


def test_the_shortcut_is_the_gram_schmidt_transform():
    rng = np.random.default_rng(0)
    bands = rng.normal(size=(4, 4)) @ rng.normal(size=(4, 500)) + 9
    pan = bands.mean(0) + rng.normal(0, 0.2, 500)
    transform = GramSchmidt.fit(bands, pan)
    simulated = transform.weights @ np.vstack([bands, np.ones(500)])
    stack = np.vstack([simulated, bands]).T
    components, back = np.linalg.qr(stack - stack.mean(0))
    components[:, 0] = (pan - simulated.mean()) / back[0, 0]
    expected = (components @ back + stack.mean(0)).T[1:]
    assert_allclose(transform.sharpen(bands[:, None], pan[None, None])[:, 0], expected, atol=1e-4)


def test_ergas_and_spectral_angle_by_hand():
    truth = np.array([[3.0, 3], [4, 4]])
    assert_allclose(quality(1.1 * truth, truth, 4), [2.5, 0], atol=1e-5)
    assert quality(truth[::-1], truth, 4)[1] == pytest.approx(np.degrees(np.arccos(24 / 25)))


def test_the_real_pair_is_sharpened_and_keeps_its_colours(public_crops, tmp_path):
    folder = public_crops / "pan_ms_pair"
    prepared = gengdi.prepare(folder / "ms.tif", tmp_path / "o.tif", pan=folder / "pan.tif")
    assert prepared.quality["gram_schmidt"].ergas < 0.7 * prepared.quality["bicubic"].ergas
    actual = values(prepared.path)
    assert not actual.mask.any()
    assert_allclose(actual.mean((1, 2)), values(folder / "ms.tif").mean((1, 2)), rtol=1e-3)
    assert np.corrcoef(actual.mean(0).ravel(), read(folder / "pan.tif").ravel())[0, 1] > 0.98


def ground_truth():
    common = noise((640, 640), 1.5, 0)
    return 500 + 60 * common + np.array([25 * noise((640, 640), 12, seed) for seed in range(1, 5)])


def test_a_shifted_pair_is_lined_up(tmp_path):
    truth = ground_truth()
    small = np.roll(truth, (6, -9), (1, 2)).reshape(4, 160, 4, 160, 4).mean((2, 4))
    image = raster(tmp_path / "ms.tif", small, transform=TRANSFORM @ Affine.scale(4))
    prepared = gengdi.prepare(
        image, tmp_path / "o.tif", pan=raster(tmp_path / "pan.tif", truth.mean(0))
    )
    assert "moved by -1.50 rows and 2.25 columns" in prepared.notes[0].en
    assert np.sqrt(np.mean((values(prepared.path) - truth)[:, 20:-20, 20:-20] ** 2)) < 2
    other = raster(tmp_path / "other.tif", 500 + 60 * noise((640, 640), 1.5, 9))
    assert "do not show the same place" in refused(image, tmp_path / "no.tif", pan=other)


def test_a_raw_gaofen_pair_goes_through_every_stage(public_crops, tmp_path):
    truth = ground_truth()
    small = truth.reshape(4, 160, 4, 160, 4).mean((2, 4))
    image = gaofen(public_crops, tmp_path, "MSS2", small, (".xml", ".rpb"))
    pan = gaofen(public_crops, tmp_path, "PAN2", truth.mean(0)[None], (".xml", ".rpb"))
    prepared = gengdi.prepare(image, tmp_path / "o.tif", pan=pan, gains=GAINS)
    actual = values(prepared.path)
    assert (prepared.grid.crs.epsg, prepared.bands[3]) == (32651, "nir")
    assert prepared.grid.resolution.x == pytest.approx(0.81, abs=0.02)
    assert actual[0].count() == pytest.approx(640**2, rel=0.06)
    assert prepared.quality["gram_schmidt"].ergas < 0.5 * prepared.quality["bicubic"].ergas
    # The XML puts the first pixel here.
    to_degrees = pyproj.Transformer.from_crs(32651, 4326, always_xy=True)
    row, column = np.argwhere(~actual.mask[0])[0]
    assert_allclose(
        to_degrees.transform(*prepared.grid.affine @ (column, row)), [120.076, 0.108454], atol=1e-3
    )


def test_the_geoid_is_known_without_being_given(quickbird, tmp_path):
    """The control points lie 27.4 m above the DEM."""
    folder, _ = quickbird
    prepared = gengdi.prepare(
        folder / "qb2_basic1b.tif", tmp_path / "a.tif", dem=folder / "dem.tif", resolution=50
    )
    assert float(re.search(r"which lies (\d+) m", notes_text(prepared))[1]) == pytest.approx(
        27.4, abs=2
    )


def test_control_points_under_a_row_of_units_and_above_a_remark(quickbird, tmp_path):
    folder, points = quickbird
    header, *rows = points.to_csv(index=False).splitlines()
    lines = [header, "度,度,米,像元,像元", *rows, "注：RTK 实测"]
    (tmp_path / "a.csv").write_bytes("\r\n".join(lines).encode("gbk"))
    image = open_image(Layer(path=folder / "qb2_basic1b.tif"), "")
    actual = read_control_points(Layer(path=tmp_path / "a.csv"), "", image, Notes())
    assert_allclose([actual.longitudes, actual.heights], [points.lon, points.height])
