"""Which of SAFE's parts are on, and the sizes of its window."""

from typing import NamedTuple

from gengdi.runtime.state import stateful

WINDOW, PATCH, NEIGHBOURS = 32, 4, 8
HALO = WINDOW // 2


@stateful("reserve.safe_architecture", cnn="cnn", gnn="gnn", contrastive="contrastive")
class Design(NamedTuple):
    cnn: bool
    gnn: bool
    contrastive: bool

    @property
    def reach(self) -> int:
        return HALO if self.cnn or self.gnn else 0
