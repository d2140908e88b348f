"""Gram-Schmidt pansharpening (Laben and Brower 2000), in its adaptive form (Aiazzi et al. 2007).

The transform takes a simulated panchromatic band as its first component, and swaps in the real one.
That comes to adding their difference to each band, times the band's regression on the simulated
one. The simulated band is the mix of the bands that best predicts the real one.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gengdi.core.errors import InputError
from gengdi.geo.io.image import Bands, Image, glimpses
from gengdi.geo.resample import coarsened, resampled
from gengdi.runtime.tiles import Tile, map_jobs

MIN_FIT = 0.3  # R²


@dataclass(frozen=True)
class GramSchmidt:
    weights: NDArray[np.float32]
    """Of each band in the simulated one, then a constant."""
    gains: NDArray[np.float32]

    @classmethod
    def fit(cls, bands: NDArray[np.float64], pan: NDArray[np.float64]) -> "GramSchmidt":
        """On pixels at the bands' resolution."""
        terms = np.vstack([bands, np.ones(len(pan))])
        weights = np.linalg.lstsq(terms.T, pan)[0]
        simulated = weights @ terms
        r2 = float(simulated.var() / pan.var()) if len(pan) > 20 and pan.var() else 0.0
        if r2 < MIN_FIT:
            raise InputError(
                f"the bands explain {r2:.0%} of it, so the two do not show the same place. Check "
                "that they are one scene's, and their georeferencing"
            )
        gains = np.cov(bands, simulated)[-1]
        return cls(weights.astype(np.float32), (gains[:-1] / gains[-1]).astype(np.float32))

    def sharpen(self, enlarged: Bands, pan: Bands) -> Bands:
        detail = pan[0] - self.weights[-1] - np.einsum("k,kij->ij", self.weights[:-1], enlarged)
        return enlarged + self.gains[:, None, None] * detail


def paired_pixels(image: Image, pan: Image) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    blurred = coarsened(pan, image.grid)

    def pixels(tile: Tile) -> Bands:
        both = np.vstack([image.read(tile), blurred.read(tile)]).reshape(len(image.bands) + 1, -1)
        return both[:, ~np.isnan(both).any(0)]

    both = np.hstack(map_jobs(pixels, glimpses(image.shape, 128, 6))).astype(np.float64)
    if not both.size:
        raise InputError("does not overlap the multispectral image")
    return both[:-1], both[-1]


def sharpened(image: Image, pan: Image) -> Image:
    """On the panchromatic image's grid."""
    transform, enlarged = GramSchmidt.fit(*paired_pixels(image, pan)), resampled(image, pan.grid)

    def read(tile: Tile) -> Bands:
        return transform.sharpen(enlarged.read(tile), pan.read(tile))

    return replace(enlarged, read=read)
