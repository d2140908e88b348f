"""Reading and checking what the account needs beside the screen: grades, ridges and targets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gengdi.balance.ledger import Ledger
from gengdi.balance.settings import BalanceSettings
from gengdi.balance.terms import Terms
from gengdi.balance.zone_values import HEADERS, NAME_COLUMN, from_settings, from_table
from gengdi.core.arrays import Floats
from gengdi.core.errors import InputError, Problems
from gengdi.core.messages import Message, listing
from gengdi.core.notes import Notes
from gengdi.geo.align import READ_SHAPE, aligned
from gengdi.geo.grid import Grid
from gengdi.geo.io.layers import Opened, layer_name
from gengdi.geo.io.raster import Raster
from gengdi.geo.io.tables.table import read_table
from gengdi.geo.nodata.undeclared import places_in, without_background
from gengdi.geo.overlay import grids_meet
from gengdi.geo.settings import AreaLayer, Layer
from gengdi.geo.zones import Zones
from gengdi.land.exchange import NetShares, PlannedCropMap, PlannedForecast, PlannedSoilMap
from gengdi.land.layer_store import LayerStore
from gengdi.land.maps import ClassMap, Land
from gengdi.land.parcels import GRADE_FIELDS, Parcels, parcels_by_year
from gengdi.land.reader import Reader
from gengdi.land.screen.inputs import ScreenPlan
from gengdi.runtime.scratch import ScratchRaster
from gengdi.runtime.tiles import Cells, Tile, map_tiles


def _read_grades(opened: Opened, layer: Layer, land: Land, notes: Notes) -> Cells:
    if isinstance(opened, Raster):
        opened = without_background(opened, land.grid, places_in(land.mapped), False, notes)
        read, cells = aligned(opened, land.grid, True, notes), ScratchRaster(land.shape, np.float32)

        def known(tile: Tile) -> Floats:
            return np.where((own := read(tile)) == 0, np.nan, own)

        map_tiles(known, land.shape, into=cells, tile_shape=READ_SHAPE)
        return cells
    opened.require_polygons()
    field = layer.field or opened.field_among(GRADE_FIELDS)
    return Parcels(opened, land.grid).grades(str(opened.column(field).name))


def _has_grades(grades: Cells, classes: ClassMap, land: Land, worst: int) -> bool:
    """On any cropland. Raises if one is out of range."""
    cropland = land.legend.having("cropland")

    def extremes(tile: Tile) -> tuple[float, float]:
        own = grades[tile.window][cropland[classes[tile.window]]]
        return np.nanmin(own, initial=np.inf), np.nanmax(own, initial=-np.inf)

    lows, highs = np.transpose(map_tiles(extremes, land.shape))
    if lows.min() < 1 or highs.max() > worst:
        raise InputError(
            f"its cropland has grades from {lows.min():g} to {highs.max():g}, and grades run from "
            f"1 to {worst}, with 0 or a blank for none. If the extreme is nodata, set `nodata`"
        )
    return bool(lows.min() <= highs.max())


def _per_zone(
    settings: BalanceSettings, zones: Zones, notes: Notes, problems: Problems
) -> dict[str, Floats]:
    """The table's figures, and where it has none the project file's."""
    found: dict[str, Floats] = {}
    if layer := settings.zone_table:
        with problems.collect(name := layer_name(layer, "balance.zone_table")):
            table = read_table(layer.path, NAME_COLUMN, sheet=layer.layer, encoding=layer.encoding)
            found = from_table(table, zones.names, settings, name, notes)
    for key in (own for own in HEADERS if getattr(settings, own)):
        with problems.collect(f"balance.{key}"):
            values = from_settings(key, getattr(settings, key), zones.names)
            found[key] = np.where(np.isnan(tabled := found.get(key, values)), values, tabled)
    return found


def _plan_terms(
    land: Land,
    zones: Zones,
    settings: BalanceSettings,
    parcels: Mapping[int, Parcels],
    store: LayerStore,
    notes: Notes,
    problems: Problems,
) -> Terms:
    net_shares: dict[int, Cells] = {}
    grades: dict[int, Cells] = {}
    for year, own in parcels.items():
        name = own.vector.name
        with problems.collect(name):
            if settings.net_areas and (shares := own.net_shares()):
                net_shares[year] = shares
                notes.add(
                    f"{name}: in the account, cropland counts without its field ridges.",
                    f"{name}：占补平衡中的耕地按扣除田坎后的净面积计算。",
                )
        if not (settings.quality and year == land.years[-1]):
            with problems.collect(name):
                found = own.surveyed_grades(settings.worst_grade, notes)
                if found and _has_grades(found, land.maps[year], land, settings.worst_grade):
                    grades[year] = found
    if settings.quality and (opened := store.get(settings.quality)):
        with store.reading(settings.quality):
            settings.check_grades_name(settings.quality.field or "")
            cells = _read_grades(opened, settings.quality, land, notes)
            for year in land.maps.keys() - grades.keys():
                if _has_grades(cells, land.maps[year], land, settings.worst_grade):
                    grades[year] = cells
            if land.years[-1] not in grades:
                raise InputError("has no grade on any cropland. Check its coordinate system")
    if settings.paddy_fields and (classes := land.legend.roles.get("paddy")):
        titles = listing(map(land.legend.title, classes))
        problems.add(
            f"balance.paddy_fields: the land maps have paddy already, in {titles}. "
            "To use the layer, set paddy = [] under [land]"
        )
    basic, paddy = (
        _union(own, land, store) for own in (settings.basic_farmland, settings.paddy_fields)
    )
    per_zone = _per_zone(settings, zones, notes, problems)
    return Terms(settings, per_zone, basic, paddy, net_shares, grades)


def _union(layers: Sequence[AreaLayer], land: Land, store: LayerStore) -> Any:
    masks = [own for layer in layers if (own := store.mask(layer, land)) is not None]
    return np.any(masks, axis=0) if masks else None


@dataclass(frozen=True)
class BalancePlan:
    ledger: Ledger
    has_backtest: bool
    uses_crops: bool
    soil: PlannedSoilMap | None
    """None if the account cannot use one."""


class BalanceInputs:
    def __init__(self, settings: BalanceSettings, read: Reader) -> None:
        self._settings, self._read = settings, read
        # These are drawn on the last map's cropland.
        read.needs.later_layers += [layer for _, layer in self.named_layers()]
        read.files += settings.zone_table.paths if settings.zone_table else ()

    def named_layers(self) -> Iterator[tuple[str, Layer]]:
        settings = self._settings
        yield from (("balance.basic_farmland", layer) for layer in settings.basic_farmland)
        yield from (("balance.paddy_fields", layer) for layer in settings.paddy_fields)
        if settings.quality:
            yield "balance.quality", settings.quality

    def plan(self) -> BalancePlan | None:
        """None without `[change]`, as the section then only sets the screen."""
        read, exchange = self._read, self._read.exchange
        land, zones, settings = read.land, read.zones, read.project.land
        if not (
            land
            and zones
            and settings
            and exchange.get(ScreenPlan)
            and read.project.section("change")
        ):
            return None
        parcels = parcels_by_year(settings, land, read.store)
        terms = _plan_terms(
            land, zones, self._settings, parcels, read.store, read.notes, read.problems
        )
        ledger, forecast = Ledger(land, zones, terms), exchange.get(PlannedForecast)
        exchange.put(NetShares(lambda: ledger.new_shares))

        def meets(grid: Grid, key: str) -> bool:
            if not (found := grids_meet(grid, land.grid)):
                read.notes.add("balance.map_not_used", map=Message(key))
            return found

        crops, soil = exchange.get(PlannedCropMap), exchange.get(PlannedSoilMap)
        return BalancePlan(
            ledger,
            has_backtest=bool(forecast and forecast.has_backtest),
            uses_crops=bool(crops and meets(crops.grid, "balance.crop_map")),
            soil=soil if soil and meets(soil.grid, "balance.soil_map") else None,
        )
