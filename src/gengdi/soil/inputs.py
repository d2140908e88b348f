"""Reading and checking what `[soil]` names, into the step's plan."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np

from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.core.text import fold, without_unit
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.crs.gcj02 import is_gcj02
from gengdi.geo.crs.point_checks import Extent, check_strays, locate
from gengdi.geo.crs.projected import MAX_CELLS
from gengdi.geo.grid import identity_of, parse_crs
from gengdi.geo.io.layers import layer_name, layer_place
from gengdi.geo.io.tables.points import PointTable, read_points
from gengdi.geo.masks import read_mask
from gengdi.geo.settings import Layer
from gengdi.land.exchange import PlannedSoilMap
from gengdi.land.layer_store import LayerStore
from gengdi.land.reader import Reader
from gengdi.learn.encoding import count_categories, note_merged_categories
from gengdi.soil.maps.grades import choose_grades, unit_in
from gengdi.soil.maps.mapping import Area
from gengdi.soil.maps.study_area import Surroundings, covered_cells, lay_grid, zones_on
from gengdi.soil.models import WITHOUT_COVARIATES
from gengdi.soil.plan import (
    Sites,
    SoilPlan,
    check_folds,
    check_samples,
    choose_method,
    make_training,
    without_swings,
)
from gengdi.soil.samples.covariates import (
    Covariates,
    LayerCovariate,
    as_covariate,
    sort_covariates,
    with_slope,
)
from gengdi.soil.samples.depth_columns import find_depth_columns
from gengdi.soil.samples.depths import (
    ChosenLayer,
    check_one_layer,
    with_profiles_placed,
)
from gengdi.soil.samples.table import Samples, note_rows
from gengdi.soil.settings import SoilSettings

NEAR_MAP = 5  # times its size: some point of `at` must lie so near

MAX_NAME = 40
DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.I)  # Windows has no folders so named


def folder_names(targets: list[str]) -> list[str]:
    """Each target as a folder that Windows takes, without its unit if the rest tells it apart."""
    bare, names = [without_unit(target) for target in targets], list[str]()
    for target, name in zip(targets, bare, strict=True):
        text = " ".join(unicodedata.normalize("NFKC", target).split())
        text = text[: len(name)] if bare.count(name) == 1 else text
        text = re.sub(r"[^\w-]+", "_", text)[:MAX_NAME].strip("_") or "target"
        while DEVICES.fullmatch(text) or fold(text) in map(fold, names):
            text += f"_{len(names) + 1}"
        names.append(text)
    return names


def _read_samples(points: PointTable, settings: SoilSettings, notes: Notes) -> list[Samples]:
    """Each target's, of one layer."""
    columns = [points.column(target.column) for target in settings.targets]
    if twice := {points.table.headers[i] for i in columns if columns.count(i) > 1}:
        raise InputError(f"`target` names {listing(sorted(twice))} twice")
    depths = find_depth_columns(points, settings.depth_columns, columns)
    if settings.layer and depths:
        points = with_profiles_placed(points, depths[0])
    found = [Samples.of(points, target.column) for target in settings.targets]
    if settings.layer:
        layer = ChosenLayer.of(settings.layer, depths, points, notes)
        return [samples.in_layer(layer) for samples in found]
    named = [] if settings.model in WITHOUT_COVARIATES else settings.covariates
    covariates = {points.table.find([fold(each.column)]) for each in named if each.column}
    for samples in found:
        check_one_layer(depths, points, samples.used, covariates, notes)
    return found


class SoilPlans(dict[str, SoilPlan]):
    """Each property's, by the name of its folder."""

    @property
    def first(self) -> SoilPlan:
        """The one that the account uses."""
        return next(iter(self.values()))


