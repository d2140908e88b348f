"""What a crop model is given, and what it gives back."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gengdi.crops.imagery.channels import Bands, Channels
from gengdi.crops.training.holdout import Role
from gengdi.crops.training.mosaic import Mosaic
from gengdi.learn.model_file import Arrays
from gengdi.learn.nn.curve import Curve


@dataclass(frozen=True)
class Examples:
    mosaic: Mosaic
    parts: dict[Role, NDArray[np.uint8]]
    """The mosaic's classes in each role."""
    channels: Channels
    """Scaled on the labels that are learned from."""
    classes: int
    seed: int

    @property
    def untested(self) -> NDArray[np.uint8]:
        return np.minimum(self.parts[Role.LEARN], self.parts[Role.WATCH])

    def has(self, role: Role) -> bool:
        return bool((self.parts[role] < self.classes).any())


class Reach(NamedTuple):
    """How a model wants an image cut into tiles, in pixels."""

    halo: int
    """What it needs to see around a tile."""
    step: int = 1
    """Tiles start and end at multiples of this."""
    side: int = 512
    bytes_per_pixel: int = 500


class Model(Protocol):
    @property
    def reach(self) -> Reach: ...

    def chances(self, channels: Bands) -> NDArray[np.float32]:
        """Class, row, column."""
        ...

    def saved(self) -> tuple[dict[str, Any], Arrays]:
        """What its module's `load` takes."""
        ...


class Fitted(NamedTuple):
    final: Model
    """Has learned from all labels."""
    tested: Model
    """Has seen no label of the test blocks."""
    curve: Curve | None = None
