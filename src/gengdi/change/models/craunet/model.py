"""The trained network over a whole map, without seams."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import nn

from gengdi.change.models.craunet.channels import Cube
from gengdi.change.models.craunet.network import Craunet
from gengdi.change.suitability.contributions import Contributions
from gengdi.change.suitability.interface import Reader
from gengdi.land.maps import Land
from gengdi.learn.nn.device import apply, predicting, weights_of, with_weights
from gengdi.learn.nn.folding import folded
from gengdi.runtime.state import stateful
from gengdi.runtime.tiles import Tile

OVERLAP = 0.25


def fading(side: int) -> NDArray[np.float32]:
    """Weights over a square that fall to 0 at its edges, and add up to 1 with its neighbours'."""
    depth = np.minimum(np.arange(side), np.arange(side)[::-1]) + 0.5
    ramp = np.sin(np.pi / 2 * np.minimum(depth / (OVERLAP * side), 1)) ** 2
    return np.outer(ramp, ramp).astype(np.float32)


@stateful(
    "change.craunet",
    weights="network",
    architecture="design",
    inputs="cube",
    tile_side="side",
    contributions="contributions",
)
@dataclass(frozen=True)
class Trained:
    """Attention pools over a whole square, so the squares disagree where they meet: they fade."""

    network: nn.Module
    cube: Cube
    side: int
    contributions: Contributions
    design: tuple[Any, ...] = ()
    """The arguments of the network's class."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"network": weights_of(self.network)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        network = with_weights(folded(Craunet(*state["design"])), state["network"])
        vars(self).update(state, network=network)

    def _evidence(self, cubes: NDArray[np.float32]) -> NDArray[np.float32]:
        return predicting(self.network, lambda own: apply(own, cubes[None])[0].cpu().numpy())

    def reader(self, land: Land, tile: Tile) -> Reader:
        side, margin = self.side, round(OVERLAP * self.side)
        stride, weights = side - margin, fading(side)
        # The squares lie on one lattice for the whole map, whatever the tiles.
        tops, lefts = (
            range(first // stride * stride - margin, last, stride)
            for first, last in ((tile.top, tile.bottom), (tile.left, tile.right))
        )
        outer = Tile(tops[0], lefts[0], tops[-1] + side, lefts[-1] + side)
        total = np.zeros((self.cube.classes, *outer.shape), np.float32)
        for square in (Tile(a, b, a + side, b + side) for a in tops for b in lefts):
            if land.mapped[square.clipped(land.shape).window].any():
                found = self._evidence(self.cube.read(land, square))
                total[:, *square.within(outer)] += weights * found
        evidence = total[:, *tile.within(outer)]
        return lambda rows, columns: evidence[:, rows, columns]
