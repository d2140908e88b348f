"""What a model sees of an image: its bands and their vegetation indices, on one scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gengdi.core.arrays import Bands

# Each index's bands and formula. These sensors have no red edge, so in ARI2 red stands in for it.
INDICES: dict[str, tuple[tuple[str, ...], Callable[..., Any]]] = {
    "ndvi": (("nir", "red"), lambda nir, red: (nir - red) / (nir + red)),
    "rvi": (("nir", "red"), lambda nir, red: nir / red),
    "ari2": (("nir", "green", "red"), lambda nir, green, red: nir * (1 / green - 1 / red)),
}
MIN_BRIGHTNESS = 0.02  # of a band's median; a ratio to anything darker is noise
SOFT_LIMIT = 2.0  # in standard deviations; beyond it, clouds and glint count logarithmically


def possible_indices(bands: Sequence[str]) -> list[str]:
    return [name for name, (needed, _) in INDICES.items() if set(needed) <= set(bands)]


@dataclass(frozen=True)
class Channels:
    bands: list[str]
    indices: list[str]
    percentiles: list[list[float]]
    """Each band's 2nd, 50th and 98th percentile in training."""
    centres: list[float]
    scales: list[float]
    """Each channel's robust standard deviation, from its 5th and 95th percentile."""
    labels: list[str] = field(default_factory=list)
    """What the training image's files called the bands. Older model files lack these."""
    offset_known: bool = False
    """Whether it is sure that the training image's values held no offset."""

    @classmethod
    def fit(cls, bands: Sequence[str], indices: Sequence[str], pixels: Bands) -> "Channels":
        percentiles = np.percentile(pixels, [2, 50, 98], axis=1).T.tolist()
        channels = cls(list(bands), list(indices), percentiles, [], [])
        low, median, high = np.percentile(channels.unscaled(pixels), [5, 50, 95], axis=1)
        scales = np.where(high > low, (high - low) / 3.3, abs(median) + (median == 0))
        return replace(channels, centres=median.tolist(), scales=scales.tolist())

    @property
    def names(self) -> list[str]:
        return self.bands + self.indices

    def unscaled(self, values: Bands) -> Bands:
        floored = {}
        for band in {band for name in self.indices for band in INDICES[name][0]}:
            position = self.bands.index(band)
            floor = MIN_BRIGHTNESS * abs(self.percentiles[position][1]) or 1e-6
            floored[band] = np.maximum(values[position], np.float32(floor))
        formulas = (INDICES[name] for name in self.indices)
        return np.stack([*values, *(index(*map(floored.get, bands)) for bands, index in formulas)])

    def transform(self, values: Bands) -> Bands:
        """Standardised and compressed by arcsinh. Pixels without data get 0, the median."""
        channels = self.unscaled(values)
        for channel, centre, scale in zip(channels, self.centres, self.scales, strict=True):
            channel -= centre
            channel /= SOFT_LIMIT * scale
        np.copyto(channels, 0, where=np.isnan(values[0]))
        return np.multiply(np.arcsinh(channels, out=channels), SOFT_LIMIT, out=channels)
