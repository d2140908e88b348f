"""Reading the dated land maps, rasters or parcels, onto one grid and one legend."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import combinations

import numpy as np
import pandas as pd

from gengdi.core.errors import InputError, Problems, about
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.core.text import fold
from gengdi.geo.align import Coded, read_codes
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.crs.georeference import land_grid
from gengdi.geo.grid import Grid, same_grid, shape_of, window_of
from gengdi.geo.io.layers import Opened, layer_place
from gengdi.geo.io.raster import Raster
from gengdi.geo.legend import NO_CLASS
from gengdi.geo.masks import window_of_area
from gengdi.geo.nodata.background import (
    DoubtfulCodeError,
    Naming,
    nodata_codes,
    number_of,
    unnamed_code,
)
from gengdi.geo.nodata.undeclared import note_nodata
from gengdi.geo.tally import crosstab
from gengdi.geo.vector import burn_values
from gengdi.land.legends.matched_codes import match_by_name
from gengdi.land.legends.products import check_fit, gap_codes, ready_legends
from gengdi.land.legends.roles import make_legend, stated_classes
from gengdi.land.legends.survey import class_field, in_survey_codes, survey_breaks
from gengdi.land.maps import Land
from gengdi.land.settings import LandMapLayer, LandSettings
from gengdi.runtime.memory import require_map_memory
from gengdi.runtime.tiles import Tile

MAX_CELLS = 2_000_000_000


def _cut(opened: Opened, grid: Grid, window: Tile) -> Opened:
    if isinstance(opened, Raster) and same_grid(opened.grid, grid):
        return opened.cut(window)
    return opened


def read_land(
    opened: Mapping[int, Opened],
    settings: LandSettings,
    notes: Notes,
    language: str = "en",
    boundary: Opened | None = None,
    mentioned: Collection[str] = (),
) -> Land:
    """The land maps, without drivers. `mentioned` are the classes that other sections name."""
    opened = dict(sorted(opened.items()))
    grid = land_grid(list(opened.values()), settings.resolution)
    if boundary and settings.boundary:
        with about(layer_place(settings.boundary, "land.boundary")):
            window = window_of_area(boundary, settings.boundary, grid)
        opened = {year: _cut(layer, grid, window) for year, layer in opened.items()}
        grid = window_of(grid, window)
    if grid.height * grid.width > MAX_CELLS:
        raise InputError(
            f"the land maps would have {grid.height:,} x {grid.width:,} cells, and the limit is "
            f"{MAX_CELLS:,}. Cut them to a region with `boundary` under [land], or use coarser "
            "cells (for parcels, `resolution`)"
        )
    require_map_memory(shape_of(grid), 2)
    problems = Problems()
    with problems.collect(next(iter(opened.values())).name):
        metrics = CellMetrics(grid)
    problems.raise_any()
    has_cells = any(isinstance(own, Raster) for own in opened.values())
    if has_cells and settings.resolution not in (None, abs(grid.affine.a)):
        notes.add(
            "The land maps have cells of their own, so land.resolution is not used.",
            "土地利用图自带像元大小，未使用 land.resolution。",
        )
    coded, file_codes = {}, {}
    for year, layer in opened.items():
        with problems.collect(layer.name):
            as_read = _read_map(layer, settings.maps[year], grid, notes)
            file_codes[year] = as_read.labels
            coded[year] = _reclassed_date(as_read, settings.maps[year])
    problems.raise_any()
    breaks = survey_breaks(file_codes, opened, settings)
    named = _named_codes(settings, mentioned)
    names = _file_names(coded, opened, settings, named, notes)
    _drop_nodata(coded, opened, settings, {*named, *names}, notes)
    with about("land.reclass"):
        coded = _reclassed(coded, settings.reclass)
    with about("land.survey"):
        coded, surveyed = in_survey_codes(coded, opened, settings, notes)

    mapped = coded[max(coded)].index != NO_CLASS
    present = {}
    for year, own in coded.items():
        known = own.index != NO_CLASS
        beyond = np.count_nonzero(known & ~mapped) / (np.count_nonzero(known) or 1)
        if beyond >= 0.001:
            notes.add(
                f"{beyond:.1%} of {opened[year].name} lies outside the last map, and is left out.",
                f"{opened[year].name} 有 {beyond:.1%} 位于末期图范围之外，未计入。",
            )
        own.index[~mapped] = NO_CLASS
        counts = crosstab([own.index], [len(own.labels)])
        present[year] = cells = Counter[str]()
        for i in np.flatnonzero(counts):
            cells[own.labels[i]] += int(counts[i])
        if settings.legend:
            declared = {*settings.classes, *stated_classes(settings), *mentioned}
            with problems.collect("land.legend"):
                check_fit(settings.legend, opened[year].name, cells, declared)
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

    if not (settings.legend or surveyed):
        merged = set(settings.reclass.values())
        kept = {code: name for code, name in names.items() if code not in merged}
        settings = settings.model_copy(update={"classes": kept | settings.classes})
    legend = make_legend(set().union(*present.values()), settings, surveyed, language)
    require_map_memory(shape_of(grid), len(legend))
    positions = {label: position for position, label in enumerate(legend.labels)}
    maps = {year: _renumber(own, positions) for year, own in coded.items()}
    return Land(grid, metrics, legend, maps, survey_breaks=breaks)


def _renumber(coded: Coded, positions: Mapping[str, int]) -> np.ndarray:
    table = np.full(NO_CLASS + 1, NO_CLASS, np.uint8)
    table[: len(coded.labels)] = [positions.get(label, NO_CLASS) for label in coded.labels]
    return table[coded.index]


def _read_map(opened: Opened, layer: LandMapLayer, grid: Grid, notes: Notes) -> Coded:
    if isinstance(opened, Raster):
        coded = read_codes(opened, grid, NO_CLASS - 1, notes)
    else:
        opened.require_polygons()
        field = class_field(opened, layer)
        positions, labels = pd.factorize(opened.labels(field), sort=True)
        if len(labels) >= NO_CLASS:
            raise InputError(f"{field} has {len(labels)} different values: it is no class")
        if blank := int((positions < 0).sum()):
            notes.add(
                f"{opened.name}: parcels with no {field} left out: {blank}.",
                f"{opened.name}：{blank} 个图斑的 {field} 为空，未计入。",
            )
        index = burn_values(opened.shapes_on(grid), positions.astype(np.uint8), grid, NO_CLASS)
        coded = Coded(index, list(labels))
    if (coded.index == NO_CLASS).all():
        raise InputError("has no data on the land maps' grid. Check its extent and CRS")
    return coded


def _reclassed_date(coded: Coded, layer: LandMapLayer) -> Coded:
    if layer.reclass and not set(layer.reclass) & set(coded.labels):
        raise InputError(f"`reclass` names none of its codes, which are {listing(coded.labels)}")
    return replace(coded, labels=[layer.reclass.get(label, label) for label in coded.labels])


def _rules_for(label: str, rules: Collection[str]) -> list[str]:
    """A code's own entry comes first, then the longest pattern that fits it."""
    keys = sorted(rules, key=lambda key: ("*" in key, -len(key)))
    return [key for key in keys if fnmatchcase(fold(label), fold(key))]


