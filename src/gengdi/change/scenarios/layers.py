"""The layers that a scenario names, on the land maps' grid."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.change.scenarios.rules import Layers
from gengdi.change.settings import ChangeSettings, PlannedDriver, Seed
from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.geo.distance import distance_to_cells, distance_to_shapes
from gengdi.geo.masks import chosen_rows
from gengdi.geo.settings import Layer
from gengdi.geo.vector import Vector
from gengdi.land.driver_layers import driver_named
from gengdi.land.drivers import Driver, read_driver, with_version
from gengdi.land.layer_store import LayerStore
from gengdi.land.maps import Land

AREAS = ("restricted", "encouraged", "required")


def named_layers(settings: ChangeSettings) -> Iterator[tuple[str, Layer]]:
    for key in (*AREAS, "seeds", "planned"):
        yield from ((f"change.{key}", layer) for layer in getattr(settings, key))
    yield from (("change.probabilities", layer) for layer in settings.probabilities.values())


def read_layers(
    settings: ChangeSettings, land: Land, store: LayerStore, notes: Notes
) -> Layers | None:
    """None if one could not be read; the catalogue has reported why."""
    found: list[list[Any]] = [
        [store.mask(own, land) for own in getattr(settings, key)] for key in AREAS
    ]
    found.append([_distances(own, land, store) for own in settings.seeds])
    drivers = with_planned(land, settings.planned, store, notes)
    probabilities = _probabilities(settings, land, store, notes)
    if any(own is None for layers in found for own in layers):
        return None
    restricted, encouraged, required, seeds = found
    return Layers(restricted, encouraged, required, seeds, drivers, probabilities)


def _distances(seed: Seed, land: Land, store: LayerStore) -> NDArray[np.float32] | None:
    opened = store.get(seed)
    if isinstance(opened, Vector) and not seed.outside:
        with store.reading(seed):
            return distance_to_shapes(chosen_rows(opened, seed), land.grid, land.metrics)
        return None
    mask = store.mask(seed, land)
    return None if mask is None else distance_to_cells(mask, land.metrics)


def _probabilities(
    settings: ChangeSettings, land: Land, store: LayerStore, notes: Notes
) -> dict[int, Driver]:
    found: dict[int, Driver] = {}
    for reference, layer in settings.probabilities.items():
        if opened := store.get(layer):
            with store.reading(layer):
                own = read_driver(opened, layer, land.grid, land.metrics, land.mapped, notes, True)
                if own.is_distance or own.categorical:
                    raise InputError("holds no probabilities; give a raster of numbers")
                if own.lowest < 0:
                    raise InputError(f"holds {own.lowest:g}, which is no probability. Set `nodata`")
                if not (classes := land.legend.find([reference])):
                    raise InputError(f"no land map holds class {reference}")
                found |= dict.fromkeys(classes, own)
    others = listing(land.legend.title(own) for own in range(len(land.legend)) if own not in found)
    if found and others:
        notes.add(
            f"No probability is given for {others}: any growth is placed by neighbours alone.",
            f"未提供 {others} 的发展概率，其增长只按邻域安排。",
        )
    return found


def with_planned(
    land: Land, planned: Sequence[PlannedDriver], store: LayerStore, notes: Notes
) -> tuple[Driver, ...]:
    drivers = {own.name: own for own in land.drivers}
    for layer in sorted(planned, key=lambda own: own.year):
        if opened := store.get(layer):
            with store.reading(layer):
                if not (earlier := driver_named(layer.name, drivers)):
                    raise InputError(
                        f"no driver is named {layer.name}; land.drivers has "
                        f"{listing(drivers) or 'none'}. A model knows only those it learned from"
                    )
                if layer.year < land.years[-1]:
                    raise InputError(f"{layer.year} is before the last map; put it in land.drivers")
                kind = layer.model_copy(update={"categorical": earlier.categorical})
                version = read_driver(opened, kind, land.grid, land.metrics, land.mapped, notes)
                drivers[earlier.name] = with_version(earlier, layer.year, version, adds=True)
    return tuple(drivers.values())
