"""Lining a multispectral image up with its panchromatic one. Their RPCs differ by a few pixels."""

from dataclasses import replace

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt

from gengdi.geo.grid import Grid
from gengdi.geo.io.image import Image, glimpses
from gengdi.geo.resample import coarsened
from gengdi.runtime.tiles import Tile, map_jobs

SIDE, FADE, FARTHEST = 128, 20, 12


def offset(image: Image, pan: Image, least: float) -> NDArray[np.float64]:
    """Rows and columns by which to move `image`: the peak of the two images' phase correlation.

    Zero if that is unclear, or under `least` pixels away.
    """
    blurred = coarsened(pan, image.grid)

    def spectrum(tile: Tile) -> NDArray[np.complex128]:
        both = np.array([blurred.read(tile)[0], image.read(tile).mean(0)])
        known = ~np.isnan(both).any(0)
        # Both fade out towards their edges and gaps, which would match at no shift.
        fade = np.minimum(distance_transform_edt(np.pad(known, 1))[1:-1, 1:-1] / FADE, 1)
        both = np.where(known, both, 0)
        means = (both * fade).sum((1, 2), keepdims=True) / max(fade.sum(), 1)
        one, other = np.fft.fft2((both - means) * np.sin(fade * np.pi / 2) ** 2, (SIDE, SIDE))
        return one * other.conj() / np.maximum(abs(one * other), 1e-30)

    frequencies = np.fft.fftfreq(SIDE)
    cross = sum(map_jobs(spectrum, glimpses(image.shape, SIDE, 5)))
    cross = cross * (np.hypot(frequencies[:, None], frequencies) < 0.35)  # above, aliasing rules
    shifts = np.linspace(-FARTHEST, FARTHEST, 40 * FARTHEST + 1)
    waves = np.exp(2j * np.pi * shifts[:, None] * frequencies)
    match = (waves @ cross @ waves.T).real
    best = shifts[list(np.unravel_index(match.argmax(), match.shape))]
    return best * (match.max() > 6 * match.std() and np.hypot(*best) >= least)


def moved(image: Image, rows: float, columns: float) -> Image:
    grid = image.grid
    return replace(
        image, grid=Grid(grid.shape, grid.affine @ Affine.translation(columns, rows), grid.crs)
    )
