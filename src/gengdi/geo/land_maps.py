"""Reading the dated land maps, rasters or parcels, onto one grid and one legend."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from gengdi.errors import InputError, Problems, listing
from gengdi.geo.align import Coded, read_codes
from gengdi.geo.georeference import land_grid
from gengdi.geo.grid import Grid
from gengdi.geo.ground import Ground
from gengdi.geo.land import Land
from gengdi.geo.layers import Opened
from gengdi.geo.legend import NO_CLASS, make_legend
from gengdi.geo.raster import Raster
from gengdi.geo.settings import LandMapLayer, LandSettings
from gengdi.geo.tally import crosstab
from gengdi.geo.vector import burn_values
from gengdi.notes import Notes

USUAL_FILLS = ("0", "255", "-1", "-128", "127", "-32768", "32767", "65535")


def read_land(opened: Mapping[int, Opened], settings: LandSettings, notes: Notes) -> Land:
    """The land maps, without drivers."""
    opened = dict(sorted(opened.items()))
    grid = land_grid(list(opened.values()), settings.resolution)
    problems = Problems()
    with problems.collect(next(iter(opened.values())).name):
        ground = Ground(grid)
    problems.raise_any()
    coded = {}
    for year, layer in opened.items():
        with problems.collect(layer.name):
            coded[year] = _read_map(layer, settings.maps[year], grid, notes)
    problems.raise_any()
    _drop_undeclared_fills(coded, opened, settings, notes)

    mapped = coded[max(coded)].index != NO_CLASS
    present = {}
    for year, own in coded.items():
        own.index[~mapped] = NO_CLASS
        counts = crosstab([own.index], [len(own.labels)])
        present[year] = {own.labels[i] for i in np.flatnonzero(counts)}
        if not counts.any():
            problems.add(
                f"{opened[year].name}: has no cell in the area of {opened[max(opened)].name}"
            )
        elif (missing := 1 - counts.sum() / np.count_nonzero(mapped)) >= 0.001:
            notes.add(
                f"{opened[year].name} leaves out {missing:.1%} of the last map's area; "
                "periods are compared where both dates are mapped.",
                f"{opened[year].name} 未覆盖末期图范围的 {missing:.1%}；"
                "各时段只比较两期均有数据的像元。",
            )
    problems.raise_any()

    legend = make_legend(set().union(*present.values()), settings)
    positions = {label: position for position, label in enumerate(legend.labels)}
    maps = {year: _renumber(own, positions) for year, own in coded.items()}
    return Land(grid, ground, legend, maps)


def _renumber(coded: Coded, positions: Mapping[str, int]) -> np.ndarray:
    table = np.full(NO_CLASS + 1, NO_CLASS, np.uint8)
    table[: len(coded.labels)] = [positions.get(label, NO_CLASS) for label in coded.labels]
    return table[coded.index]


def _read_map(opened: Opened, layer: LandMapLayer, grid: Grid, notes: Notes) -> Coded:
    if isinstance(opened, Raster):
        coded = read_codes(opened, grid, NO_CLASS - 1, notes)
    else:
        opened.require_polygons()
        positions, labels = pd.factorize(opened.labels(layer.field), sort=True)
        if len(labels) >= NO_CLASS:
            raise InputError(f"{layer.field} has {len(labels)} different values: it is no class")
        if blank := int((positions < 0).sum()):
            notes.add(
                f"{opened.name}: parcels with no {layer.field} left out: {blank}.",
                f"{opened.name}：{blank} 个图斑的 {layer.field} 为空，未计入。",
            )
        index = burn_values(opened.shapes_on(grid), positions.astype(np.uint8), grid, NO_CLASS)
        coded = Coded(index, list(labels))
    if (coded.index == NO_CLASS).all():
        raise InputError("has no data on the land maps' grid. Check its extent and CRS")
    if layer.reclass and not set(layer.reclass) & set(coded.labels):
        raise InputError(f"`reclass` names none of its codes, which are {listing(coded.labels)}")
    return replace(coded, labels=[layer.reclass.get(label, label) for label in coded.labels])


def _drop_undeclared_fills(
    coded: dict[int, Coded], opened: Mapping[int, Opened], settings: LandSettings, notes: Notes
) -> None:
    """Leaves out a background of 0 or 255 that a file does not declare as nodata.

    It is one if it fills a corner, has no name or role, and at no date is another class.
    """
    roles = (settings.cropland, settings.built, settings.forest, settings.water)
    declared = {*settings.classes, *(code for role in roles for code in role or ())}
    fills = {}
    for year, own in coded.items():
        corners = own.index[[0, 0, -1, -1], [0, -1, 0, -1]]
        fills[year] = [
            position
            for position, label in enumerate(own.labels)
            if label in USUAL_FILLS and label not in declared and position in corners
        ]
    for year, own in coded.items():
        for position in fills[year] if len(coded) > 1 else ():
            cells = own.index == position
            elsewhere = max(
                np.mean(~np.isin(other.index[cells], [NO_CLASS, *fills[date]]))
                for date, other in coded.items()
            )
            if elsewhere < 0.001:
                own.index[cells] = NO_CLASS
                name, label = opened[year].name, own.labels[position]
                notes.add(
                    f"{name}: {label} surrounds the map and never changes, so it is taken for "
                    "nodata. Name it in `classes` if it is a class.",
                    f"{name}：{label} 位于图幅外围且从不变化，按无数据处理。"
                    "若它是地类，请在 classes 中命名。",
                )


def check_periods(land: Land, names: Mapping[int, str]) -> None:
    """Raises if two dates' maps cannot be the start and the end of a period."""
    problems = Problems()
    for earlier, later in land.periods:
        counts = land.cells(land.maps[earlier], land.maps[later])
        pair = f"{names[earlier]} ({earlier}) and {names[later]} ({later})"
        if not counts.any():
            problems.add(f"{pair} have no mapped cell in common")
        elif np.trace(counts) == counts.sum():
            problems.add(f"{pair} are identical, so there is no change to learn from")
        elif np.trace(counts) < 0.1 * counts.sum():
            problems.add(
                f"{pair} differ in {1 - np.trace(counts) / counts.sum():.0%} of their cells, so "
                "their codes cannot mean the same. Give each date the same codes with `reclass`"
            )
    for earlier, later in combinations(land.years, 2):
        apart = (earlier, later) not in land.periods
        if apart and np.array_equal(land.maps[earlier], land.maps[later]):
            problems.add(f"{names[earlier]} ({earlier}) and {names[later]} ({later}) are identical")
    problems.raise_any()
