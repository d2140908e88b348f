"""Whether a region is compatible with the one that a saved model was trained on."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gengdi.core import NONE, InputError, Message, Text, listing
from gengdi.land.drivers import kind_title
from gengdi.land.maps import Land

MAX_CELL_SIZE_RATIO = 1.25
MAX_RANGE_RATIO = 50  # A range that is so much wider suggests another unit.

Description = Mapping[str, Any]


def describe_layer(name: str, kind: str, labels: Sequence[str], *extremes: float) -> dict[str, Any]:
    return {"name": name, "kind": kind, "labels": list(labels), "range": list(extremes)}


def describe_land(land: Land) -> dict[str, Any]:
    """What a model file records of its training region. The keys are part of the file format."""
    legend = land.legend
    return {
        "years": land.years,
        "classes": list(legend.labels),
        "cropland": [legend.labels[k] for k in legend.roles.get("cropland", ())],
        "cell_m": float(np.mean(land.metrics.cell_size_m)) if land.metrics.has_scale else None,
        "layers": [
            describe_layer(driver.name, driver.kind, driver.labels, driver.lowest, driver.highest)
            for driver in land.drivers
        ],
    }


def _mismatch(key: str, saved: Any, given: Any, **values: Any) -> Message:
    def shown(value: Any) -> Text:
        return (listing(value, 30) if isinstance(value, list) else value) or NONE

    return Message(f"land.other_{key}", saved=shown(saved), given=shown(given), **values)


def _layer_mismatches(saved: Description, given: Description) -> Iterator[Message]:
    name, ranges = saved["name"], (saved["range"], given["range"])
    (low, high), (new_low, new_high) = ranges
    narrow, wide = sorted([high - low, new_high - new_low])
    has_other_unit = "categories" not in saved["kind"] and 0 < MAX_RANGE_RATIO * narrow < wide
    if saved["kind"] != given["kind"]:
        yield _mismatch("kind", kind_title(saved["kind"]), kind_title(given["kind"]), name=name)
    elif saved["labels"] != given["labels"]:
        yield _mismatch("categories", saved["labels"], given["labels"], name=name)
    elif new_low > high or new_high < low or has_other_unit:
        limits = {"low": low, "high": high, "new_low": new_low, "new_high": new_high}
        yield Message("land.other_range", name=name, **limits)


def require_compatible(saved: Description, given: Description, keys: Sequence[str]) -> None:
    """Raises unless the layers, the cell size and the entries under `keys` agree."""
    faults = [_mismatch(key, saved[key], given[key]) for key in keys if saved[key] != given[key]]
    sizes = saved["cell_m"], given["cell_m"]
    if all(sizes) and max(sizes) > MAX_CELL_SIZE_RATIO * min(sizes):
        faults.append(_mismatch("cell_size", *sizes))
    names = [[layer["name"] for layer in land["layers"]] for land in (saved, given)]
    if names[0] != names[1]:
        faults.append(_mismatch("drivers", *names))
    else:
        for layers in zip(saved["layers"], given["layers"], strict=True):
            faults += _layer_mismatches(*layers)
    if faults:
        raise InputError(*faults)
