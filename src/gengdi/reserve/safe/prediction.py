"""The trained network's log-odds for any set of units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from gengdi.core.arrays import Mask
from gengdi.learn.nn.device import device_of, predicting, weights_of, with_weights
from gengdi.reserve.learner import Field, LogOdds
from gengdi.reserve.safe.design import PATCH
from gengdi.reserve.safe.layout import Columns, Indices, Layout, inner
from gengdi.reserve.safe.network import Safe
from gengdi.runtime.state import stateful

SIDES = (PATCH, 4 * PATCH, 16 * PATCH)
BATCH_UNITS = 2**15


def _corners(places: Indices, side: int) -> Indices:
    """Of the squares that hold these units. They lie on the whole grid's lattice of patches."""
    steps = np.array([[1], [side], [side]])
    shape = places.max(axis=1) // steps[:, 0] + 1
    return (
        np.array(np.unravel_index(np.unique(np.ravel_multi_index(places // steps, shape)), shape))
        * steps
    )


@torch.inference_mode()
def predict(network: Any, layout: Layout, wanted: Mask) -> LogOdds:
    """Dense units share large crops, and scattered ones get small ones."""
    reach, places = network.design.reach, layout.places[:, wanted]
    options = {side: _corners(places, side) for side in (SIDES if reach else [1])}
    side = min(options, key=lambda own: options[own].shape[1] * (own + 2 * reach) ** 2)
    corners, step = options[side], max(1, BATCH_UNITS // (side + 2 * reach) ** 2)
    found, is_wanted = np.zeros(len(wanted), np.float32), np.append(wanted, False)
    for first in range(0, corners.shape[1], step):
        units = layout.units(corners[:, first : first + step], side, reach)
        own, crops = inner(units, reach), layout.crops(units, device_of(network))
        log_odds, _ = network(crops, torch.from_numpy(is_wanted[own]).to(crops.device))
        found[own[is_wanted[own]]] = log_odds.cpu().numpy()
    return found[wanted]


@stateful("reserve.safe", weights="network", columns="columns", architecture="design")
@dataclass(frozen=True)
class Trained:
    network: torch.nn.Module
    columns: Columns

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"network": weights_of(self.network), "design": self.network.design}

    def __setstate__(self, state: dict[str, Any]) -> None:
        numbers, categories = state["columns"].sizes
        network = with_weights(Safe(numbers, categories, state["design"]), state["network"])
        vars(self).update(network=network.eval(), columns=state["columns"])

    def decision_function(self, field: Field, wanted: Mask, prior: LogOdds) -> LogOdds:
        layout = Layout(field, self.columns)
        return predicting(self.network, lambda own: predict(own, layout, wanted))
