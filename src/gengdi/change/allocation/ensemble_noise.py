"""Errors of suitability that hold over whole districts, as large as the test found them.

The automaton alone nearly always takes the same cells, so its runs would claim a certainty that no
forecast has.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import affine_transform

from gengdi.change.allocation.cars_kernel import STEPS_PER_NAT
from gengdi.change.suitability.scoring import Costs
from gengdi.geo.legend import NO_CLASS
from gengdi.geo.tally import crosstab
from gengdi.land.maps import ClassMap, keep
from gengdi.runtime.rng import Purpose
from gengdi.runtime.tiles import Tile, map_tiles

FINEST, COARSER = 4, 4  # cells per random value, and the step to the next scale
MIN_NOISE, MAX_NOISE, HALVINGS, DRAWS = 0.05, 4.0, 5, 2
MIN_BLOCKS, MAX_BLOCKS = 50, 2000


def _field(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.float32]:
    """Noise of about variance 1, with as much at each scale up to a third of the map."""
    scales = max(1, int(np.log(max(shape) / 3 * COARSER) / np.log(COARSER)))
    field = np.zeros((1, 1), np.float32)
    for level in reversed(range(scales)):
        size = [side // COARSER**level + 3 for side in shape]
        field = affine_transform(
            field, [1 / COARSER] * 2, rng.random(2), size, order=1, mode="nearest"
        )
        field += rng.standard_normal(size, np.float32)
    return field[: shape[0], : shape[1]] / np.float32((1 + 4 / 9 * (scales - 1)) ** 0.5)


def disturbed(costs: Costs, spread: float, seed: int) -> Costs:
    """With a random field of this standard deviation, in log-odds, for each class."""
    if not spread:
        return costs
    rng, shape = np.random.default_rng([seed, Purpose.SPREAD]), costs.shape[:2]
    small = tuple(side // FINEST + 1 for side in shape)
    fields = np.stack([_field(small, rng) for _ in range(costs.shape[2])], axis=2)
    steps = np.minimum(np.maximum(fields + 3, 0) * (spread * STEPS_PER_NAT), 2**16 - 1).astype(
        np.uint16
    )

    def disturb(tile: Tile) -> Costs:
        rows, columns = (np.arange(own.start, own.stop) // FINEST for own in tile.window)
        own = costs[tile.window]
        return own + np.minimum(steps[rows].take(columns, axis=1), ~own)

    found = np.empty_like(costs)
    map_tiles(disturb, shape, into=found)
    return found


def calibrate_spread(
    start: ClassMap,
    observed: ClassMap,
    simulated: ClassMap,
    simulate: Callable[[float, int], ClassMap],
    zones: int,
) -> float:
    """The spread at which runs differ from `simulated` as much as `observed` does.

    Compared is where each class is lost, among square blocks of about a zone's size.
    `simulate` takes a spread and a number for its noise.
    """
    scored = (start != NO_CLASS) & (observed != NO_CLASS)
    side = max(1, round((scored.sum() / np.clip(zones, MIN_BLOCKS, MAX_BLOCKS)) ** 0.5))
    rows, columns = (np.arange(own, dtype=np.int32) // side for own in start.shape)
    blocks = rows[:, None] * (columns[-1] + 1) + columns
    sizes = [int(blocks[-1, -1]) + 1, int(start[scored].max()) + 1]

    def losses(end: ClassMap) -> NDArray[np.int64]:
        return crosstab([blocks, keep(start, scored & (end != start))], sizes)

    expected = losses(simulated)

    def distance(end: ClassMap) -> float:
        own = losses(end)
        return abs(own * (expected.sum(axis=0) / np.maximum(own.sum(axis=0), 1)) - expected).sum()

    error, low, high = distance(observed), MIN_NOISE, MAX_NOISE
    for _ in range(HALVINGS):
        middle = (low * high) ** 0.5
        apart = np.mean([distance(simulate(middle, draw)) for draw in range(DRAWS)])
        low, high = (middle, high) if apart < error else (low, middle)
    return (low * high) ** 0.5
