"""Exploratory analysis of samples: descriptive statistics, normality and the variogram."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from gengdi.core.arrays import Floats
from gengdi.core.reprs import short_repr
from gengdi.soil.kriging.variogram import SampleVariogram, Variogram, sample_variogram
from gengdi.soil.models.training import Locations

MAX_QUANTILES = 400


@dataclass(frozen=True)
class Statistics:
    samples: int
    minimum: float
    median: float
    mean: float
    maximum: float
    std: float
    variation: float
    """The coefficient of variation: std / mean."""
    skewness: float
    kurtosis: float
    """The excess kurtosis."""
    normality_distance: float
    """Kolmogorov-Smirnov's D."""
    normality_p: float


@dataclass(frozen=True)
class Exploration:
    statistics: Statistics
    normal_quantiles: Floats
    """For a Q-Q plot: the quantiles of a normal distribution with the same mean and variance."""
    quantiles: Floats
    variogram: SampleVariogram
    fits: list[Variogram]
    """Each variogram model's fit, the best first."""

    __repr__ = short_repr


def lilliefors_p(distance: float, samples: int) -> float:
    """The p-value of this Kolmogorov-Smirnov distance from a normal fitted to the same samples.

    By Dallal and Wilkinson (1986), which holds up to 0.1; a larger p-value is given as 0.1.
    """
    if samples > 100:
        distance, samples = distance * (samples / 100) ** 0.49, 100
    size = samples + 2.78019
    exponent = -7.01256 * distance**2 * size + 2.99587 * distance * size**0.5 - 0.122119
    return float(np.minimum(np.exp(exponent + 0.974598 / samples**0.5 + 1.67997 / samples), 0.1))


def describe(values: Floats) -> Statistics:
    """Skewness and kurtosis are corrected for the sample's size, as in SPSS and Excel."""
    n, mean, std = np.float64(len(values)), values.mean(), values.std(ddof=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        scores = np.sort(values - mean) / std
        gaps = np.arange(1, n + 1) / n - ndtr(scores)
        distance = float(np.maximum(gaps, 1 / n - gaps).max())
        fourth = n * (n + 1) / (n - 1) * np.sum(scores**4) - 3 * (n - 1) ** 2
        return Statistics(
            samples=len(values),
            minimum=float(values.min()),
            median=float(np.median(values)),
            mean=float(mean),
            maximum=float(values.max()),
            std=float(std),
            variation=float(std / mean) if values.min() >= 0 else np.nan,
            skewness=float(n / (n - 1) / (n - 2) * np.sum(scores**3)),
            kurtosis=float(fourth / (n - 2) / (n - 3)),
            normality_distance=distance,
            normality_p=lilliefors_p(distance, len(values)),
        )


def explore(locations: Locations, values: Floats) -> Exploration:
    statistics, count = describe(values), len(values)
    ranks = np.linspace(0, count - 1, min(count, MAX_QUANTILES)).round().astype(int)
    normal = statistics.mean + statistics.std * ndtri((ranks + 0.625) / (count + 0.25))
    variogram = sample_variogram(locations.x, locations.y, values)
    return Exploration(statistics, normal, np.sort(values)[ranks], variogram, variogram.fits())
