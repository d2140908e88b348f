"""`gengdi crops prepare`: calibrate, orthorectify and sharpen a scene, a tile at a time."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from gengdi.core.errors import InputError, about
from gengdi.core.notes import Notes
from gengdi.core.validation import validate
from gengdi.crops.prepare.control_points import Shift, fit_shift, geoid_m, read_control_points
from gengdi.crops.prepare.gram_schmidt import sharpened
from gengdi.crops.prepare.quality import Quality, at_reduced_resolution
from gengdi.crops.prepare.registration import moved, offset
from gengdi.crops.prepare.scene import open_scene
from gengdi.crops.prepare.settings import PrepareSettings
from gengdi.geo.crs.ortho import (
    geoid_height_m,
    ortho_grid,
    orthorectified,
    raw_pixel_size_m,
    shifted,
    terrain_under,
)
from gengdi.geo.grid import Grid, crs_of, is_georeferenced, parse_crs
from gengdi.geo.io.image import Image
from gengdi.geo.io.layers import layer_name, open_layer
from gengdi.geo.io.raster import Raster
from gengdi.geo.io.scenes.bands import image_of, open_bands
from gengdi.geo.io.stream import Layout, write_tiles
from gengdi.geo.resample import coarser_grid, nested, size_ratio
from gengdi.runtime.cluster import connected
from gengdi.runtime.files import new_file
from gengdi.runtime.threads import limited
from gengdi.runtime.tiles import Tile

REFLECTANCE_STEP, NO_VALUE = 1e-4, 65_535
MAX_PIXELS = 2 * 10**10


@dataclass(frozen=True)
class Prepared:
    path: Path
    grid: Grid
    bands: tuple[str, ...]
    shift: Shift | None
    """From the control points."""
    quality: dict[str, Quality]
    """Of the sharpening and of plain enlargement, at reduced resolution."""
    notes: Notes


def _is_raw(image: Image, settings: PrepareSettings) -> bool:
    crs, asked = crs_of(image.grid), settings.dem or settings.control_points
    if image.rpc is None and (asked or settings.crs or settings.resolution):
        raise InputError(
            f"{image.name}: has no RPCs, so `dem`, `control_points`, `crs` and `resolution` have "
            "no use. A raw scene's .rpb file must lie beside it, under the same name"
        )
    return image.rpc is not None and bool(asked or crs is None or crs.is_geographic)


def _rectify(
    images: list[Image], settings: PrepareSettings, notes: Notes
) -> tuple[list[Image], Shift | None]:
    """The last image is the finest."""
    finest, dem, points, shift = images[-1], None, None, None
    if settings.control_points:
        with about(name := layer_name(settings.control_points, "control_points")):
            points = read_control_points(settings.control_points, name, finest, notes)
    with about(layer_name(settings.dem, "dem") if settings.dem else finest.name):
        if settings.dem:
            dem = open_layer(settings.dem, layer_name(settings.dem, "dem"), notes)
        if dem and not (isinstance(dem, Raster) and dem.grid.crs):
            raise InputError("must be a raster with a coordinate system")
        assert dem is None or isinstance(dem, Raster)
        terrain, geoid = terrain_under(finest, dem, 0, notes), settings.geoid
    if dem and geoid is None and points:
        with about(name):
            geoid = geoid_m(points, terrain)
    if dem and geoid is not None and settings.geoid is None:
        notes.add(
            f"The control points lie {geoid:.1f} m above {dem.name}, which is taken for the geoid.",
            f"控制点比 {dem.name} 高 {geoid:.1f} 米，以此作为大地水准面差距。",
        )
    if dem and geoid is None:
        geoid = geoid_height_m(finest.rpc.long_off, finest.rpc.lat_off)
        notes.add(
            f"{dem.name} is taken to hold heights above sea level, which lies {geoid:.0f} m above "
            "the ellipsoid here. For heights above the ellipsoid, set `geoid` to 0.",
            f"{dem.name} 按海拔高程处理，此处大地水准面差距为 {geoid:.0f} 米。"
            "若为大地高，请将 geoid 设为 0。",
        )
    if dem and geoid:
        terrain = terrain_under(finest, dem, geoid, notes)
    if not dem and points and np.isfinite(points.heights).any():
        terrain = terrain_under(
            finest, None, np.nanmean(points.heights) - finest.rpc.height_off, notes
        )
    if not dem:
        notes.add(
            f"Without `dem`, the ground is taken as level at {terrain.limits[0]:.0f} m.",
            f"未提供 dem，按高程 {terrain.limits[0]:.0f} 米的平面处理。",
        )
    sizes = [raw_pixel_size_m(each) for each in images]
    if points:
        with about(name):
            shift = fit_shift(points, finest, terrain)
        moves = [np.array([shift.rows, shift.columns]) * sizes[-1] / size for size in sizes]
        images = [replace(a, rpc=shifted(a.rpc, *b)) for a, b in zip(images, moves, strict=True)]
    size_m = settings.resolution or float(f"{sizes[-1]:.2g}")
    grid = ortho_grid(images[-1], terrain, parse_crs(settings.crs), size_m)
    if grid.height * grid.width > MAX_PIXELS:
        raise InputError("the image would be too large; `resolution` is in metres")
    grids = [*(coarser_grid(grid, max(round(size / size_m), 1)) for size in sizes[:-1]), grid]
    return [orthorectified(a, terrain, b) for a, b in zip(images, grids, strict=True)], shift


def _sharpen(image: Image, pan: Image, raw: bool, notes: Notes) -> tuple[Image, dict[str, Quality]]:
    if not is_georeferenced(pan.grid) and not is_georeferenced(image.grid):
        image = replace(image, grid=coarser_grid(pan.grid, pan.shape[1] / image.shape[1]))
    image = nested(image, pan.grid)
    if size_ratio(image.grid, pan.grid) < 1.4:
        raise InputError(f"its pixels are no finer than those of {image.name}")
    # A product that was put on the map already is trusted to half a pixel.
    rows, columns = offset(image, pan, 0.1 if raw else 0.5)
    if rows or columns:
        notes.add(
            f"{image.name} is moved by {rows:.2f} rows and {columns:.2f} columns onto {pan.name}.",
            f"{image.name} 已平移 {rows:.2f} 行、{columns:.2f} 列，与 {pan.name} 配准。",
        )
        image = moved(image, rows, columns)
    return sharpened(image, pan), at_reduced_resolution(image, pan)


def _write(path: Path, image: Image, is_reflectance: bool, notes: Notes) -> None:
    step, tags = REFLECTANCE_STEP if is_reflectance else 1, {"NOTES": " ".join(n.en for n in notes)}
    layout = Layout(np.uint16, NO_VALUE, image.bands, step, tags=tags)

    def as_whole_numbers(tile: Tile) -> Any:
        values = np.clip(np.rint(image.read(tile) / np.float32(step)), 0, NO_VALUE - 1)
        return np.nan_to_num(values, copy=False, nan=NO_VALUE)

    if is_reflectance or image.whole_numbers:
        write_tiles(path, as_whole_numbers, image.grid, layout, "Preparing the image")
    else:
        layout = replace(layout, dtype=np.float32, nodata=np.nan)
        write_tiles(path, image.read, image.grid, layout, "Preparing the image")


def prepare(
    image: Any,
    out: str | os.PathLike[str] = "prepared.tif",
    *,
    threads: int | None = None,
    scheduler: str | None = None,
    **keys: Any,
) -> Prepared:
    """Writes a new GeoTIFF. The keys are those of `PrepareSettings`."""
    settings, notes = validate(PrepareSettings, {"image": image} | keys), Notes()
    with (
        limited(threads),
        new_file(out, ".tif", ".tiff") as path,
        connected(scheduler, path.with_name("shipped")),
    ):
        opened = open_scene(settings, notes)
        scene, is_reflectance = opened.image, opened.calibration is not None
        images, shift, quality = [scene], None, dict[str, Quality]()
        if settings.pan:
            with about(name := layer_name(settings.pan, "pan")):
                images.append(image_of(open_bands(settings.pan, name, notes, 1), name))
                if len(images[1].bands) > 1:
                    raise InputError(
                        f"has {len(images[1].bands)} bands; a panchromatic image has 1"
                    )
        if any(raw := [_is_raw(each, settings) for each in images]):
            if not all(raw):
                raise InputError(f"{images[raw.index(False)].name}: has no RPCs, as the other has")
            images, shift = _rectify(images, settings, notes)
        elif not (is_reflectance or settings.pan or opened.is_joined):
            raise InputError(
                f"{scene.name}: has no metadata, RPCs or `pan`: there is nothing to do"
            )
        scene = images[0]
        if settings.pan:
            with about(images[1].name):
                scene, quality = _sharpen(scene, images[1], all(raw), notes)
        _write(path, scene, is_reflectance, notes)
    return Prepared(
        Path(out).expanduser().absolute(), scene.grid, scene.bands, shift, quality, notes
    )
