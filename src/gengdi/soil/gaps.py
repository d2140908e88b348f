"""Covariates' gaps, filled from the nearest samples that have a value."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from gengdi.soil.training import Places, Training

NEAREST = 4


def filled(places: Places, training: Training) -> Places:
    """Quantities by inverse distance, categories from the nearest; 0 if no sample has a value."""
    gaps = np.isnan(places.covariates)
    if not gaps.any():
        return places
    covariates, samples = np.nan_to_num(places.covariates), training.places
    for row in np.flatnonzero(gaps.any(1)):
        known = samples[~np.isnan(samples.covariates[row])]
        if len(known):
            count = 1 if training.categorical[row] else min(NEAREST, len(known))
            wanted = np.column_stack([places.x, places.y])[gaps[row]]
            tree = KDTree(np.column_stack([known.x, known.y]))
            distances, nearest = tree.query(wanted, range(1, count + 1))
            weights = 1 / (distances + 1e-9)
            weights /= weights.sum(1, keepdims=True)
            covariates[row, gaps[row]] = (weights * known.covariates[row, nearest]).sum(1)
    return replace(places, covariates=covariates)