class SoilInputs:
    """The tables are read first, as the samples say which covariates are layers."""

    def __init__(self, settings: SoilSettings, read: Reader) -> None:
        self._read, self._project, self._settings = read, read.project, settings
        notes, problems = read.notes, read.problems
        self._notes, self._problems = notes, problems
        self._samples: list[Samples] = []
        self._at: PointTable | None = None
        tables = [settings.points, *filter(None, [settings.at])]
        read.files += [path for each in tables for path in each.paths]
        axes, crs = (settings.x, settings.y), None
        with problems.collect("soil.crs"):
            crs = settings.crs if is_gcj02(settings.crs) else parse_crs(settings.crs)
        with self._reading_samples():
            name = layer_name(settings.points, "soil.points")
            targets = [fold(target.column) for target in settings.targets]
            points = read_points(settings.points, name, axes, crs, targets)
            for axis in filter(None, axes if points.axes else ()):
                points.column(axis)
            read.points = points
            self._samples = _read_samples(points, settings, notes)
        if settings.at:
            with problems.collect(layer_place(settings.at, "soil.at")):
                name = layer_name(settings.at, "soil.at")
                self._at = read_points(settings.at, name, axes, crs, like=read.points)
        first, *others = self._samples or (None,)
        self._columns, self._layers = sort_covariates(settings, first, problems)
        for samples in others:  # no other target may be a covariate either
            sort_covariates(settings, samples, problems)
        self._areas: dict[tuple[Any, ...], tuple[Area, list[LayerCovariate]]] = {}

    def _reading_samples(self) -> AbstractContextManager[None]:
        return self._problems.collect(layer_place(self._settings.points, "soil.points"))

    def named_layers(self) -> Iterator[tuple[str, Layer]]:
        yield from (("soil.covariates", layer) for layer in self._layers)
        if self._settings.boundary:
            yield "soil.boundary", self._settings.boundary
        if self._project.zones:
            yield "zones", self._project.zones

    def plan(self) -> SoilPlans | None:
        """By the name of each property's folder. Faults go to the problems."""
        targets, plans, store = self._settings.targets, SoilPlans(), self._read.store
        notes = {name: Notes() for name in folder_names([target.column for target in targets])}
        for name, target, samples in zip(notes, targets, self._samples, strict=False):
            settings = self._settings.of_target(target)
            with self._reading_samples():
                said = notes[name] if len(targets) > 1 else self._notes
                plans[name] = self._plan(samples, settings, store, said)
        for name, said in notes.items():
            for note in said:
                if all(note in others for others in notes.values()):
                    self._notes.add(note.en, note.zh)
                else:
                    self._notes.add(f"For {name}: {note.en}", f"{name}：{note.zh}")
        if (
            len(plans) > 1
            and (cells := sum(p.area.mapped.size for p in plans.values())) > MAX_CELLS
        ):
            self._problems.add(
                f"soil.target: the maps would have {cells:,} cells in all, and the limit is "
                f"{MAX_CELLS:,}. Map fewer properties at once, or set a coarser `resolution`"
            )
        if plans and plans.first.covariates is not None:
            self._read.exchange.put(PlannedSoilMap(plans.first.area.grid, bool(plans.first.grades)))
        return plans or None

    def _plan(
        self, samples: Samples, settings: SoilSettings, store: LayerStore, notes: Notes
    ) -> SoilPlan:
        used = samples.used
        around = Surroundings(
            [(layer, own) for layer in self._layers if (own := store.get(layer))],
            store.get(settings.boundary) if settings.boundary else None,
            store.get(self._project.zones) if self._project.zones else None,
        )
        points = locate(samples.points, around.extents, notes)
        samples, observed = replace(samples, points=points), samples.all_values[used]
        check_strays(points, used)
        check_samples(points.x[used], points.y[used], observed, settings)
        area, layers = self._area(samples, around, store)

        covariates = Covariates([], [])
        if settings.model not in WITHOUT_COVARIATES:
            covariates = with_slope(Covariates(layers, self._columns), settings, notes)
        locations = covariates.locations(points, area.plane, used)
        for row, column in enumerate(covariates.columns, len(covariates.layers)):
            if samples.layer_mean and column.categories is None:
                locations.covariates[row] = samples.layer_mean(column.values(points))[used]
        for name, values in zip(covariates.names, locations.covariates, strict=True):
            if np.isnan(values).all():
                raise InputError(f"has no value of {name} at any sample")
        for row in np.flatnonzero(covariates.categorical).tolist():
            count = count_categories(locations.covariates[row])
            note_merged_categories(covariates.names[row], count, notes)
        if names := listing(own.name for own in covariates.columns):
            notes.add(
                f"No soil map is made, as these covariates are known at points only: {names}. For "
                "a map, give layers in their place; `at` predicts at other points.",
                f"协变量 {names} 仅在点位上有值，因此不生成土壤图。"
                "成图请改用图层；at 可预测其他点位。",
            )
        seed, method = self._project.seed, choose_method(settings)
        training = make_training(locations, observed, covariates.categorical, settings, seed)
        at = self._sites(points, covariates, area)
        training = without_swings(training, method, area, at.locations if at else None, notes)
        folds = samples.folds(settings.folds) if settings.folds else None
        if folds is not None:
            check_folds(folds, training, settings)
        outside = ~np.all([own.at_samples.covered for own in layers], axis=0)
        return SoilPlan(
            target=samples.target,
            unit=settings.unit or unit_in(samples.target),
            method=method,
            training=training,
            samples=Sites(samples.table(outside, method.drops_outliers, notes), used, locations),
            folds=folds,
            covariate_names=covariates.names,
            area=area,
            covariates=covariates.readers(area.grid),
            at=at,
            grades=choose_grades(settings, samples.target, observed, notes),
            depth=settings.layer,
        )

    def _area(
        self, samples: Samples, around: Surroundings, store: LayerStore
    ) -> tuple[Area, list[LayerCovariate]]:
        settings, notes = self._settings, self._notes
        plane, grid = lay_grid(samples, around, settings, notes)
        # Properties share their area, unless their samples lead to different grids.
        if (key := (identity_of(grid), plane)) in self._areas:
            return self._areas[key]
        metrics, layers = CellMetrics(grid), []
        for layer, opened in around.covariates:
            with store.reading(layer):
                layers.append(as_covariate(opened, layer, grid, metrics, samples, notes))
        mapped = covered_cells(layers, grid, store, notes)
        if settings.boundary and around.boundary:
            with store.reading(settings.boundary):
                mapped = read_mask(around.boundary, settings.boundary, grid, mapped, notes)
        if not mapped.any():
            raise InputError("its covariates and boundary leave no cell to map")
        zones = zones_on(grid, mapped, self._project, store, notes)
        return self._areas.setdefault(key, (Area(grid, metrics, plane, mapped, zones), layers))

    def _sites(self, samples: PointTable, covariates: Covariates, area: Area) -> Sites | None:
        if not (self._at and self._settings.at):
            return None
        with self._problems.collect(layer_place(self._settings.at, "soil.at")):
            near = Extent.of_grid("the samples' area", area.grid).grown(NEAR_MAP)
            at = locate(replace(self._at, crs=self._at.crs or samples.crs), [near], self._notes)
            note_rows(at, {"no coordinates, blank": ~at.placed}, "", self._notes)
            return Sites(at.frame(), at.placed, covariates.locations(at, area.plane, at.placed))
        return None
