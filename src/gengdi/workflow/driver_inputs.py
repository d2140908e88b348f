"""The drivers that a project names: patterns expanded, and versions put together."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace

from gengdi.change.settings import PlannedDriver
from gengdi.errors import InputError, Problems, listing
from gengdi.geo.drivers import Driver, read_driver, read_slope, with_version
from gengdi.geo.land import Land
from gengdi.geo.layers import layer_name
from gengdi.geo.settings import DriverLayer, LandSettings, Layer
from gengdi.geo.text import fold
from gengdi.notes import Notes
from gengdi.workflow.catalogue import Catalogue
from gengdi.workflow.sources import identity, matches, same_data


def _shows_outcomes(layer: DriverLayer, maps: Mapping[int, Layer]) -> bool:
    """Any field of a later survey does: only its cropland has a grade, for one."""
    years = [year for year, own in maps.items() if same_data(layer, own)]
    if any(layer.field == maps[year].field for year in years):
        return True
    return bool(years) and min(years) > max(min(maps), getattr(layer, "year", None) or 0)


def driver_layers(
    settings: LandSettings, others: Sequence[Layer], inflow: Layer | None, problems: Problems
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
    for layer in named + [own for own in matched if identity(own) not in map(identity, named)]:
        is_map = _shows_outcomes(layer, settings.maps)
        if is_map or (inflow and same_data(layer, inflow)):
            problems.add(
                f"land.drivers: {layer_name(layer, 'a driver')} is "
                f"{'one of the land maps' if is_map else '`reserve.inflow`'}. "
                "As a driver it would give the answers away"
            )
        else:
            unique.setdefault((identity(layer), getattr(layer, "year", None)), layer)
    return list(unique.values())


def with_drivers(
    land: Land,
    layers: list[DriverLayer],
    sloped: DriverLayer | None,
    catalogue: Catalogue,
    notes: Notes,
    needs_slope: bool,
) -> Land:
    drivers: dict[str, Driver] = {}
    slope, now = None, land.years[-1]
    for layer in sorted(layers, key=lambda own: getattr(own, "year", None) or 0):
        if opened := catalogue.get(layer):
            with catalogue.reading(layer):
                driver = read_driver(opened, layer, land.grid, land.ground, land.mapped, notes)
                if year := getattr(layer, "year", None):
                    driver = _dated(_named(driver.name, drivers), year, driver, land)
                elif driver.name in drivers:
                    driver = replace(driver, name=f"{driver.name} ({len(drivers) + 1})")
                drivers[driver.name] = driver
                if layer is sloped:
                    # Otherwise the screen only lists the rule as not applied.
                    with nullcontext() if needs_slope else suppress(InputError):
                        slope = read_slope(opened, driver, land.grid, land.mapped)
    return replace(land, drivers=tuple(own.in_year(now) for own in drivers.values()), slope=slope)


def _named(name: str, drivers: dict[str, Driver]) -> Driver | None:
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


def with_planned(
    land: Land, planned: Sequence[PlannedDriver], catalogue: Catalogue, notes: Notes
) -> tuple[Driver, ...]:
    drivers = {own.name: own for own in land.drivers}
    for layer in sorted(planned, key=lambda own: own.year):
        if opened := catalogue.get(layer):
            with catalogue.reading(layer):
                if not (earlier := _named(layer.name, drivers)):
                    raise InputError(
                        f"no driver is named {layer.name}; land.drivers has "
                        f"{listing(drivers) or 'none'}. A model knows only those it learned from"
                    )
                if layer.year < land.years[-1]:
                    raise InputError(f"{layer.year} is before the last map; put it in land.drivers")
                kind = layer.model_copy(update={"categorical": earlier.categorical})
                version = read_driver(opened, kind, land.grid, land.ground, land.mapped, notes)
                drivers[earlier.name] = with_version(earlier, layer.year, version, adds=True)
    return tuple(drivers.values())