def _reclassed(coded: dict[int, Coded], rules: Mapping[str, str]) -> dict[int, Coded]:
    labels = sorted({label for date in coded.values() for label in date.labels})
    fitting = {label: _rules_for(label, rules) for label in labels}
    used = {key for own in fitting.values() for key in own}
    if (named := set(rules) - {"*"}) and not named & used:
        raise InputError(f"names none of the maps' codes, which are {listing(labels, 30)}")
    new = {label: rules[own[0]] if own else label for label, own in fitting.items()}
    return {year: replace(own, labels=[new[a] for a in own.labels]) for year, own in coded.items()}


def _named_codes(settings: LandSettings, mentioned: Collection[str]) -> set[str]:
    """The codes of the files that the project mentions, and so takes for classes."""
    named = {*settings.classes, *stated_classes(settings), *mentioned}
    named |= {code.lower() for code in named if code.startswith("#")}
    named |= {new for layer in settings.maps.values() for new in layer.reclass.values()}
    return (named - set(settings.reclass.values())) | set(settings.reclass)


def _file_names(
    coded: dict[int, Coded],
    opened: Mapping[int, Opened],
    settings: LandSettings,
    named: Collection[str],
    notes: Notes,
) -> dict[str, str]:
    """The names that the files give the codes, once all dates have the same ones."""
    names = {}
    for year, layer in opened.items():
        if isinstance(layer, Raster):
            blank = layer.unclassified.difference(named, settings.maps[year].reclass)
            coded[year] = _without(coded[year], blank, layer.name, "`classes`", notes)
            if layer.class_names and not settings.maps[year].reclass:
                names[year] = layer.class_names
    files = {year: layer.name for year, layer in opened.items()}
    legend = ready_legends()[settings.legend] if settings.legend else ()
    return match_by_name(coded, names, files, settings.classes, {*named, *legend}, notes)


