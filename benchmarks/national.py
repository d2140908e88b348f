"""Time and memory of a county that `boundary` cuts from a map a hundred times as large."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine
from cases import map_path
from speed import measure

CASE, YEARS, SIDE, REPEATS = "cedar_creek_nlcd", (2006, 2011, 2016), 10, 3


def write_project(folder: Path, side: int) -> Path:
    """The county among synthetic mirrored copies of it. Its first map also serves as a driver."""
    folder.mkdir()
    sources = {f"{year}.tif": map_path(CASE, year) for year in YEARS}
    sources["driver.tif"] = map_path(CASE, YEARS[0])
    for name, path in sources.items():
        with rasterio.open(path) as file:
            values, profile, bounds = file.read(1), file.profile, file.bounds
        before, after = (np.multiply(values.shape, n) for n in (side // 2, (side - 1) // 2))
        values = np.pad(values, np.column_stack([before, after]), "symmetric")
        profile |= {"height": values.shape[0], "width": values.shape[1], "compress": "lzw"}
        profile |= {"transform": profile["transform"] @ Affine.translation(*-before[::-1])}
        profile |= {"tiled": True, "blockxsize": 256, "blockysize": 256}
        with rasterio.open(folder / name, "w", **profile) as file:
            file.write(values, 1)
    gpd.GeoSeries([shapely.box(*bounds)], crs=profile["crs"]).to_file(folder / "county.gpkg")
    maps = ", ".join(f'{year} = "{year}.tif"' for year in YEARS)
    (folder / "project.toml").write_text(
        f'[land]\nmaps = {{ {maps} }}\nlegend = "nlcd"\nboundary = "county.gpkg"\n'
        'drivers = { path = "driver.tif", categorical = true }\n[change]\nyears = 2021\n[reserve]\n'
    )
    return folder / "project.toml"


def measure_commands(project: Path) -> tuple[float, float, float]:
    """The seconds of `check` and of `run`, and the peak memory of `run` in GB."""
    check_seconds, _ = measure("-m", "gengdi", "check", project)
    return check_seconds, *measure("-m", "gengdi", "run", project, "--fresh")


def rows() -> Iterator[list[str]]:
    yield ["million cells in each file", "`check`, seconds", "`run`, seconds", "peak GB"]
    with tempfile.TemporaryDirectory() as folder:
        projects = [write_project(Path(folder) / str(side), side) for side in (1, SIDE)]
        measure("-m", "gengdi", "run", projects[0])  # This compiles the kernels.
        repeats = [[measure_commands(project) for project in projects] for _ in range(REPEATS)]
        for project, (check, run, peak) in zip(projects, np.median(repeats, 0), strict=True):
            with rasterio.open(project.with_name("driver.tif")) as file:
                cells = file.height * file.width / 1e6
            yield [f"{cells:.1f}", f"{check:.1f}", f"{run:.1f}", f"{peak:.2f}"]
