"""The one interface of the inflow models, whether they see a unit or its window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gengdi.core.arrays import Mask
from gengdi.learn.checkpoints import Checkpoints
from gengdi.learn.classifier import Matrix
from gengdi.runtime.state import stateful

LogOdds = NDArray[np.float32]


@stateful("reserve.factor", name="name", is_layer="is_given", categorical="categorical")
class Factor(NamedTuple):
    """A group of features, as reported: the user's layer, or a part of the land maps."""

    name: str
    is_given: bool = False
    categorical: bool = False


class Field(NamedTuple):
    """Units with their features. Some may be there only as neighbours."""

    features: Matrix
    places: NDArray[np.intp]
    """Three rows: each unit's period, row and column."""


class Scorer(Protocol):
    def decision_function(self, field: Field, wanted: Mask, prior: LogOdds) -> LogOdds:
        """Log-odds to add to the `prior` of the wanted units."""
        ...


class Budget(NamedTuple):
    checkpoints: Checkpoints
    share: float
    """A run trains several times, within one budget."""


@dataclass(frozen=True)
class Task:
    field: Field
    factors: Sequence[Factor]
    gained: Mask
    """False outside `taught`."""
    prior: LogOdds
    taught: Mask
    watched: Mask
    """The taught units that the trial fit leaves out."""
    seed: int
    budget: Budget


class Fit(NamedTuple):
    """None where there was nothing to tell apart."""

    trial: Scorer | None
    final: Scorer | None


@dataclass(frozen=True)
class Model:
    name: str
    learn: Callable[[Task], Fit]
    reach: int = 0
    """How many units around it sees by itself, beyond its features."""
    window: int = 0
