"""Gram-Schmidt pansharpening (Laben and Brower 2000), in its adaptive form (Aiazzi et al. 2007).

The transform takes a simulated panchromatic band as its first component, and swaps in the real one.
That comes to adding their difference to each band, times the band's regression on the simulated
one. The simulated band is the mix of the bands that best predicts the real one.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt

from gengdi.core import InputError, Notes
from gengdi.core.arrays import Bands
from gengdi.geo.grid import Grid, is_georeferenced
from gengdi.geo.io.image import Image, sample_tiles
from gengdi.geo.resample import coarsened, coarser_grid, resampled, size_ratio, snapped_to
from gengdi.runtime.tiles import Tile, map_jobs

MIN_R2 = 0.3
FFT_SIDE, TAPER, MAX_SHIFT = 128, 20, 12


@dataclass(frozen=True)
class GramSchmidt:
    weights: NDArray[np.float32]
    """Each band's weight in the simulated panchromatic band, then the intercept."""
    gains: NDArray[np.float32]

    @classmethod
    def fit(cls, bands: NDArray[np.float64], pan: NDArray[np.float64]) -> "GramSchmidt":
        """Fits on pixels at the bands' resolution."""
        terms = np.vstack([bands, np.ones(len(pan))])
        weights = np.linalg.lstsq(terms.T, pan)[0]
        simulated = weights @ terms
        r2 = float(simulated.var() / pan.var()) if len(pan) > 20 and pan.var() else 0.0
        if r2 < MIN_R2:
            raise InputError("crops.prepare.pan_elsewhere", share=r2)
        gains = np.cov(bands, simulated)[-1]
        return cls(weights.astype(np.float32), (gains[:-1] / gains[-1]).astype(np.float32))

    def sharpen(self, upsampled: Bands, pan: Bands) -> Bands:
        detail = pan[0] - self.weights[-1] - np.einsum("k,kij->ij", self.weights[:-1], upsampled)
        return upsampled + self.gains[:, None, None] * detail


def paired_pixels(image: Image, pan: Image) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    blurred = coarsened(pan, image.grid)

    def pixels(tile: Tile) -> Bands:
        both = np.vstack([image.read(tile), blurred.read(tile)]).reshape(len(image.bands) + 1, -1)
        return both[:, ~np.isnan(both).any(0)]

    both = np.hstack(map_jobs(pixels, sample_tiles(image.shape, 128, 6))).astype(np.float64)
    if not both.size:
        raise InputError("crops.prepare.pan_no_overlap")
    return both[:-1], both[-1]


def sharpened(image: Image, pan: Image) -> Image:
    """The sharpened bands, on the panchromatic image's grid."""
    transform, upsampled = GramSchmidt.fit(*paired_pixels(image, pan)), resampled(image, pan.grid)

    def read(tile: Tile) -> Bands:
        return transform.sharpen(upsampled.read(tile), pan.read(tile))

    return replace(upsampled, read=read)


def misregistration(image: Image, pan: Image, min_shift: float) -> NDArray[np.float64]:
    """Rows and columns by which to move `image`: the peak of the two images' phase correlation.

    The RPCs of the two images differ by a few pixels.
    The result is zero if the peak is unclear, or under `min_shift` pixels away.
    """
    blurred = coarsened(pan, image.grid)

    def spectrum(tile: Tile) -> NDArray[np.complex128]:
        both = np.array([blurred.read(tile)[0], image.read(tile).mean(0)])
        known = ~np.isnan(both).any(0)
        # Both are tapered towards their edges and gaps, which would match at no shift.
        taper = np.minimum(distance_transform_edt(np.pad(known, 1))[1:-1, 1:-1] / TAPER, 1)
        both = np.where(known, both, 0)
        means = (both * taper).sum((1, 2), keepdims=True) / max(taper.sum(), 1)
        tapered = (both - means) * np.sin(taper * np.pi / 2) ** 2
        one, other = np.fft.fft2(tapered, (FFT_SIDE, FFT_SIDE))
        return one * other.conj() / np.maximum(abs(one * other), 1e-30)

    frequencies = np.fft.fftfreq(FFT_SIDE)
    cross = sum(map_jobs(spectrum, sample_tiles(image.shape, FFT_SIDE, 5)))
    # Higher frequencies are mostly aliasing.
    cross = cross * (np.hypot(frequencies[:, None], frequencies) < 0.35)
    shifts = np.linspace(-MAX_SHIFT, MAX_SHIFT, 40 * MAX_SHIFT + 1)
    waves = np.exp(2j * np.pi * shifts[:, None] * frequencies)
    match = (waves @ cross @ waves.T).real
    best = shifts[list(np.unravel_index(match.argmax(), match.shape))]
    is_clear = match.max() > 6 * match.std()
    return best if is_clear and np.hypot(*best) >= min_shift else np.zeros(2)


