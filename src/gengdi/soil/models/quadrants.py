"""The four-direction search: the value of the nearest sample in each quadrant around a point."""

import numpy as np

from gengdi.core.arrays import Floats
from gengdi.runtime.jit import njit
from gengdi.soil.kriging.ordinary import site_ids


class Quadrants:
    """The quadrants run anticlockwise from north-east. Each includes the axis at its start.

    A sample at the point itself is in none, so no sample is its own neighbour. Samples that share
    a site count as their mean.
    """

    def __init__(self, x: Floats, y: Floats, values: Floats, radius_m: float) -> None:
        sites, order = site_ids(x, y), np.argsort(x, kind="stable")
        means = (np.bincount(sites, values) / np.bincount(sites))[sites]
        self._samples, self._radius_m = (x[order], y[order], means[order]), radius_m

    def around(self, x: Floats, y: Floats) -> Floats:
        """One row per quadrant; NaN where it has no sample within the radius."""
        return _search(*self._samples, self._radius_m, x, y)


@njit(cache=True, nogil=True)
def _search(
    sample_x: Floats, sample_y: Floats, values: Floats, radius: float, x: Floats, y: Floats
) -> Floats:
    out, nearest = np.full((4, len(x)), np.nan), np.empty(4)
    for t in range(len(x)):
        nearest[:] = radius**2
        middle = np.searchsorted(sample_x, x[t])
        for i, step, upper, lower in ((middle, 1, 0, 3), (middle - 1, -1, 1, 2)):
            while 0 <= i < len(values):
                east, north = sample_x[i] - x[t], sample_y[i] - y[t]
                if east**2 > max(nearest[upper], nearest[lower]):
                    break
                if east > 0 and north >= 0:
                    quadrant = 0
                elif north > 0:
                    quadrant = 1
                else:
                    quadrant = 2 if east < 0 else 3
                if 0 < east**2 + north**2 <= nearest[quadrant]:
                    nearest[quadrant], out[quadrant, t] = east**2 + north**2, values[i]
                i += step
    return out