def _without(coded: Coded, labels: Collection[str], name: str, key: str, notes: Notes) -> Coded:
    note_nodata(name, [label for label in coded.labels if label in labels], key, notes)
    return coded.without(labels)


def _drop_nodata(
    coded: dict[int, Coded],
    opened: Mapping[int, Opened],
    settings: LandSettings,
    named: set[str],
    notes: Notes,
) -> None:
    key = "`reclass`" if settings.reclass else "`classes`"
    labels = {label for date in coded.values() for label in date.labels}
    if settings.legend:
        gaps = set(gap_codes(settings.legend, labels)) - named
    else:
        covered = {
            *settings.classes,
            *(label for label in labels if _rules_for(label, settings.reclass)),
        }
        whole = [
            y for y, layer in opened.items() if isinstance(layer, Raster) and layer.is_all_data
        ]
        named = named.union(*(coded[year].labels for year in whole))
        try:
            gaps = set(nodata_codes(list(coded.values()), Naming(named, covered, key)))
        except DoubtfulCodeError as error:
            files = [opened[y].name for y, date in coded.items() if error.label in date.labels]
            raise InputError(f"{listing(dict.fromkeys(files), 3)}: {error}") from None
    for year, layer in opened.items():
        coded[year] = _without(coded[year], gaps, layer.name, key, notes)


def check_named(land: Land, settings: LandSettings, mentioned: Collection[str]) -> None:
    """Raises for the only class with no name, or those that a ready legend lacks."""
    legend = land.legend
    present = np.flatnonzero(sum(land.cells(classes) for classes in land.maps.values()))
    references = (*settings.classes, *stated_classes(settings), *mentioned)
    named = {position for reference in references for position in legend.matches(reference)}
    unnamed = [
        legend.labels[position]
        for position in present
        if position not in named
        and legend.names[position] == legend.labels[position]
        and number_of(legend.labels[position]) is not None
    ]
    titled = sum(legend.names[position] != legend.labels[position] for position in present)
    is_alone = len(unnamed) == 1 and titled == len(present) - 1 > 1 and bool(settings.classes)
    if unnamed and (settings.legend or is_alone):
        raise unnamed_code(unnamed, "land.classes")


def check_cropland(land: Land, name: str) -> None:
    """Raises if the last map, of this name, has no cropland: its account would be all zeros."""
    legend, cropland = land.legend, land.legend.roles.get("cropland")
    if not cropland or (cells := land.cells(land.last))[list(cropland)].any():
        return
    raise InputError(
        f"{name} ({land.years[-1]}), the last map, has no cell of the cropland classes "
        f"{listing(map(legend.title, cropland))} in the study area; it has "
        f"{listing(map(legend.title, np.flatnonzero(cells)), 30)}. If it codes cropland in "
        "another way, give each date the same codes with `reclass`"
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