class Quality(NamedTuple):
    """Both scores are 0 for a perfect result."""

    ergas: float
    spectral_angle_degrees: float


def quality(estimate: Bands, truth: Bands, ratio: float) -> Quality:
    """Both arrays have a row per band and a column per pixel."""
    known = ~np.isnan(estimate + truth).any(0)
    estimate, truth = estimate[:, known].astype(float), truth[:, known].astype(float)
    relative = np.mean((estimate - truth) ** 2, 1) / truth.mean(1) ** 2
    lengths = np.linalg.norm(estimate, axis=0) * np.linalg.norm(truth, axis=0)
    angles = np.arccos(np.clip((estimate * truth).sum(0) / np.maximum(lengths, 1e-30), -1, 1))
    return Quality(float(100 / ratio * np.sqrt(relative.mean())), float(np.degrees(angles.mean())))


def reduced(image: Image, pan: Image) -> tuple[Image, Image]:
    ratio = size_ratio(image.grid, pan.grid)
    return coarsened(image, coarser_grid(image.grid, ratio)), coarsened(pan, image.grid)


def at_reduced_resolution(image: Image, pan: Image) -> dict[str, Quality]:
    """The scores of Gram-Schmidt, and of bicubic upsampling as its baseline (Wald et al. 1997).

    Both images are made coarser by their ratio and sharpened, and the original bands are the truth.
    """
    small, small_pan = reduced(image, pan)
    tiles, ratio = sample_tiles(image.shape, 256, 3), size_ratio(image.grid, pan.grid)

    def pixels(source: Image) -> Bands:
        return np.hstack([part.reshape(len(part), -1) for part in map_jobs(source.read, tiles)])

    truth = pixels(image)
    methods = {"gram_schmidt": sharpened(small, small_pan), "bicubic": resampled(small, image.grid)}
    return {name: quality(pixels(source), truth, ratio) for name, source in methods.items()}


def pansharpen(
    image: Image, pan: Image, raw: bool, notes: Notes
) -> tuple[Image, dict[str, Quality]]:
    """Co-registers the bands with `pan`, sharpens them, and scores the method."""
    if not is_georeferenced(pan.grid) and not is_georeferenced(image.grid):
        image = replace(image, grid=coarser_grid(pan.grid, pan.shape[1] / image.shape[1]))
    image = snapped_to(image, pan.grid)
    if size_ratio(image.grid, pan.grid) < 1.4:
        raise InputError("crops.prepare.pan_not_finer", image=image.name)
    # A product that is georeferenced already is trusted to half a pixel.
    rows, columns = misregistration(image, pan, 0.1 if raw else 0.5)
    if rows or columns:
        notes.add("crops.prepare.moved", image=image.name, rows=rows, columns=columns, pan=pan.name)
        affine = image.grid.affine @ Affine.translation(columns, rows)
        image = replace(image, grid=Grid(image.grid.shape, affine, image.grid.crs))
    return sharpened(image, pan), at_reduced_resolution(image, pan)
