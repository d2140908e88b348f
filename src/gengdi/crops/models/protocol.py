"""What a crop model must provide."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gengdi.core.arrays import Bands
from gengdi.learn.nn.curve import LearningCurve


class Tiling(NamedTuple):
    """How an image is cut into tiles for a model, in pixels."""

    halo: int
    """The context that the model needs around a tile."""
    step: int = 1
    """Tiles start and end at multiples of this."""
    side: int = 512
    bytes_per_pixel: int = 500


class CropModel(Protocol):
    """A trained model. Its class also has these, which `PixelModel` and `@stateful` can supply:

    - `fit(data, options, checkpoints)`, a class method that returns `FittedModels`;
    - `to_state()`, a dictionary of arrays and JSON values, whose keys are part of the file format;
    - `from_state(state)`, a class method.
    """

    @property
    def tiling(self) -> Tiling: ...

    def predict_proba(self, channels: Bands) -> NDArray[np.float32]:
        """From the axes channel, row and column to the axes class, row and column."""


class FittedModels(NamedTuple):
    final: CropModel
    """It is trained on all labels."""
    tested: CropModel
    """It has seen no label of the test blocks."""
    curve: LearningCurve | None = None
