"""Areas adjusted for the map's errors, from a stratified random sample (Olofsson et al. 2014).

Each point that the map has wrong moves the area that it stands for from the mapped class to the
true one. With the map's classes as strata this is Olofsson's estimator. It stays unbiased for a
later map of the same area, and within a zone (Stehman 2014).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gengdi.core.arrays import Floats, Indices, Mask
from gengdi.learn.confusion import Confusion

Z_95 = 1.959964


@dataclass(frozen=True)
class StratifiedSample:
    """One value per point. Each stratum has two points or more."""

    strata: Indices
    stratum_ha: Floats
    true: Indices
    mapped: Indices

    @property
    def weights_ha(self) -> Floats:
        return self.stratum_ha / np.bincount(self.strata)[self.strata]

    def confusion(self, classes: int) -> Confusion:
        """The estimated error matrix, in hectares."""
        pairs = self.true * classes + self.mapped
        return Confusion(np.bincount(pairs, self.weights_ha, classes**2).reshape(classes, -1))


class AdjustedAreas(NamedTuple):
    adjusted_ha: Floats
    std_error_ha: Floats
    lower_ha: Floats
    upper_ha: Floats


def adjust(
    counted_ha: Floats, sample: StratifiedSample, inside: Mask | bool = True
) -> AdjustedAreas:
    """Each class's adjusted area, within the zone that the points `inside` lie in.

    This direct estimate is too noisy for a zone with few points; see `small_area.adjust_zones`.

    A few hundred points often miss a rare error, and then show too small a variance. So the 95%
    confidence interval allows for one error more than was seen.
    """
    classes, weights = np.arange(len(counted_ha))[:, None], sample.weights_ha
    moved_ha = ((sample.true == classes) * 1 - (sample.mapped == classes)) * weights * inside
    variance = np.zeros(len(counted_ha))
    for stratum in np.unique(sample.strata):
        errors = moved_ha[:, sample.strata == stratum]
        variance += errors.shape[1] * errors.var(axis=1, ddof=1)
    area, is_mapped = counted_ha + moved_ha.sum(1), sample.mapped == classes
    unseen_loss = np.where(is_mapped.any(1), (weights * is_mapped).max(1), weights.max())
    unseen_gain = (weights * ~is_mapped).max(1)
    lower, upper = (Z_95 * np.sqrt(variance + unseen**2) for unseen in (unseen_loss, unseen_gain))
    area, lower, upper = np.clip([area, area - lower, area + upper], 0, counted_ha.sum())
    return AdjustedAreas(area, np.sqrt(variance), lower, upper)


def allocate_sample(area_ha: Floats, size: int) -> Indices:
    """Points per stratum: half by area and half evenly, so that rare classes get enough."""
    present = area_ha > 0
    shares = (area_ha / area_ha.sum() + present / present.sum()) / 2
    rest = size - 2 * present.sum()
    return 2 * present + np.diff(np.round(np.cumsum(shares) * rest), prepend=0).astype(np.intp)
