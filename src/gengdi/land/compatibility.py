"""Whether a region is like the one that a saved model learned from."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gengdi.core.errors import Problems
from gengdi.core.messages import listing
from gengdi.land.maps import Land

SIZE_TOLERANCE = 1.25


def describe_layer(name: str, kind: str, labels: Sequence[str], *extremes: float) -> dict[str, Any]:
    return {"name": name, "kind": kind, "labels": list(labels), "range": list(extremes)}


def describe_land(land: Land) -> dict[str, Any]:
    legend = land.legend
    return {
        "years": land.years,
        "classes": list(legend.labels),
        "cropland": [legend.labels[own] for own in legend.roles.get("cropland", ())],
        "cell_m": float(np.mean(land.metrics.cell_size_m)) if land.metrics.has_scale else None,
        "layers": [
            describe_layer(own.name, own.kind, own.labels, own.lowest, own.highest)
            for own in land.drivers
        ],
    }


def require_compatible(
    then: Mapping[str, Any], now: Mapping[str, Any], keys: Sequence[str]
) -> None:
    """`keys` are the lists and names that must be equal, beside the layers and the cell size."""
    problems = Problems()

    def differ(what: str, one: Any, other: Any) -> None:
        one, other = (listing(own, 30) if isinstance(own, list) else own for own in (one, other))
        problems.add(f"learned from {what} {one or 'none'}, and the project has {other or 'none'}")

    for key in keys:
        if then[key] != now[key]:
            differ(f"the {key}", then[key], now[key])
    sizes = then["cell_m"], now["cell_m"]
    if all(sizes) and max(sizes) > SIZE_TOLERANCE * min(sizes):
        differ("cells of", *(f"{own:.0f} m" for own in sizes))
    names = [[own["name"] for own in each["layers"]] for each in (then, now)]
    if names[0] != names[1]:
        differ("the drivers, in this order,", *names)
    for one, other in (
        zip(then["layers"], now["layers"], strict=True) if names[0] == names[1] else ()
    ):
        (low, high), (new_low, new_high) = one["range"], other["range"]
        spans = sorted([high - low, new_high - new_low])
        if one["kind"] != other["kind"]:
            differ(f"{one['name']} as", one["kind"], other["kind"])
        elif one["labels"] != other["labels"]:
            differ(f"{one['name']} with the categories", one["labels"], other["labels"])
        elif (
            new_low > high
            or new_high < low
            or ("categories" not in one["kind"] and 0 < 50 * spans[0] < spans[1])
        ):
            differ(
                f"{one['name']} between", f"{low:g} and {high:g}", f"{new_low:g} to {new_high:g}"
            )
    problems.raise_any()
