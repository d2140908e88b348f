"""Ordinary kriging of the target itself, as a model."""

from gengdi.core.arrays import Floats
from gengdi.soil.kriging import Estimate
from gengdi.soil.training import Places, Training


class Ordinary:
    def __init__(self, training: Training, exact: bool = True) -> None:
        self._kriging = training.kriging(training.values, training.variogram, exact)

    def predict(self, places: Places) -> Estimate:
        return self._kriging.predict(places.x, places.y)

    def left_out(self) -> Estimate:
        return self._kriging.left_out()

    def parts(self, places: Places) -> dict[str, Floats]:
        return {}
