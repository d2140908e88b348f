"""Nodata that a file does not declare, in every role. The maps are synthetic unless named."""

import numpy as np
import pandas as pd
import pytest
import rioxarray
from made import (
    CRS,
    NAMES,
    TRANSFORM,
    codes,
    county,
    crop_project,
    noise,
    notes_text,
    project,
    raster,
    refusal,
    scene,
    soil_project,
    soil_samples,
    whole,
)
from pyproj import Transformer
from scipy.ndimage import binary_erosion

import gengdi
from gengdi.crops.areas.field_check import draw_sample
from gengdi.runtime.tiles import Tile

MAPS, DRIVER = county()
ROWS, COLUMNS = np.indices(DRIVER.shape)
INSIDE = np.hypot((ROWS - 19.5) / 19, (COLUMNS - 24.5) / 24) < 1
CLOUD = noise(DRIVER.shape, 2, 8) > 1.2
FILLS = [0, 15, 128, 255, 256, 32767, -99999]
IMAGE, CLASSES = scene()
IN_SCENE = np.hypot(*(np.indices(CLASSES.shape) / [[[48]], [[64]]] - 1)) < 0.95


def clipped(values, fill, inside=INSIDE, dtype=np.int32):
    return np.where(inside, values.astype(dtype), fill)


def land_of(tmp_path, maps, **keys):
    return gengdi.check(project(tmp_path, maps, **keys)).land


def driver_of(tmp_path, values, **keys):
    layer = {"path": raster(tmp_path / "d.tif", values)} | keys
    return whole(land_of(tmp_path, None, drivers=layer).drivers[0].values)


@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize("is_beside_nodata", [False, True])
def test_a_collar_is_no_class_though_the_outlines_differ(tmp_path, fill, is_beside_nodata):
    smaller = binary_erosion(INSIDE)
    maps = {y: clipped(cells, fill, smaller if y == 2010 else INSIDE) for y, cells in MAPS.items()}
    for year, cells in maps.items():
        if is_beside_nodata:
            cells[[0, -1]] = -7
        maps[year] = raster(
            tmp_path / f"{year}.tif", cells, nodata=-7 if is_beside_nodata else None
        )
    land = land_of(tmp_path, maps)
    assert land.legend.codes == (1, 2, 3)
    assert np.array_equal(codes(land, 2010), clipped(MAPS[2010], -1, smaller))


def test_each_date_may_have_another_collar_and_one_side_is_enough(tmp_path):
    maps = {y: clipped(MAPS[y], fill) for y, fill in zip(MAPS, (0, 255, 128), strict=True)}
    assert np.array_equal(land_of(tmp_path, maps).mapped, INSIDE)
    maps = {year: clipped(cells, 0, ROWS > 4) for year, cells in MAPS.items()}
    assert np.array_equal(land_of(tmp_path, maps).mapped, ROWS > 4)


def test_a_ring_of_0_that_is_a_class_elsewhere_is_a_question(tmp_path):
    maps = {year: np.pad(cells, 4) for year, cells in MAPS.items()}
    maps[2010][:, :12] = 0
    assert "nodata = 0" in refusal(project(tmp_path, maps))
    assert np.array_equal(land_of(tmp_path, maps, classes=NAMES).mapped, maps[2010] != 0)


@pytest.mark.parametrize("fill", [0, 15, 255])
def test_masked_clouds_are_gaps_if_all_else_is_named_and_else_a_question(tmp_path, fill):
    maps = MAPS | {2010: clipped(MAPS[2010], fill, ~CLOUD)}
    assert np.array_equal(land_of(tmp_path, maps, classes=NAMES).mapped, ~CLOUD)
    assert f"nodata = {fill}" in refusal(project(tmp_path, maps))


def test_clouds_may_overlap_between_dates(tmp_path):
    clouds = {year: np.roll(CLOUD, 2 * date, 1) for date, year in enumerate(MAPS)}
    maps = {year: clipped(cells, 0, ~clouds[year]) for year, cells in MAPS.items()}
    assert np.array_equal(land_of(tmp_path, maps, classes=NAMES).mapped, ~clouds[2010])


def test_the_one_code_without_a_name_is_a_question(tmp_path):
    maps = MAPS | {2010: clipped(MAPS[2010], 9, ~CLOUD)}
    assert "9 has no name" in refusal(project(tmp_path, maps, classes=NAMES))
    assert 9 in land_of(tmp_path, maps, classes=NAMES, water=9).legend.codes
    boundary = {"path": raster(tmp_path / "b.tif", CLOUD.astype(np.uint8)), "value": 0}
    assert np.array_equal(land_of(tmp_path, maps, classes=NAMES, boundary=boundary).mapped, ~CLOUD)


