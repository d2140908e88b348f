"""Which of SAFE's parts are switched on, and the sizes of its window."""

from typing import NamedTuple

from gengdi.runtime.state import stateful

WINDOW, PATCH, NEIGHBOURS = 32, 4, 8
HALO = WINDOW // 2


@stateful("reserve.safe_architecture", cnn="cnn", gnn="gnn", contrastive="contrastive")
class Architecture(NamedTuple):
    cnn: bool
    gnn: bool
    contrastive: bool

    @property
    def halo(self) -> int:
        """How many units the network reads on each side of those that it predicts."""
        return HALO if self.cnn or self.gnn else 0
