"""The size of new patches, set by making suitability rougher or smoother."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import correlate1d

from gengdi.change.allocation.cars_kernel import STEPS_PER_NAT
from gengdi.change.allocation.patch_kernel import count_patches
from gengdi.change.suitability.scoring import Costs
from gengdi.geo.legend import NO_CLASS
from gengdi.land.maps import ClassMap, keep
from gengdi.runtime.rng import Purpose, make_key, uniforms
from gengdi.runtime.tiles import Tile, map_tiles

ROUGHEST = 4  # nats of noise at a grain of -1
WIDEST = 24  # cells around that are averaged at a grain of 1
HALVINGS = 7

Sizes = NDArray[np.float64]


def new_patch_sizes(start: ClassMap, end: ClassMap, classes: int) -> Sizes:
    """Per class, the mean cells of the patches that it gained; NaN if it gained none."""
    cells, patches, *_ = count_patches(keep(end, (end != start) & (start != NO_CLASS)), classes)
    return cells / np.where(patches, patches, np.nan)


def _smoothed(values: NDArray[np.float32], radius: float) -> NDArray[np.float32]:
    reach = int(np.ceil(radius))
    weights = np.minimum(radius + 1 - abs(np.arange(-reach, reach + 1)), 1)
    return correlate1d(
        correlate1d(values, weights, 0, mode="constant"), weights, 1, mode="constant"
    )


def regrained(costs: Costs, start: ClassMap, grains: Sizes, seed: int) -> Costs:
    """Below 0 a class's grain adds noise to each cell, and above 0 it averages over neighbours."""
    if not grains.any():
        return costs

    def regrain(tile: Tile) -> Costs:
        out, around = costs[tile.window].copy(), tile.grown(WIDEST).clipped(start.shape)
        sources, inner = start[around.window], tile.within(around)
        for own in np.flatnonzero(grains).tolist():
            if grains[own] < 0:
                draws = uniforms(
                    make_key(seed, Purpose.GRAIN, own), tile.cell_numbers(start.shape[1]).ravel()
                )
                noise = np.log(-np.log(np.clip(draws, 1e-9, 1 - 1e-9))).reshape(tile.shape)
                steps = ROUGHEST * grains[own] ** 2 * STEPS_PER_NAT * np.maximum(noise + 6, 0)
                values = out[..., own] + steps
            else:
                could, radius = (sources != own) & (sources != NO_CLASS), WIDEST * grains[own] ** 2
                sums = _smoothed(could.astype(np.float32) * costs[around.window][..., own], radius)
                values = (sums / np.maximum(_smoothed(could.astype(np.float32), radius), 1e-6))[
                    inner
                ]
            out[..., own] = np.minimum(values, 2**16 - 1)
        return out

    found = np.empty_like(costs)
    map_tiles(regrain, start.shape, into=found)
    return found


def calibrate_grains(wanted: Sizes, sizes_with: Callable[[Sizes], Sizes]) -> tuple[Sizes, Sizes]:
    """The grains that come nearest to the wanted sizes, and the sizes that they give.

    All classes are bisected at once. One whose wanted size is 0 or NaN is left as it is.
    """
    grains, best = np.zeros((2, len(wanted)))
    reached = np.full(len(wanted), np.nan)
    for halving in range(1, HALVINGS + 1):
        sizes = sizes_with(grains)
        nearer = ~(abs(sizes - wanted) >= abs(reached - wanted))
        best[nearer], reached[nearer] = grains[nearer], sizes[nearer]
        grains = grains + np.nan_to_num(np.sign(wanted - sizes)) * (wanted > 0) / 2**halving
    return best, reached
