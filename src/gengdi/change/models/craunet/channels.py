"""The network's input: the start map, how it last changed, and the drivers, as channels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gengdi.change.suitability.features import EARLIER, SHARES, Factor, has_earlier_map
from gengdi.change.suitability.interface import TrainingData
from gengdi.core.arrays import Mask
from gengdi.geo.legend import NO_CLASS
from gengdi.land.maps import Land
from gengdi.learn.encoding import Encoder
from gengdi.runtime.state import stateful
from gengdi.runtime.tiles import Tile

SCALING_CELLS = 200_000


@stateful(
    "change.craunet_inputs",
    classes="classes",
    uses_earlier_map="with_earlier",
    encoder="encoder",
    factors="factors",
)
@dataclass(frozen=True)
class InputEncoder:
    classes: int
    with_earlier: bool
    encoder: Encoder
    factors: list[Factor | None]
    """The factor of each channel."""

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        land, latest = data.land, data.starts[-1]
        step = max(1, round((land.mapped.size / SCALING_CELLS) ** 0.5))
        decimated = np.s_[::step, ::step]
        labelled = data.ends[-1][decimated] != NO_CLASS
        encoder = Encoder(
            [driver.values[decimated][labelled] for driver in latest.drivers],
            [driver.categorical for driver in land.drivers],
        )
        classes, with_earlier = len(land.legend), has_earlier_map(land)
        factors: list[Factor | None] = [SHARES] * classes
        if with_earlier:
            factors += [*[EARLIER] * classes, None]
        factors += encoder.per_feature(Factor(d.name, is_driver=True) for d in land.drivers)
        return cls(classes, with_earlier, encoder, factors)

    def channels_of(self, factor: Factor) -> Mask:
        return np.array([other == factor for other in self.factors])

    def read(self, land: Land, tile: Tile) -> NDArray[np.float32]:
        """An array of (channel, row, column), which is 0 beyond the map."""
        inputs = np.zeros((len(self.factors), *tile.shape), np.float32)
        inside = tile.clipped(land.shape)
        out, at = inputs[:, *inside.within(tile)], inside.window
        *earlier, last = (classes[at] for classes in land.maps.values())
        count = self.classes
        classes = np.arange(count, dtype=np.uint8)[:, None, None]
        out[:count] = last == classes
        if self.with_earlier and earlier:
            known = (earlier[-1] != NO_CLASS) & (last != NO_CLASS)
            out[count : 2 * count] = ((earlier[-1] == classes) - out[:count]) * known
            out[2 * count] = known
        drivers = self.encoder.encode((d.values[at].ravel() for d in land.drivers), last.size)
        out[len(out) - len(drivers) :] = drivers.reshape(-1, *last.shape) * (last != NO_CLASS)
        return inputs
