"""Ordinary kriging of the target itself, as a model."""

from gengdi.core.arrays import Floats
from gengdi.soil.kriging.ordinary import Estimate
from gengdi.soil.models.training import Locations, TrainingSet


class Ordinary:
    def __init__(self, training: TrainingSet, exact: bool = True) -> None:
        self._kriging = training.kriging(training.values, training.variogram, exact)

    def predict(self, locations: Locations) -> Estimate:
        return self._kriging.predict(locations.x, locations.y)

    def left_out(self) -> Estimate:
        return self._kriging.left_out()

    def parts(self, locations: Locations) -> dict[str, Floats]:
        return {}
