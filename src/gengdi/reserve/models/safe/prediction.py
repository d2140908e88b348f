"""The trained network's logits for any set of units."""

from typing import Any

import numpy as np
import torch

from gengdi.core.arrays import Mask
from gengdi.learn.nn.device import device_of
from gengdi.reserve.models.base import Logits
from gengdi.reserve.models.safe.architecture import PATCH
from gengdi.reserve.models.safe.columns import Indices
from gengdi.reserve.models.safe.layout import UnitGrid, without_halo

CROP_SIDES = (PATCH, 4 * PATCH, 16 * PATCH)
BATCH_UNITS = 2**15


def _corners(positions: Indices, side: int) -> Indices:
    """The corners of the squares that hold these units, on the whole grid's lattice of patches."""
    steps = np.array([[1], [side], [side]])
    shape = positions.max(axis=1) // steps[:, 0] + 1
    squares = np.unique(np.ravel_multi_index(positions // steps, shape))
    return np.array(np.unravel_index(squares, shape)) * steps


@torch.inference_mode()
def predict(network: Any, grid: UnitGrid, selected: Mask) -> Logits:
    """Dense units share large crops, and scattered ones get small crops."""
    halo, positions = network.architecture.halo, grid.positions[:, selected]
    options = {side: _corners(positions, side) for side in (CROP_SIDES if halo else [1])}
    side = min(options, key=lambda side: options[side].shape[1] * (side + 2 * halo) ** 2)
    corners, batch = options[side], max(1, BATCH_UNITS // (side + 2 * halo) ** 2)
    logits, is_selected = np.zeros(len(selected), np.float32), np.append(selected, False)
    for first in range(0, corners.shape[1], batch):
        units = grid.units(corners[:, first : first + batch], side, halo)
        inner, crops = without_halo(units, halo), grid.crops(units, device_of(network))
        batch_logits, _ = network(crops, torch.from_numpy(is_selected[inner]).to(crops.device))
        logits[inner[is_selected[inner]]] = batch_logits.cpu().numpy()
    return logits[selected]
