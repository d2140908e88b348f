"""What a model sees of an image: its bands and their vegetation indices, on one scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Bands = NDArray[np.float32]
"""Bands or channels on the first axis. NaN marks a pixel without data."""

# The bands that each needs. These sensors have no red edge, so in ARI2 red stands in for it.
INDICES: dict[str, tuple[tuple[str, ...], Callable[..., Any]]] = {
    "ndvi": (("nir", "red"), lambda nir, red: (nir - red) / (nir + red)),
    "rvi": (("nir", "red"), lambda nir, red: nir / red),
    "ari2": (("nir", "green", "red"), lambda nir, green, red: nir * (1 / green - 1 / red)),
}
DARKEST = 0.02  # of a band's usual value: a ratio to anything darker is noise
SOFT_LIMIT = 2.0  # in spreads; beyond it, clouds and glint count logarithmically


def possible_indices(bands: Sequence[str]) -> list[str]:
    return [name for name, (needed, _) in INDICES.items() if set(needed) <= set(bands)]


@dataclass(frozen=True)
class Channels:
    bands: list[str]
    indices: list[str]
    typical: list[list[float]]
    """Each band's 2nd, 50th and 98th percentile in training."""
    centres: list[float]
    spreads: list[float]
    labels: list[str] = field(default_factory=list)
    """What the training image's files called the bands. Older model files do not tell."""
    offset_known: bool = False
    """Whether it is sure that the training image's values held no offset."""

    @classmethod
    def fit(cls, bands: Sequence[str], indices: Sequence[str], pixels: Bands) -> "Channels":
        typical = np.percentile(pixels, [2, 50, 98], axis=1).T.tolist()
        own = cls(list(bands), list(indices), typical, [], [])
        low, middle, high = np.percentile(own.unscaled(pixels), [5, 50, 95], axis=1)
        spreads = np.where(high > low, (high - low) / 3.3, abs(middle) + (middle == 0))
        return replace(own, centres=middle.tolist(), spreads=spreads.tolist())

    @property
    def names(self) -> list[str]:
        return self.bands + self.indices

    def unscaled(self, values: Bands) -> Bands:
        needed = {band for name in self.indices for band in INDICES[name][0]}
        lit = {
            band: np.maximum(own, np.float32(DARKEST * abs(usual) or 1e-6))
            for band, own, (_, usual, _) in zip(self.bands, values, self.typical, strict=True)
            if band in needed
        }
        formulas = (INDICES[name] for name in self.indices)
        return np.stack([*values, *(of(*(lit[band] for band in own)) for own, of in formulas)])

    def of(self, values: Bands) -> Bands:
        """Pixels without data are 0, the usual value."""
        channels = self.unscaled(values)
        for own, centre, spread in zip(channels, self.centres, self.spreads, strict=True):
            own -= centre
            own /= SOFT_LIMIT * spread
        np.copyto(channels, 0, where=np.isnan(values[0]))
        return np.multiply(np.arcsinh(channels, out=channels), SOFT_LIMIT, out=channels)
