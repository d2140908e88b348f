"""Training tiles, pieced together from the mosaic at random places, angles and scales."""

import numpy as np
from numpy.typing import NDArray

from gengdi.crops.imagery.channels import DARKEST, Bands, Channels
from gengdi.crops.training.mosaic import UNLABELLED, Mosaic, Positions, classes_at

MAX_ANCHORS = 200_000  # per class
BALANCE = 0.5  # a class's share of the pieces goes with this power of its pixels
MAX_PIECES = 6
SIGNS = np.array([-1, 1], np.float32)
SCALING = 0.2  # the standard deviation of its logarithm
# A tile's tint, in units of the subtlest difference in colour that the labelled pixels show. With
# less, the network leans on hues that the next scene lacks; with more, it cannot tell crops apart.
TINTS, BRIGHTNESS_PER_TINT, HAZE_PER_GAIN = (0.07, 0.7), 2.5, 0.5
SUBTLEST = 0.01, 0.06

Batch = tuple[Bands, NDArray[np.uint8]]
"""Tile, channel, row, column; and the classes of those pixels."""


def subtlest_variation(pixels: Bands) -> float:
    """The spread of the bands' logarithms, in the direction in which they vary least."""
    logs = np.log(np.maximum(pixels, DARKEST * abs(np.median(pixels, 1, keepdims=True)) + 1e-30))
    variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(logs, bias=True)))
    return float(np.clip(abs(variances[0]) ** 0.5, *SUBTLEST))


class Batches:
    """Each piece lies around a labelled pixel. Pixels are never blended, so labels stay exact."""

    def __init__(
        self, mosaic: Mosaic, classes: NDArray[np.uint8], channels: Channels, tile: int
    ) -> None:
        self._mosaic, self._classes, self._channels, self._tile = mosaic, classes, channels, tile
        counts = np.bincount(classes.ravel())[:UNLABELLED]
        anchors = [
            np.flatnonzero(classes == own)[:: counts[own] // MAX_ANCHORS + 1].copy()
            for own in np.flatnonzero(counts)
        ]
        self._anchors, self._sizes = np.concatenate(anchors), np.array([len(a) for a in anchors])
        shares = counts[counts > 0] ** BALANCE
        self._shares = shares / shares.sum()
        some = self._anchors[:: len(self._anchors) // 50_000 + 1]
        self._subtlest = subtlest_variation(mosaic.bands_at(some))

    def _pieces(self, count: int, rng: np.random.Generator) -> tuple[Positions, Bands]:
        """Whole tiles, and each pixel's squared distance from its tile's labelled one."""
        kinds = rng.choice(len(self._shares), count, p=self._shares)
        anchors = self._anchors[self._sizes.cumsum()[kinds] - 1 - rng.integers(self._sizes[kinds])]
        steps = np.arange(self._tile) - rng.integers(self._tile, size=(2, count, 1))
        down, across = steps.astype(np.float32)
        # Fields follow the grid in many places, so half of the pieces stay square with it.
        free = rng.random((count, 1, 1)) < 0.5
        turns = 1j ** (rng.integers(4, size=free.shape) + free * rng.random(free.shape))
        turns = (turns * np.exp(free * rng.normal(0, SCALING, free.shape))).astype(np.complex64)
        down, across = down[..., None], across[:, None] * rng.choice(SIGNS, free.shape)
        rows, columns = (own[:, None, None] for own in self._mosaic.places(anchors))
        positions = self._mosaic.find(
            rows + np.rint(turns.real * down - turns.imag * across).astype(np.intp),
            columns + np.rint(turns.imag * down + turns.real * across).astype(np.intp),
        )
        return positions, down**2 + across**2

    def plain(self, count: int, rng: np.random.Generator) -> Batch:
        positions, _ = self._pieces(count, rng)
        return self._batch(positions, self._mosaic.bands_at(positions))

    def varied(self, count: int, rng: np.random.Generator) -> Batch:
        """A pixel goes to the nearest of its tile's pieces that has a label there, if any has."""
        used = np.rint(MAX_PIECES ** rng.random(count)).astype(int)
        pieces, far = self._pieces(used.sum(), rng)
        far += (classes_at(self._classes, pieces) == UNLABELLED) * np.float32(2 * self._tile**2)
        ends = zip(used.cumsum() - used, used.cumsum(), strict=True)
        nearest = np.array([start + far[start:stop].argmin(0) for start, stop in ends])
        positions = np.take_along_axis(pieces, nearest, 0)
        return self._batch(positions, self._relit(self._mosaic.bands_at(positions), rng))

    def _relit(self, values: Bands, rng: np.random.Generator) -> Bands:
        """Each tile as under another sun and another haze."""
        bands, count = values.shape[:2]
        changes = rng.normal(size=(2, bands, count)) + rng.normal(
            0, BRIGHTNESS_PER_TINT, (2, 1, count)
        )
        changes *= self._subtlest * TINTS[0] * (TINTS[1] / TINTS[0]) ** rng.random(count)
        hazes = HAZE_PER_GAIN * changes[1] * np.array(self._channels.typical)[:, 1:2]
        gains, hazes = np.array([np.exp(changes[0]), hazes], np.float32)[..., None, None]
        return values * gains + hazes

    def _batch(self, positions: Positions, values: Bands) -> Batch:
        return self._channels.of(values).swapaxes(0, 1), classes_at(self._classes, positions)