def test_an_unnamed_0_that_behaves_like_a_class_is_not_dropped_unasked(tmp_path):
    maps = {year: cells - 1 for year, cells in MAPS.items()}
    assert "changes like a class" in refusal(project(tmp_path, maps, classes={1: "a", 2: "b"}))


@pytest.mark.parametrize(
    "table", [(0, 0, 1), (1, 0, 3), (0, 0, 255), (0, 2, 255), (128, 1, 2), (15, 0, 7)], ids=str
)
def test_a_fill_value_that_changes_among_the_classes_is_one(tmp_path, table):
    maps = {year: np.uint8([0, *table])[cells] for year, cells in MAPS.items()}
    assert np.array_equal(codes(land_of(tmp_path, maps), 2010), maps[2010])


def test_open_land_around_one_growing_town_is_a_class(tmp_path):
    distance = np.hypot(ROWS - 20, COLUMNS - 25)
    maps = {
        y: np.where(distance < 2, 2, distance < r).astype("u1") for y, r in [(2000, 6), (2010, 7)]
    }
    assert land_of(tmp_path, maps).mapped.all()


def test_what_the_project_or_a_demand_table_names_is_a_class(tmp_path):
    maps = {year: clipped(cells, 0) for year, cells in MAPS.items()}
    assert land_of(tmp_path, maps, classes={0: "sea"}).mapped.all()
    keys = project(tmp_path, maps)
    counts = dict(enumerate(np.bincount(maps[2010].ravel())))
    pd.DataFrame([{"year": 2020} | counts]).to_csv(tmp_path / "d.csv", index=False)
    keys["change"]["demand"] = tmp_path / "d.csv"
    assert gengdi.check(keys).land.mapped.all()


def test_wuhans_class_0_needs_no_name(public_land):
    folder = public_land / "wuhan_yearly"
    maps = {year: folder / f"lu_{year}.tif" for year in (2000, 2001)}
    inputs = gengdi.check({"land": {"maps": maps}, "change": {"years": 2002}})
    assert inputs.land.legend.codes == (0, 125, 250)
    assert inputs.land.mapped.all()


def zones_of(tmp_path, values, **keys):
    zones = {"path": raster(tmp_path / "z.tif", values)} | keys
    return gengdi.check(project(tmp_path) | {"zones": zones}).zones.names


