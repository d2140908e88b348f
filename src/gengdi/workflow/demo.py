"""`gengdi demo`: a small synthetic county with every kind of layer."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from affine import Affine
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from gengdi.core import Message
from gengdi.core.language import language_code
from gengdi.geo.grid import LONGITUDE_LATITUDE, Grid, parse_crs, to_map
from gengdi.geo.io.stream import Layout, write_tiles
from gengdi.geo.io.write import to_geo_frame, write_geopackage, write_raster
from gengdi.workflow.folder import SharedFolder
from gengdi.workflow.project import PROJECT_FILE, template
from gengdi.workflow.results import Results
from gengdi.workflow.runner import run

SAMPLES, TARGETS, IMAGE, FIELDS = "soil_samples.csv", "targets.csv", "image.tif", "fields.gpkg"
CSV_ENCODINGS = {"en": "utf-8", "zh": "utf-8-sig"}  # Excel needs the mark to show Chinese.
SHAPE = (300, 400)
GRID = Grid(SHAPE, Affine(30, 0, 520_000, 0, -30, 3_390_000), parse_crs("EPSG:4547"))
CROPLAND, FOREST, GRASS, WATER, BUILT = 1, 2, 3, 4, 5
# Positions are (row, column).
TOWNS = {
    "Riverside": (190, 150),
    "Eastgate": (215, 320),
    "Westfield": (225, 45),
    "Pine Hill": (70, 80),
    "Northbrook": (105, 215),
    "Highmeadow": (85, 335),
}
ROADS = (
    ("Westfield", "Riverside", "Eastgate", "Highmeadow"),
    ("Riverside", "Northbrook", "Pine Hill"),
)
# Blue, green, red and NIR, in reflectance x 10,000. The last four are land classes 2 to 5.
SPECTRA = {
    "wheat": (330, 620, 380, 3900),
    "rapeseed": (420, 950, 820, 3600),
    "fallow": (850, 1150, 1400, 2200),
    "forest": (260, 480, 290, 2900),
    "grass": (430, 730, 580, 3200),
    "water": (560, 650, 470, 300),
    "built": (1250, 1350, 1450, 1800),
}
CROP_SHARES = (0.55, 0.25, 0.2)
FIELD_SHAPE, LABELS_PER_CLASS = (6, 10), 14


def demo(folder: str | os.PathLike[str] = "demo", language: str = "en") -> Results:
    """Write a small synthetic county with every kind of layer, and run all steps on it.

    Parameters
    ----------
    folder : path, default "demo"
        Where to write the layers and `project.toml`. The results go to `results` within it.
    language : {"en", "zh"}, default "en"
        Of the county's names and its report. The Chinese one is in 亩, and has the same figures.

    Returns
    -------
    Results
        The figures are synthetic, and say nothing about any real place.
    """
    return run(write_county(Path(folder).expanduser().absolute(), language_code(language)))


def write_county(folder: Path, language: str = "en") -> Path:
    """Writes the layers and the project file, and returns the path of the latter."""

    def named(name: str) -> str:
        return Message(f"workflow.demo_{name.lower().replace(' ', '_')}").text(language)

    rasters, vectors = _rasters(), _vectors()
    names = [*rasters, *vectors, SAMPLES, TARGETS, IMAGE, FIELDS, PROJECT_FILE]
    with SharedFolder(folder, "demo").replacing(names) as staging:
        for name, values in rasters.items():
            write_raster(staging / name, values, GRID, 255 if values.dtype == np.uint8 else -9999)
        for name, shapes in vectors.items():
            table = pd.DataFrame({"name": list(map(named, shapes))})
            write_geopackage(staging / name, to_geo_frame(table, list(shapes.values()), GRID))
        tables = {SAMPLES: _samples(rasters), TARGETS: _targets(rasters, list(map(named, TOWNS)))}
        for name, table in tables.items():
            table.rename(columns=named).to_csv(
                staging / name, index=False, lineterminator="\n", encoding=CSV_ENCODINGS[language]
            )
        image, fields = _spring_image(rasters["land_2020.tif"])
        layout = Layout(np.uint16, 0, ("blue", "green", "red", "nir"))
        write_tiles(staging / IMAGE, lambda tile: image[:, *tile.window], GRID, layout)
        write_geopackage(staging / FIELDS, fields.assign(crop=fields["crop"].map(named)))
        (staging / PROJECT_FILE).write_bytes(template("demo", language).encode())
    return folder / PROJECT_FILE


def _on_map(positions: Any) -> NDArray[np.float64]:
    rows, columns = np.transpose(positions)
    return np.column_stack(to_map(GRID, rows, columns, None))


def _vectors() -> dict[str, dict[str, shapely.Geometry]]:
    county = shapely.Polygon(_on_map([(0, 0), (0, SHAPE[1]), SHAPE, (SHAPE[0], 0)]))
    towns = shapely.MultiPoint(_on_map(list(TOWNS.values())))
    nearest = shapely.voronoi_polygons(towns, extend_to=county, ordered=True).geoms
    return {
        "townships.gpkg": {name: area & county for name, area in zip(TOWNS, nearest, strict=True)},
        "roads.gpkg": {
            f"Road {number}": shapely.LineString(_on_map([TOWNS[town] for town in road]))
            for number, road in enumerate(ROADS, 1)
        },
        "red_line.gpkg": {"Reserve": shapely.Point(_on_map([(35, 270)])[0]).buffer(1300)},
        "basic_farmland.gpkg": {
            "Plain": shapely.Polygon(_on_map([(150, 175), (150, 300), (245, 290), (235, 175)]))
        },
    }


def _samples(rasters: dict[str, NDArray[Any]]) -> pd.DataFrame:
    """Organic matter that is richer on low land and in one soil type, and varies in patches."""
    rng = np.random.default_rng(1)
    patches = gaussian_filter(rng.standard_normal(SHAPE), 18)
    logs = 3.3 - rasters["dem.tif"] / 500 + 0.25 * (rasters["soil_type.tif"] == 2)
    logs = logs + 0.2 * patches / patches.std()
    rows, columns = rng.integers(SHAPE, size=(240, 2)).T
    longitudes, latitudes = to_map(GRID, rows + 0.5, columns + 0.5, LONGITUDE_LATITUDE)
    matter = np.exp(logs[rows, columns] + rng.normal(0, 0.1, len(rows)))
    table = {"lon": longitudes.round(6), "lat": latitudes.round(6), "om": matter.round(1)}
    return pd.DataFrame(table)


def _targets(rasters: dict[str, NDArray[Any]], names: list[str]) -> pd.DataFrame:
    """Each township is to keep nine tenths of its cropland, and new land in the hills is poorer."""
    rows, columns = np.indices(SHAPE)
    nearest = np.argmin([np.hypot(rows - r, columns - c) for r, c in TOWNS.values()], axis=0)
    cropland_ha = 0.09 * np.bincount(nearest[rasters["land_2020.tif"] == CROPLAND])
    in_hills = np.array([row < SHAPE[0] / 2 for row, _ in TOWNS.values()])
    return pd.DataFrame({"zone": names}).assign(
        retention_ha=(0.9 * cropland_ha).round(-1),
        new_grade=np.where(in_hills, 9, 7),
        new_paddy_share=np.where(in_hills, 0.1, 0.5),
    )


def _rasters() -> dict[str, NDArray[Any]]:
    rng = np.random.default_rng(0)

    def noise(size: float) -> NDArray[np.float64]:
        field = gaussian_filter(rng.standard_normal(SHAPE), size)
        return field / field.std()

    def nearby(cells: NDArray[np.bool_], size: float) -> NDArray[np.float64]:
        return gaussian_filter(cells.astype(float), size)

    rows, columns = np.indices(SHAPE)
    hills = np.clip(1 - rows / 190 + 0.13 * noise(22), 0, None)
    height = 25 + hills**1.6 * (330 + 55 * noise(7)) + 0.5 * noise(3)
    soil = (1 + np.digitize(noise(25), [-0.5, 0.5])).astype(np.uint8)
    to_town = np.min([np.hypot(rows - r, columns - c) for r, c in TOWNS.values()], axis=0)
    roads = shapely.MultiLineString([[TOWNS[town] for town in road] for road in ROADS])
    to_road = shapely.distance(roads, shapely.points(rows, columns))

    land = np.full(SHAPE, CROPLAND, np.uint8)
    land[hills + 0.2 * noise(4) > 0.33] = GRASS
    land[hills + 0.12 * noise(5) > 0.62] = FOREST
    land[(to_town + 3 * noise(3) < 13 - 12 * hills) | (noise(1.5) - hills > 2.8)] = BUILT
    land[abs(rows - 262 - 14 * np.sin(columns / 38)) < 4 + noise(9)] = WATER

    def convert(
        sources: list[int], target: int, suitability: NDArray[np.float64], cells: int
    ) -> None:
        score = np.where(np.isin(land, sources), suitability + 0.25 * noise(1.5), -np.inf)
        land.ravel()[np.argsort(-score, axis=None, kind="stable")[:cells]] = target

    rasters: dict[str, NDArray[Any]] = {"dem.tif": height.astype(np.float32), "soil_type.tif": soil}
    for year in (2010, 2015, 2020):
        rasters[f"land_{year}.tif"] = land.copy()
        access = np.exp(-to_road / 8) + 1.5 * np.exp(-to_town / 30) - hills
        convert([CROPLAND, GRASS], BUILT, 2.5 * nearby(land == BUILT, 2) + access, 2600)
        arable = 1.5 * nearby(land == CROPLAND, 2) + 0.4 * (soil == 2) - hills
        convert([GRASS], CROPLAND, arable, 1500)
        convert([CROPLAND], GRASS, 2 * hills + nearby(land == GRASS, 2), 400)
        convert([GRASS], FOREST, hills + nearby(land == FOREST, 2), 500)
    is_cropland = rasters["land_2020.tif"] == CROPLAND
    grades = np.clip(6 + 9 * hills + noise(12) - (soil == 2), 1, 15).round()
    rasters["grades.tif"] = np.where(is_cropland, grades, 255).astype(np.uint8)
    rasters["paddy.tif"] = (is_cropland & (rows + 25 * noise(10) > 215)).astype(np.uint8)
    return rasters


def _spring_image(land: NDArray[np.uint8]) -> tuple[NDArray[np.uint16], Any]:
    """A satellite image of the county in May, and a GeoDataFrame of fields with their `crop`."""
    rng, (height, width) = np.random.default_rng(2), FIELD_SHAPE
    rows, columns = np.indices(land.shape)
    fields = rows // height * land.shape[1] + columns // width
    crops = rng.choice(len(CROP_SHARES), fields.max() + 1, p=CROP_SHARES)
    cover = np.where(land == CROPLAND, crops[fields], land + 1)
    vigour = rng.normal(0, 0.06, (4, fields.max() + 1))[:, fields] * (land == CROPLAND)
    bands = np.array(list(SPECTRA.values()), float).T[:, cover] * np.exp(vigour)
    bands = gaussian_filter(bands, (0, 0.5, 0.5)) * rng.normal(1, 0.09, bands.shape)

    pure = pd.Series(cover.ravel()).groupby(fields.ravel()).agg(["min", "max"])
    pure = pure[pure["min"] == pure["max"]]
    drawn = pure.sample(frac=1, random_state=rng).groupby("min").head(LABELS_PER_CLASS)
    tops, lefts = np.multiply(np.divmod(drawn.index.to_numpy(), land.shape[1]), [[height], [width]])
    corners = to_map(GRID, tops + height, lefts, None), to_map(GRID, tops, lefts + width, None)
    table = pd.DataFrame({"crop": np.take(list(SPECTRA), drawn["min"])})
    return bands.astype(np.uint16), to_geo_frame(table, shapely.box(*corners[0], *corners[1]), GRID)
