"""Growth probabilities that were made elsewhere, in place of a model's."""

from collections.abc import Mapping

import numpy as np

from gengdi.change.suitability.interface import Reader
from gengdi.change.suitability.scoring import Costs, fill_costs
from gengdi.land.drivers import Driver
from gengdi.land.maps import Land
from gengdi.runtime.tiles import Tile


def given_costs(land: Land, probabilities: Mapping[int, Driver]) -> Costs:
    """On any scale, such as 0 to 255. A gap is no chance; a class with no raster is even."""
    top = max(1, *(own.highest for own in probabilities.values()))

    def scorer(tile: Tile) -> Reader:
        chances = np.full((len(land.legend), *tile.shape), 0.5, np.float32)
        for position, own in probabilities.items():
            chances[position] = np.nan_to_num(own.values[tile.window]) / top
        return lambda rows, columns: np.log(np.maximum(chances[:, rows, columns], 1e-20))

    return fill_costs(land, scorer)
