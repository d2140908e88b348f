"""Time and memory of `gengdi export` on Wuhan, with its districts and with 300 synthetic zones."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from cases import map_path
from speed import REPEATS, measure

import gengdi

EXAMPLE = Path(__file__).parents[1] / "examples" / "wuhan.toml"


def synthetic_zones(count: int) -> gpd.GeoDataFrame:
    """Thiessen polygons of random mapped cells, with long Chinese names."""
    with rasterio.open(map_path("wuhan_plus", 2013)) as file:
        cells = np.random.default_rng(0).choice(np.argwhere(file.read_masks(1)), count, False)
        centres, crs = shapely.multipoints(np.transpose(file.xy(*cells.T))), file.crs
        polygons = shapely.get_parts(shapely.voronoi_polygons(centres))
        polygons = shapely.intersection(polygons, shapely.box(*file.bounds))
    names = [f"东湖新技术开发区第{number}街道办事处" for number in range(1, count + 1)]
    return gpd.GeoDataFrame({"name": names}, geometry=polygons, crs=crs)


def rows() -> Iterator[list[str]]:
    yield ["`gengdi export`, two scenarios of two years", "seconds", "peak GB"]
    keys = gengdi.load_project(EXAMPLE).model_dump(by_alias=True, exclude_unset=True)
    cases = {"13 districts": keys["zones"], "300 zones": synthetic_zones(300)}
    with tempfile.TemporaryDirectory() as folder:
        for title, zones in cases.items():
            gengdi.run(keys | {"zones": zones, "language": "zh"}, folder)
            runs = [measure("-m", "gengdi", "export", folder) for _ in range(REPEATS)]
            seconds, peak = np.median(runs, axis=0)
            yield [f"Wuhan, {title}", f"{seconds:.1f}", f"{peak:.2f}"]
