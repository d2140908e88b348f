"""A region's flows in one year: its demand, scaled, less what is required, and restricted."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi.core.errors import InputError
from gengdi.geo.legend import Legend
from gengdi.land.flows.fitting import check_feasible, fit_flows, scale_flows, whole_cells
from gengdi.land.flows.permissions import Permissions

Flows = NDArray[np.int64]


@dataclass(frozen=True)
class Quotas:
    flows: Flows
    unrestricted: Flows
    displaced: int
    """Cells of the usual flows for which the restrictions leave no room."""
    added: int
    """Required cells beyond what their class was to gain."""


def find_quotas(
    cells: NDArray[np.float64],
    usual: NDArray[np.float64],
    factors: NDArray[np.float64],
    required: Flows,
    placed: Flows,
    unrestricted: Permissions,
    permissions: Permissions,
    legend: Legend,
    stated: bool,
) -> Quotas:
    """`permissions` are those of the map on which the `required` flows have happened.

    What was `placed` by an earlier year is not undone to make room for them. Totals that the user
    `stated` stand; projected ones give way.
    """
    demand = whole_cells(cells, int(unrestricted.cells.sum()))
    _check_with_remedy(unrestricted, demand, legend, stated)
    free = scale_flows(fit_flows(usual, demand, unrestricted), factors, legend)
    if permissions is unrestricted:
        return Quotas(free, free, 0, 0)
    between = ~np.eye(len(free), dtype=bool)
    kept = np.minimum(placed, free) * between
    beyond = np.maximum(((required + kept - free) * between).sum(axis=0), 0)
    for own in np.flatnonzero(beyond) if stated else ():
        raise InputError(
            f"class {legend.title(own)} is to gain {free[between[own], own].sum():,} cells, and "
            f"`required`, `seeds` and the earlier years give it {beyond[own]:,} more than that. "
            "Change the table"
        )
    rest = _less(free, required, kept, permissions)
    totals = (free if stated else rest).sum(axis=0)
    _check_with_remedy(permissions, totals, legend, stated)
    scaled = (factors != 1) & between
    flows = fit_flows(rest.astype(np.float64), totals, permissions, scaled)
    for source, target in np.argwhere(scaled & ((flows - rest) * (factors - 1) < 0)):
        raise InputError(
            f"`scale` sets the flow from {legend.title(source)} to {legend.title(target)} to "
            f"{rest[source, target]:,} cells, and the restricted areas make it "
            f"{flows[source, target]:,}: a shortfall of {abs(flows - rest)[source, target]:,}. "
            "Restrict less, or scale the flows that they bar too"
        )
    return Quotas(flows, rest, int(np.maximum(rest - flows, 0)[between].sum()), int(beyond.sum()))


def _less(flows: Flows, required: Flows, kept: Flows, permissions: Permissions) -> Flows:
    """What is left to place. A required cell counts towards its class's gain, whatever it was."""
    between = ~np.eye(len(flows), dtype=bool)
    if not required[between].any():
        return flows
    left = (flows - required - kept) * between
    rest, gains = np.maximum(left, 0), np.maximum(left.sum(axis=0), 0)
    for own in np.flatnonzero(rest.sum(axis=0) > gains):
        rest[:, own] = whole_cells(rest[:, own], gains[own])
    rest += kept
    cells = permissions.by_source(permissions.cells)
    room = permissions.by_source(permissions.cells * (permissions.permitted.sum(axis=1) > 1))
    for own in np.flatnonzero(rest.sum(axis=1) > room):
        rest[own] = whole_cells(rest[own], room[own])
    return rest + np.diag(cells - rest.sum(axis=1))


def capped(flows: Flows, most: Flows) -> Flows:
    """No flow between classes above another's. The cells that are spared stay."""
    moving = np.minimum(flows, most) * ~np.eye(len(flows), dtype=bool)
    return moving + np.diag(flows.sum(axis=1) - moving.sum(axis=1))


def _check_with_remedy(
    permissions: Permissions, demand: NDArray[np.int64], legend: Legend, stated: bool
) -> None:
    try:
        check_feasible(permissions, demand, legend)
    except InputError as error:
        remedy = "change the table" if stated else "lower the flows with `scale`, or give a table"
        raise InputError(
            *(f"{problem}. Restrict less, or {remedy}" for problem in error.problems)
        ) from None