@pytest.mark.parametrize("fill", FILLS)
def test_a_collar_is_no_zone(tmp_path, fill):
    assert zones_of(tmp_path, clipped(1 + COLUMNS // 25, fill)) == ("1", "2")


@pytest.mark.parametrize("code", [15, 128])
def test_a_zone_of_a_numbered_run_or_with_a_name_is_one(tmp_path, code):
    assert len(zones_of(tmp_path, clipped(code - 2 + COLUMNS // 25, code))) == 3
    assert "ring" in zones_of(tmp_path, clipped(1 + COLUMNS // 25, code), names={code: "ring"})
    assert zones_of(tmp_path, (COLUMNS // 17).astype(np.uint8)) == ("0", "1", "2")


@pytest.mark.parametrize("fill", FILLS)
def test_a_collar_is_no_height_and_the_same_height_inside_is_one(tmp_path, fill):
    heights = np.round(140 + 25 * DRIVER)
    heights[20, 25] = 128
    as_read = driver_of(tmp_path, clipped(heights, fill))
    assert np.array_equal(np.isnan(as_read)[heights != fill], ~INSIDE[heights != fill])
    assert as_read[20, 25] == 128


def test_slopes_do_not_see_the_collar(tmp_path):
    elevation = raster(tmp_path / "dem.tif", clipped(200 + COLUMNS + 3 * ROWS, 0))
    keys = project(tmp_path, classes=NAMES, cropland=1, elevation=elevation) | {"reserve": {}}
    slopes = whole(gengdi.check(keys).land.slope.values)
    assert np.nanmax(slopes) == pytest.approx(np.degrees(np.arctan(np.hypot(1, 3) / 100)), 1e-3)


@pytest.mark.parametrize("fill", [-99999, -999, -200, 32767, 65535, 1e20, 9.96921e36])
def test_an_extreme_fill_inside_a_quantity_is_a_gap(tmp_path, fill):
    people = np.where(CLOUD, fill, 500 + 100 * DRIVER).astype(np.float32)
    assert np.array_equal(np.isnan(driver_of(tmp_path, people)), CLOUD)


@pytest.mark.parametrize(
    "values",
    [
        np.maximum(0, 400 - (ROWS - 20) ** 2 - (COLUMNS - 25) ** 2),
        np.minimum(255, 14 * np.hypot(ROWS - 20, COLUMNS - 25)),
        np.round(255 * (DRIVER - DRIVER.min()) / np.ptp(DRIVER)),
        255.0 * INSIDE,
        np.where(CLOUD, -1, 180 + 50 * DRIVER),
        1.0 * INSIDE + binary_erosion(INSIDE, iterations=8),
    ],
    ids=["lights", "capped distance", "stretched", "mask", "flat aspect", "levels"],
)
def test_real_values_that_resemble_a_background_stay(tmp_path, values):
    assert np.array_equal(driver_of(tmp_path, values.astype("f4")), values.astype("f4"))


def test_nodata_nan_turns_the_rule_off(tmp_path):
    assert not np.isnan(driver_of(tmp_path, clipped(140 + 25 * DRIVER, 0), nodata=np.nan)).any()


def test_a_categorical_driver_has_no_category_for_its_collar(tmp_path):
    as_read = driver_of(tmp_path, clipped(MAPS[2000] * 10, 128), categorical=True)
    assert np.array_equal(np.isnan(as_read), ~INSIDE)


@pytest.mark.parametrize("fill", [0, 128, -99999])
def test_the_soil_map_ends_at_a_covariates_collar(tmp_path, fill):
    table, heights = soil_samples()
    dem = raster(tmp_path / "dem.tif", clipped(heights, fill, dtype=np.float32))
    plan = gengdi.check(soil_project(table, covariates=dem, model="process")).soil.first
    assert plan.area.mapped.sum() == INSIDE.sum()


def pixels_of(keys):
    image = gengdi.check(keys).crops.image
    return image.read(Tile(0, 0, *image.shape))


@pytest.mark.parametrize(
    ("dtype", "fill", "declared"),
    [("u1", 255, None), ("u1", 128, None), ("u2", 256, 0), ("i2", 32767, None), ("i4", 15, -9)],
)
def test_a_collar_is_no_pixel(tmp_path, dtype, fill, declared):
    values = clipped(IMAGE // 25, fill, IN_SCENE, dtype)
    values[:, :2] = fill if declared is None else declared
    keys = crop_project(tmp_path, raster(tmp_path / "i.tif", values, nodata=declared))
    assert np.array_equal(np.isnan(pixels_of(keys)[0]), ~IN_SCENE)


@pytest.mark.parametrize("declared", [None, 0])
def test_a_cloud_in_one_date_of_a_stack_is_nodata(tmp_path, declared):
    stack = np.vstack([IMAGE, IMAGE])
    stack[4:, 30:40, 20:50] = stack[0, 60, 60] = 0
    path = raster(tmp_path / "i.tif", stack, nodata=declared)
    missing = np.isnan(pixels_of(crop_project(tmp_path, path, bands=list("abcdefgh")))[0])
    assert np.array_equal(missing, stack[4] == 0)


@pytest.mark.parametrize("fill", FILLS)
def test_a_collar_is_no_label_and_no_sample_point(tmp_path, fill):
    path = raster(tmp_path / "l.tif", clipped(CLASSES + 1, fill, IN_SCENE))
    inputs = gengdi.check(crop_project(tmp_path, labels=path))
    assert inputs.crops.model.legend.codes == (1, 2, 3)
    assert fill == -99999 or "taken for nodata" in notes_text(inputs)
    sample = draw_sample(path, tmp_path / "sample.csv", 200)
    x, y = Transformer.from_crs(4326, CRS, always_xy=True).transform(sample.lon, sample.lat)
    columns, rows = np.array(~TRANSFORM @ (x, y), int)
    assert IN_SCENE[rows, columns].all()


def test_other_land_coded_0_stays_a_label_where_nodata_marks_the_rest(tmp_path):
    keys = crop_project(tmp_path, classes={1: "wheat", 2: "rape"})
    assert gengdi.check(keys).crops.model.legend.codes == (0, 1, 2)
    keys = crop_project(tmp_path, labels=CLASSES + 1, classes={1: "wheat", 2: "rape"})
    assert "3 has no name" in refusal(keys)


@pytest.mark.parametrize("fill", [0, 15, 128, 255, 32767])
def test_a_collar_on_one_side_that_widens_is_no_class(tmp_path, fill):
    patches = np.digitize(noise(DRIVER.shape, 1, 3), [-0.5, 0.5]) + 1
    later = np.where(CLOUD, 3, patches)
    maps = {2000: clipped(patches, fill, ROWS > 4), 2010: clipped(later, fill, ROWS > 9)}
    if fill in (0, 15):
        assert f"nodata = {fill}" in refusal(project(tmp_path, maps))
    else:
        assert np.array_equal(land_of(tmp_path, maps).mapped, ROWS > 9)


def test_a_class_coded_128_that_never_changes_is_one(tmp_path):
    maps = {year: clipped(cells, 128, ~CLOUD) for year, cells in MAPS.items()}
    assert land_of(tmp_path, maps).mapped.all()


@pytest.mark.parametrize("fill", [0, 128, 255])
def test_a_single_zone_has_a_collar_too(tmp_path, fill):
    assert zones_of(tmp_path, clipped(np.full(INSIDE.shape, 7), fill)) == ("7",)


@pytest.mark.parametrize(("first", "fill"), [(1, 255), (1, 32767), (1, -1), (420101, 0)])
def test_a_fill_far_from_the_zones_codes_is_no_zone(tmp_path, first, fill):
    assert len(zones_of(tmp_path, clipped(first + COLUMNS // 25, fill, ROWS > 4))) == 2


def test_a_collar_of_0_around_sparse_labels_is_no_label(tmp_path):
    sparse = np.where(noise(CLASSES.shape, 3, 4) > 0, CLASSES + 1, 255)
    path = raster(tmp_path / "l.tif", clipped(sparse, 0, IN_SCENE), nodata=255)
    assert gengdi.check(crop_project(tmp_path, labels=path)).crops.model.legend.codes == (1, 2, 3)


def test_a_collar_on_one_side_of_a_single_map_is_no_class(tmp_path):
    patches = np.digitize(noise(DRIVER.shape, 1, 3), [-0.5, 0.5]) + 1
    path = raster(tmp_path / "m.tif", clipped(patches, 0, ROWS > 4))
    assert len(gengdi.estimate_areas(path).by_class) == 3


def test_a_cloud_masked_with_32767_is_nodata(tmp_path):
    values = IMAGE.astype(np.int16)
    values[:, 30:40, 20:50] = 32767
    as_read = pixels_of(crop_project(tmp_path, raster(tmp_path / "i.tif", values)))
    assert np.array_equal(np.isnan(as_read[0]), values[0] == 32767)


@pytest.mark.parametrize("is_array", [False, True])
@pytest.mark.parametrize("water", [(0, 0, 255), (0, 255, 255)])
def test_of_colours_only_black_and_white_are_fill_values(tmp_path, water, is_array):
    colours = np.uint8([(255, 255, 255), (255, 255, 0), (0, 200, 0), (255, 0, 0), water])
    maps = {}
    for year, cells in MAPS.items():
        picture = colours[clipped(np.where(CLOUD, 4, cells), 0)].transpose(2, 0, 1)
        path = raster(tmp_path / f"{year}.tif", picture)
        maps[year] = rioxarray.open_rasterio(path).load() if is_array else path
    land = gengdi.check({"land": {"maps": maps}, "change": {"years": 2020}}).land
    assert np.array_equal(land.mapped, INSIDE)


def test_nodata_nan_keeps_every_code_of_a_map_to_sample(tmp_path):
    path = raster(tmp_path / "m.tif", clipped(MAPS[2000], 0))
    assert len(gengdi.estimate_areas({"path": path, "nodata": np.nan}).by_class) == 4


def test_the_question_names_the_map_that_holds_the_code(tmp_path):
    start, end = (raster(tmp_path / f"{year}.tif", MAPS[year]) for year in (2000, 2010))
    cloudy = raster(tmp_path / "cloudy.tif", clipped(MAPS[2010], 0, ~CLOUD))
    with pytest.raises(gengdi.InputError, match=r"^cloudy\.tif: 0 .* nodata = nan"):
        gengdi.compare(start, cloudy, end)
    scores = gengdi.compare(start, {"path": cloudy, "nodata": 0}, end).simulated
    assert scores.figure_of_merit == 1
    scores = gengdi.compare(start, {"path": cloudy, "nodata": np.nan}, end).simulated
    assert scores.figure_of_merit < 1


def test_a_height_of_128_under_the_collar_of_the_next_sheet_stays(tmp_path):
    heights = np.round(128 + 3 * DRIVER)
    heights[0, -1] = 128
    raster(tmp_path / "dem_1.tif", clipped(heights, 0, COLUMNS < 25)[:, :30])
    east = TRANSFORM @ TRANSFORM.translation(20, 0)
    raster(tmp_path / "dem_2.tif", clipped(heights, 0, COLUMNS >= 25)[:, 20:], transform=east)
    land = land_of(tmp_path, None, elevation=tmp_path / "dem_*.tif")
    assert np.array_equal(whole(land.drivers[0].values), heights)


def test_long_codes_may_miss_a_whole_number_by_more(tmp_path):
    values = np.nextafter(np.float32(420101 + COLUMNS // 25), np.float32(0))
    assert zones_of(tmp_path, values) == ("420101", "420102")
