"""From class totals to flows: how many cells go from each class to each other."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from gengdi.core.arrays import Floats
from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.geo.legend import Legend
from gengdi.land.flows.permissions import Permissions

NEVER_SEEN = 1e-9  # of a class's cells: lets a flow open that demand needs and history lacks
FIRMNESS = 10_000

RESCALED_WITHIN = 0.001


def check_feasible(permissions: Permissions, demand: NDArray[np.int64], legend: Legend) -> None:
    """Raises, naming the classes and the shortfall, if no allocation can meet the demand."""
    cells, permitted = permissions.cells, permissions.permitted
    most, least = cells @ permitted, cells @ (permitted & (permitted.sum(axis=1) == 1)[:, None])
    problems = [
        f"class {legend.title(k)} is to have {demand[k]:,} cells, but the restrictions and allowed "
        f"transitions leave room for {most[k]:,}: a shortfall of {demand[k] - most[k]:,}"
        for k in np.flatnonzero(demand > most)
    ] + [
        f"class {legend.title(k)} is to have {demand[k]:,} cells, but {least[k]:,} of its cells "
        f"may not convert: a shortfall of {least[k] - demand[k]:,} for the other classes"
        for k in np.flatnonzero(demand < least)
    ]
    if problems:
        raise InputError(*problems)

    # Classes may also compete for the same cells. Nodes: tap, groups, classes, drain.
    groups, classes = permitted.shape
    capacity = sparse.lil_array((groups + classes + 2,) * 2, dtype=np.int32)
    capacity[0, 1 : groups + 1] = cells
    capacity[1 : groups + 1, groups + 1 : -1] = permitted * cells.sum()
    capacity[groups + 1 : -1, [-1]] = demand[:, None]
    capacity = capacity.tocsr()
    best = maximum_flow(capacity, 0, groups + classes + 1)
    if shortfall := demand.sum() - best.flow_value:
        spare = (capacity - best.flow) > 0
        starved = breadth_first_order(spare.T, groups + classes + 1, return_predecessors=False)
        names = [legend.title(k) for k in range(classes) if groups + 1 + k in starved and demand[k]]
        raise InputError(
            f"classes {listing(names)} compete for the cells that the restrictions and allowed "
            f"transitions leave them: a shortfall of {shortfall:,}"
        )


def proportional_fit(
    usual: NDArray[np.float64], demand: NDArray[Any], permissions: Permissions
) -> NDArray[np.float64]:
    """The usual flows, brought to the demand by iterative proportional fitting."""
    cells, permitted = permissions.cells, permissions.permitted
    locked = permissions.by_source(cells * (permitted.sum(axis=1) == 1))
    supply, wanted = permissions.by_source(cells) - locked, demand - locked
    room = permissions.by_source(cells[:, None] * permitted) - np.diag(locked)
    flows = usual + NEVER_SEEN * supply[:, None]
    np.fill_diagonal(flows, np.maximum(np.diag(usual) - locked, 0.01 * supply))
    for _ in range(5000):
        flows = np.minimum(flows, room)
        flows *= wanted / np.maximum(flows.sum(axis=0), 1e-100)
        given = flows.sum(axis=1)
        flows *= (supply / np.maximum(given, 1e-100))[:, None]
        if abs(given - supply).max() < 0.01:
            break
    return flows + np.diag(locked)


def nearest_whole(
    wish: NDArray[Any],
    origin: NDArray[np.intp],
    cells: NDArray[np.int64],
    permitted: NDArray[np.bool_],
    totals: NDArray[np.int64],
    firm: NDArray[np.bool_] | None = None,
) -> NDArray[np.int64]:
    """Deals each group's cells out to the classes, so that the classes get exactly `totals`.

    Groups are pooled by `origin`, and the pools' flows stay as near to `wish` as they can, the
    `firm` ones first. This is a minimum-cost flow, so whole numbers are found without a search.
    """
    groups, classes = permitted.shape
    floor = np.floor(wish).ravel()
    eye = sparse.eye_array(floor.size)
    pooled = sparse.csr_array(np.arange(len(wish))[:, None] == origin, dtype=np.float64)
    # Unknowns: the deal; then per flow, a first cell above its floor, further ones, those below.
    equations = sparse.block_array(
        [
            [sparse.kron(sparse.eye_array(groups), np.ones((1, classes))), None, None, None],
            [sparse.kron(np.ones((1, groups)), sparse.eye_array(classes)), None, None, None],
            [sparse.kron(pooled, sparse.eye_array(classes)), -eye, -eye, eye],
        ]
    )
    sums = np.concatenate([cells, totals, floor])
    moving = 1.01 + 10 / np.sqrt(1 + floor)  # large flows take up a difference first
    rounding_up = 1 - 2 * (wish.ravel() - floor)
    if firm is not None:
        moving[firm.ravel()] = rounding_up[firm.ravel()] = FIRMNESS
    costs = [np.zeros(permitted.size), rounding_up, moving, moving]
    limits = [(permitted * cells[:, None]).ravel(), np.ones(floor.size), *[moving * np.inf] * 2]
    solution = milp(
        np.concatenate(costs),
        constraints=LinearConstraint(equations, sums, sums),
        bounds=Bounds(0, np.concatenate(limits)),
        integrality=1,
    )
    if not solution.success:
        raise RuntimeError(f"flows that were found feasible could not be dealt: {solution.message}")
    return np.rint(solution.x[: permitted.size]).astype(np.int64).reshape(permitted.shape)


def fit_flows(
    usual: NDArray[np.float64],
    demand: NDArray[np.int64],
    permissions: Permissions,
    firm: NDArray[np.bool_] | None = None,
) -> NDArray[np.int64]:
    """Whole, permitted flows that turn the start map's totals into a feasible demand.

    The `firm` flows stay as usual if that is at all possible.
    """
    wish = proportional_fit(usual, demand, permissions)
    if firm is not None:
        wish[firm] = usual[firm]
    groups = permissions.source, permissions.cells, permissions.permitted
    return permissions.by_source(nearest_whole(wish, *groups, demand, firm))


def scale_flows(
    flows: NDArray[np.int64], factors: NDArray[np.float64], legend: Legend
) -> NDArray[np.int64]:
    """Flows between classes times their factors. What no longer converts stays as it is."""
    scaled = np.rint(flows * factors).astype(np.int64)
    np.fill_diagonal(scaled, 0)
    staying = flows.sum(axis=1) - scaled.sum(axis=1)
    if (staying < 0).any():
        k = int(staying.argmin())
        raise InputError(
            f"`scale` takes {scaled[k].sum():,} cells from class {legend.title(k)}, which has "
            f"{flows[k].sum():,}: a shortfall of {-staying[k]:,}"
        )
    return scaled + np.diag(staying)


def adds_up(demand: NDArray[np.float64], mapped_cells: int) -> bool:
    return bool(abs(demand.sum() - mapped_cells) < RESCALED_WITHIN * mapped_cells)


def whole_cells(cells: NDArray[Any], total: int) -> NDArray[np.int64]:
    """Whole numbers in the same proportions that add up to `total`, by largest remainder."""
    exact = cells * (total / cells.sum())
    rounded = np.floor(exact).astype(np.int64)
    rounded[np.argsort(rounded - exact, kind="stable")[: total - rounded.sum()]] += 1
    return rounded


def whole_flows(stock: NDArray[np.int64], totals: Floats, flows: Floats) -> NDArray[np.int64]:
    """Whole cells from class to class that reach these totals, where everything is allowed."""
    everything = np.ones((len(stock),) * 2, bool)
    anywhere = Permissions(np.empty(0, np.uint16), np.arange(len(stock)), stock, everything)
    return fit_flows(flows, whole_cells(totals, int(stock.sum())), anywhere)
