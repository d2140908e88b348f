"""The drivers that a project names: patterns expanded, and dated versions put together."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace

from gengdi.core import InputError, Message, Notes, Problems
from gengdi.core.text import fold
from gengdi.geo.io.layers import layer_name
from gengdi.geo.io.raster import Raster
from gengdi.geo.nodata.undeclared import probe_cells, without_background
from gengdi.geo.settings import DriverLayer, Layer
from gengdi.land.drivers import Driver, driver_name, read_driver, read_slope, with_version
from gengdi.land.layer_store import LayerStore
from gengdi.land.maps import Land
from gengdi.land.settings import LandSettings, ReclamationProjects
from gengdi.land.sources import expand_pattern, is_part, layer_identity, same_data


def _year(layer: DriverLayer) -> int:
    return getattr(layer, "year", None) or 0


def _has_earlier_version(layer: DriverLayer, layers: Sequence[DriverLayer]) -> bool:
    name, year = fold(driver_name(layer, "")), _year(layer)
    return any(fold(driver_name(other, "")) == name and _year(other) < year for other in layers)


def _leak(
    layer: DriverLayer,
    layers: Sequence[DriverLayer],
    maps: Mapping[int, Layer],
    inflow: ReclamationProjects | None,
) -> Message | None:
    """How a driver would leak the outcome into training, if it would.

    Any field of a later land map can do so: in a survey, for one, only cropland has a grade.
    """
    if inflow and same_data(layer, inflow):
        return Message("land.leak_is_inflow")
    years = [year for year, land_map in maps.items() if same_data(layer, land_map)]
    if not layer.value and any(fold(layer.field) == fold(maps[year].field) for year in years):
        return Message("land.leak_is_map")
    first = min([*maps, *(inflow.years if inflow else ())])
    if not years or min(years) <= first:
        return None
    if _year(layer) >= min(years) and _has_earlier_version(layer, layers):
        return None
    return Message("land.leak_from_map", year=min(years), first=first)


def driver_layers(
    settings: LandSettings,
    others: Sequence[Layer],
    inflow: ReclamationProjects | None,
    problems: Problems,
) -> list[DriverLayer]:
    """The drivers' layers, with patterns expanded. A file's separate entry outranks a pattern.

    A pattern takes none of the `others`, which like the later maps would leak the outcome.
    """
    excluded = [*settings.maps.values(), *others, *filter(None, [inflow])]
    matched: list[DriverLayer] = []
    named: list[DriverLayer] = [settings.elevation] if settings.elevation else []
    for entry in settings.drivers:
        with problems.collect("land.drivers"):
            if (expanded := expand_pattern(entry, excluded)) is None:
                named.append(entry)
            else:
                matched += expanded

    unique: dict[object, DriverLayer] = {}
    layers = named + [part for part in matched if not any(is_part(part, entry) for entry in named)]
    for layer in layers:
        if cause := _leak(layer, layers, settings.maps, inflow):
            name = layer_name(layer, "") or Message("land.a_driver")
            problems.add("land.driver_leaks", name=name, cause=cause)
        else:
            unique.setdefault((layer_identity(layer), _year(layer)), layer)
    return list(unique.values())


def with_drivers(
    land: Land,
    layers: list[DriverLayer],
    elevation: DriverLayer | None,
    store: LayerStore,
    notes: Notes,
    needs_slope: bool,
) -> Land:
    """The land with these layers as its drivers, and with the slopes of `elevation` among them."""
    drivers: dict[str, Driver] = {}
    slope = None
    for layer in sorted(layers, key=_year):
        if not (opened := store.get(layer)):
            continue
        with store.reading(layer):
            # The background is searched for once, for both heights and slopes.
            if layer is elevation and isinstance(opened, Raster):
                places = probe_cells(land.mapped)
                opened = without_background(opened, land.grid, places, layer.categorical, notes)
            driver = read_driver(opened, layer, land.grid, land.metrics, land.mapped, notes)
            if year := _year(layer):
                driver = _dated(driver_named(driver.name, drivers), year, driver, land)
            elif driver.name in drivers:
                driver = replace(driver, name=f"{driver.name} ({len(drivers) + 1})")
            drivers[driver.name] = driver
            if layer is elevation:
                # Without slopes, the screen lists its rule as not applied.
                with nullcontext() if needs_slope else suppress(InputError):
                    slope = read_slope(opened, driver, land.grid, land.mapped)
    current = tuple(driver.in_year(land.years[-1]) for driver in drivers.values())
    return replace(land, drivers=current, slope=slope)


def driver_named(name: str, drivers: dict[str, Driver]) -> Driver | None:
    alike = (driver for driver in drivers.values() if fold(driver.name) == fold(name))
    return drivers.get(name) or next(alike, None)


def _dated(earlier: Driver | None, year: int, version: Driver, land: Land) -> Driver:
    if earlier:
        return with_version(earlier, year, version, adds=year > land.years[-1])
    if land.periods and year > land.years[-2]:
        raise InputError("land.late_driver", name=version.name, year=year, start=land.years[-2])
    return replace(version, versions={year: version.values})
