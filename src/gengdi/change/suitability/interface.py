"""The one interface of the suitability models, whether they see a cell or a whole picture."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from gengdi.change.suitability.contributions import Contributions
from gengdi.change.suitability.features import Positions
from gengdi.land.maps import ClassMap, Land
from gengdi.learn.checkpoints import Checkpoints
from gengdi.learn.classifier import Matrix
from gengdi.runtime.tiles import Tile

Reader = Callable[[Positions, Positions], Matrix]
"""From rows and columns within a tile to one column of numbers per cell."""


class Evidence(Protocol):
    @property
    def contributions(self) -> Contributions: ...

    def reader(self, land: Land, tile: Tile) -> Reader:
        """Each class's log-odds, to add to the usual rates, after this land's last map."""
        ...


@dataclass(frozen=True)
class Record:
    """All that a model may learn from."""

    land: Land
    outcomes: list[ClassMap]
    """The periods' end maps, without the cells that must stay unseen."""
    seed: int
    checkpoints: Checkpoints
    budget_share: float
    """A run trains several times, within one budget."""

    @cached_property
    def starts(self) -> list[Land]:
        """The land as it was known when each period began."""
        return [self.land.until(year) for year in self.land.years[:-1]]

    @cached_property
    def transitions(self) -> NDArray[np.int64]:
        pairs = zip(self.starts, self.outcomes, strict=True)
        return np.array([self.land.cells(start.last, end) for start, end in pairs])


@dataclass(frozen=True)
class Model:
    name: str
    """As shown in the results."""
    learn: Callable[[Record], Evidence]
    identity: object
    """The settings that its training reads."""
    is_saved: bool = False
    """Then it may have seen any of the maps, and cannot be tested on them."""


def log_rates(counts: NDArray[np.int64]) -> NDArray[np.float32]:
    """ln of each transition's share of its source class, with half a cell for those never seen."""
    return np.log((counts + 0.5) / (counts + 0.5).sum(axis=-1, keepdims=True)).astype(np.float32)
