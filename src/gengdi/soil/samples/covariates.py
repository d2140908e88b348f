"""The soil step's covariates: which are columns and which layers, and their values at points."""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gengdi.core.errors import InputError, Problems
from gengdi.core.notes import Notes
from gengdi.core.text import fold
from gengdi.geo.align import TileReader, aligned
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.covariates import Sampled, sample_at
from gengdi.geo.crs.projected import ProjectedCRS
from gengdi.geo.grid import Grid, cells_at
from gengdi.geo.io.layers import Opened
from gengdi.geo.io.raster import Raster
from gengdi.geo.io.tables.points import PointTable
from gengdi.geo.nodata.undeclared import without_background
from gengdi.geo.terrain import check_heights, slope_degrees
from gengdi.land.drivers import driver_name, vector_reader
from gengdi.land.sources import identity, is_part, matches
from gengdi.soil.models.training import Locations
from gengdi.soil.samples.table import Column, Samples
from gengdi.soil.settings import Covariate, SoilSettings

ELEVATION = re.compile(r"(?<![a-z])(g?dem|dtm|srtm|elev|elevation|altitude)(?![a-z])|高程|海拔")
SLOPE = re.compile(r"(?<![a-z])(slope|slp)(?![a-z])|坡度")


@dataclass(frozen=True)
class LayerCovariate:
    name: str
    raster: Raster
    categorical: bool
    layer: Covariate
    """The entry of the settings that it comes from."""
    at_samples: Sampled


@dataclass(frozen=True)
class Covariates:
    """What the model learns from, layers first."""

    layers: list[LayerCovariate]
    columns: list[Column]

    @property
    def names(self) -> list[str]:
        return [own.name for own in self.layers] + [own.name for own in self.columns]

    @property
    def categorical(self) -> list[bool]:
        columns = [own.categories is not None for own in self.columns]
        return [own.categorical for own in self.layers] + columns

    def locations(
        self, points: PointTable, plane: ProjectedCRS, used: NDArray[np.bool_]
    ) -> Locations:
        rows = [sample_at(own.raster, points.x, points.y, points.crs).values for own in self.layers]
        rows += [own.values(points) for own in self.columns]
        x, y = plane.metres(points.x[used], points.y[used], points.crs)
        return Locations(x, y, np.reshape(rows, (len(rows), len(used)))[:, used])

    def readers(self, grid: Grid) -> list[TileReader] | None:
        if self.columns:
            return None
        return [aligned(own.raster, grid, own.categorical, Notes()) for own in self.layers]


def sort_covariates(
    settings: SoilSettings, samples: Samples | None, problems: Problems
) -> tuple[list[Column], list[Covariate]]:
    """The columns, and the layers with their patterns expanded. Each is listed once."""
    columns: dict[int, Column] = {}
    named: list[Covariate] = []
    matched: list[Covariate] = []
    for entry in filter(None, [settings.elevation, *settings.covariates]):
        with problems.collect("soil.covariates"):
            if (column := _column(entry, samples)) is not None and samples:
                header = samples.points.table.headers[column]
                columns.setdefault(column, Column.of(samples.points, header, entry.categorical))
            elif entry is not settings.elevation and (found := matches(entry)) is not None:
                matched += found
            elif not entry.column or entry.path.suffix or entry.path.exists():
                named.append(entry)
            elif samples:
                raise InputError(
                    f"{entry.column!r} is no file, and no column of {samples.points.name}, "
                    f"which has {samples.points.headers}"
                )
    layers: dict[object, Covariate] = {}
    for layer in named + [new for new in matched if not any(is_part(new, old) for old in named)]:
        layers.setdefault(identity(layer), layer)
    return list(columns.values()), list(layers.values())


def _column(entry: Covariate, samples: Samples | None) -> int | None:
    if not (entry.column and samples):
        return None
    column = samples.points.table.find([fold(entry.column)])
    if column == samples.target_column:
        raise InputError(f"{entry.column} is the target, and would give the answers away")
    return column


def as_covariate(
    opened: Opened,
    layer: Covariate,
    grid: Grid,
    metrics: CellMetrics,
    samples: Samples,
    notes: Notes,
) -> LayerCovariate:
    """A vector layer becomes a raster on the map's grid: its field, or the distance to it."""
    raster, categorical, points = opened, layer.categorical, samples.points
    if isinstance(raster, Raster):
        locations = cells_at(grid, points.x[samples.used], points.y[samples.used], points.crs)
        raster = without_background(raster, grid, locations, categorical, notes)
    else:
        read, categorical = vector_reader(raster, layer, grid, metrics)
        raster = Raster(opened.name, grid, None, read)
    sampled = sample_at(raster, points.x, points.y, points.crs)
    if np.isnan(sampled.values[samples.used]).all():
        raise InputError("has no value at any sample. Check its extent and coordinate system")
    return LayerCovariate(driver_name(layer, opened.name), raster, categorical, layer, sampled)


def with_slope(covariates: Covariates, settings: SoilSettings, notes: Notes) -> Covariates:
    """From the elevation model, unless a covariate is named slope already."""
    layers = covariates.layers
    stated = [own for own in layers if own.layer is settings.elevation]
    named = [own for own in layers if ELEVATION.search(fold(own.name)) and not own.categorical]
    if any(SLOPE.search(fold(name)) for name in covariates.names) or not stated + named:
        return covariates
    elevation = (stated + named)[0]
    heights, source = elevation.at_samples.values, elevation.raster
    try:
        check_heights(np.nanmin(heights), np.nanmax(heights))
    except InputError as error:
        if stated:
            raise InputError(f"the elevation {source.name} {error}") from None
        return covariates
    notes.add(
        f"Slope is derived from {source.name}, as a further covariate.",
        f"坡度由 {source.name} 求得，并用作协变量。",
    )
    slope = replace(elevation, name="slope", raster=slope_degrees(source))
    return replace(covariates, layers=[*layers, slope])
