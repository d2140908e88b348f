"""The drivers that a project names: patterns expanded, and versions put together."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace

from gengdi.core.errors import InputError, Problems
from gengdi.core.notes import Notes
from gengdi.core.text import fold
from gengdi.geo.io.layers import layer_name
from gengdi.geo.io.raster import Raster
from gengdi.geo.nodata.undeclared import places_in, without_background
from gengdi.geo.settings import DriverLayer, Layer
from gengdi.land.drivers import Driver, driver_name, read_driver, read_slope, with_version
from gengdi.land.layer_store import LayerStore
from gengdi.land.maps import Land
from gengdi.land.settings import LandSettings, Projects
from gengdi.land.sources import identity, is_part, matches, same_data


def _has_earlier_version(layer: DriverLayer, layers: Sequence[DriverLayer]) -> bool:
    alike = (own for own in layers if fold(driver_name(own, "")) == fold(driver_name(layer, "")))
    return any(_year(own) < _year(layer) for own in alike)


def _year(layer: DriverLayer) -> int:
    return getattr(layer, "year", None) or 0


def _giveaway(
    layer: DriverLayer,
    layers: Sequence[DriverLayer],
    maps: Mapping[int, Layer],
    inflow: Projects | None,
) -> str | None:
    """Why a driver shows what happened. In a later survey, only cropland has a grade, for one."""
    if inflow and same_data(layer, inflow):
        return "is `reserve.inflow`"
    years = [year for year, own in maps.items() if same_data(layer, own)]
    if not layer.value and any(fold(layer.field) == fold(maps[year].field) for year in years):
        return "is one of the land maps"
    first = min([*maps, *(inflow.years if inflow else ())])
    if not years or min(years) <= first:
        return None
    if _year(layer) >= min(years) and _has_earlier_version(layer, layers):
        return None
    return (
        f"comes from the land map of {min(years)}, and needs that `year` and a version of the "
        f"same name for {first}"
    )


def driver_layers(
    settings: LandSettings, others: Sequence[Layer], inflow: Projects | None, problems: Problems
) -> list[DriverLayer]:
    """With patterns expanded. A file that is also named by itself takes that entry's settings.

    A pattern takes none of the `others`, which like the later maps show what has happened since.
    """
    barred = [*settings.maps.values(), *others, *filter(None, [inflow])]
    matched: list[DriverLayer] = []
    named: list[DriverLayer] = [settings.elevation] if settings.elevation else []
    for entry in settings.drivers:
        with problems.collect("land.drivers"):
            if (found := matches(entry, barred)) is None:
                named.append(entry)
            else:
                matched += found

    unique: dict[object, DriverLayer] = {}
    layers = named + [found for found in matched if not any(is_part(found, one) for one in named)]
    for layer in layers:
        if cause := _giveaway(layer, layers, settings.maps, inflow):
            problems.add(
                f"land.drivers: {layer_name(layer, 'a driver')} {cause}. "
                "As it is, it would give the answers away"
            )
        else:
            unique.setdefault((identity(layer), _year(layer)), layer)
    return list(unique.values())


def with_drivers(
    land: Land,
    layers: list[DriverLayer],
    sloped: DriverLayer | None,
    store: LayerStore,
    notes: Notes,
    needs_slope: bool,
) -> Land:
    drivers: dict[str, Driver] = {}
    slope, now = None, land.years[-1]
    for layer in sorted(layers, key=_year):
        if opened := store.get(layer):
            with store.reading(layer):
                if layer is sloped and isinstance(opened, Raster):  # once, for heights and slopes
                    places = places_in(land.mapped)
                    opened = without_background(opened, land.grid, places, layer.categorical, notes)
                driver = read_driver(opened, layer, land.grid, land.metrics, land.mapped, notes)
                if year := _year(layer):
                    driver = _dated(driver_named(driver.name, drivers), year, driver, land)
                elif driver.name in drivers:
                    driver = replace(driver, name=f"{driver.name} ({len(drivers) + 1})")
                drivers[driver.name] = driver
                if layer is sloped:
                    # Otherwise the screen only lists the rule as not applied.
                    with nullcontext() if needs_slope else suppress(InputError):
                        slope = read_slope(opened, driver, land.grid, land.mapped)
    return replace(land, drivers=tuple(own.in_year(now) for own in drivers.values()), slope=slope)


def driver_named(name: str, drivers: dict[str, Driver]) -> Driver | None:
    alike = (own for own in drivers.values() if fold(own.name) == fold(name))
    return drivers.get(name) or next(alike, None)


def _dated(earlier: Driver | None, year: int, version: Driver, land: Land) -> Driver:
    if earlier:
        return with_version(earlier, year, version, adds=year > land.years[-1])
    if land.periods and year > land.years[-2]:
        raise InputError(
            f"the driver {version.name} starts in {year}, and the last period in {land.years[-2]}. "
            "Give it the `name` of its earlier version"
        )
    return replace(version, versions={year: version.values})
