"""Several suitability models as one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gengdi.change.suitability.contributions import Contributions
from gengdi.change.suitability.interface import Evidence, Reader
from gengdi.land.maps import Land
from gengdi.runtime.state import stateful
from gengdi.runtime.tiles import Tile


@stateful("change.mean", members="members")
@dataclass(frozen=True)
class Mean:
    members: Sequence[Evidence]

    @property
    def contributions(self) -> Contributions:
        return Contributions.mean([member.contributions for member in self.members])

    def reader(self, land: Land, tile: Tile) -> Reader:
        readers = [member.reader(land, tile) for member in self.members]
        return lambda *at: np.mean([read(*at) for read in readers], axis=0)
