"""The network's input: the start map, how it last changed, and the drivers, as channels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi.change.suitability.features import EARLIER, SHARES, Factor
from gengdi.change.suitability.interface import Record
from gengdi.change.suitability.sample import sees_earlier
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
class Cube:
    classes: int
    with_earlier: bool
    encoder: Encoder
    factors: list[Factor | None]
    """Of each channel."""

    @classmethod
    def fit(cls, record: Record) -> "Cube":
        land, latest = record.land, record.starts[-1]
        step = max(1, round((land.mapped.size / SCALING_CELLS) ** 0.5))
        some = np.s_[::step, ::step]
        learned = record.outcomes[-1][some] != NO_CLASS
        encoder = Encoder(
            [driver.values[some][learned] for driver in latest.drivers],
            [driver.categorical for driver in land.drivers],
        )
        classes, with_earlier = len(land.legend), sees_earlier(land)
        factors: list[Factor | None] = [SHARES] * classes
        factors += [*[EARLIER] * classes, None] * with_earlier
        factors += encoder.per_feature(Factor(own.name, is_driver=True) for own in land.drivers)
        return cls(classes, with_earlier, encoder, factors)

    def channels_of(self, factor: Factor) -> NDArray[np.bool_]:
        return np.array([own == factor for own in self.factors])

    def read(self, land: Land, tile: Tile) -> NDArray[np.float32]:
        """Channel, row, column. Beyond the map all are 0."""
        cube = np.zeros((len(self.factors), *tile.shape), np.float32)
        inside = tile.clipped(land.shape)
        out, at = cube[:, *inside.within(tile)], inside.window
        *earlier, now = (own[at] for own in land.maps.values())
        count = self.classes
        classes = np.arange(count, dtype=np.uint8)[:, None, None]
        out[:count] = now == classes
        if self.with_earlier and earlier:
            known = (earlier[-1] != NO_CLASS) & (now != NO_CLASS)
            out[count : 2 * count] = ((earlier[-1] == classes) - out[:count]) * known
            out[2 * count] = known
        drivers = self.encoder.encode((own.values[at].ravel() for own in land.drivers), now.size)
        out[len(out) - len(drivers) :] = drivers.reshape(-1, *now.shape) * (now != NO_CLASS)
        return cube
