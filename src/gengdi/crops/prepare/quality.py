"""Scores of a pansharpening at reduced resolution (Wald et al. 1997).

Both images are made coarser by their ratio and sharpened, and the original bands are the truth.
"""

from typing import NamedTuple

import numpy as np

from gengdi.crops.prepare.gram_schmidt import sharpened
from gengdi.geo.io.image import Bands, Image, glimpses
from gengdi.geo.resample import coarsened, coarser_grid, resampled, size_ratio
from gengdi.runtime.tiles import map_jobs


class Quality(NamedTuple):
    """0 is perfect."""

    ergas: float
    spectral_angle_degrees: float


def quality(found: Bands, truth: Bands, ratio: float) -> Quality:
    """Of pixels in columns."""
    known = ~np.isnan(found + truth).any(0)
    found, truth = found[:, known].astype(float), truth[:, known].astype(float)
    relative = np.mean((found - truth) ** 2, 1) / truth.mean(1) ** 2
    lengths = np.linalg.norm(found, axis=0) * np.linalg.norm(truth, axis=0)
    angles = np.arccos(np.clip((found * truth).sum(0) / np.maximum(lengths, 1e-30), -1, 1))
    return Quality(float(100 / ratio * np.sqrt(relative.mean())), float(np.degrees(angles.mean())))


def reduced(image: Image, pan: Image) -> tuple[Image, Image]:
    ratio = size_ratio(image.grid, pan.grid)
    return coarsened(image, coarser_grid(image.grid, ratio)), coarsened(pan, image.grid)


def at_reduced_resolution(image: Image, pan: Image) -> dict[str, Quality]:
    """Beside plain enlargement."""
    small, small_pan = reduced(image, pan)
    tiles, ratio = glimpses(image.shape, 256, 3), size_ratio(image.grid, pan.grid)

    def pixels(own: Image) -> Bands:
        return np.hstack(map_jobs(lambda tile: own.read(tile).reshape(len(own.bands), -1), tiles))

    truth = pixels(image)
    ways = {"gram_schmidt": sharpened(small, small_pan), "bicubic": resampled(small, image.grid)}
    return {name: quality(pixels(own), truth, ratio) for name, own in ways.items()}
