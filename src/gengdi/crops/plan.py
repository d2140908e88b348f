"""What the crops step is to do, once its inputs are read and checked."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from gengdi.core.messages import Message
from gengdi.core.notes import Note
from gengdi.crops.areas.coverage import StudyArea
from gengdi.crops.areas.reference import Reference
from gengdi.crops.imagery.channels import Channels
from gengdi.crops.mapping.trained_model import Mapper
from gengdi.crops.training.data import Examples
from gengdi.crops.training.gather import ClassReader
from gengdi.crops.training.schedule import Schedule
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.io.image import Image
from gengdi.geo.legend import NO_CLASS, Legend
from gengdi.geo.masks import MaskReader
from gengdi.geo.zoning import Zoning
from gengdi.learn.nn.estimate import TrainingSize
from gengdi.runtime.cache import contents
from gengdi.runtime.tiles import Tile
from gengdi.step import Resources


@dataclass(frozen=True)
class Learning:
    name: str
    module: str
    """In `models`."""
    examples: Examples
    options: Any
    """A network's `Schedule`, or a user's estimator."""
    legend: Legend
    shape: tuple[int, int]
    pixel_m: float | None

    @property
    def channels(self) -> Channels:
        return self.examples.channels

    @property
    def commonest(self) -> int:
        return int(np.bincount(self.examples.untested.ravel())[:NO_CLASS].argmax())


@dataclass(frozen=True)
class CropPlan:
    model: Learning | Mapper
    image: Image
    """To map, with the model's bands in their order."""
    area: StudyArea
    test: tuple[ClassReader, list[Tile]] | None
    """A separate area's labels, and the tiles that hold any."""
    least_patch_pixels: int
    outlined: list[int]
    reference: Reference | None
    official_ha: dict[int, float]
    is_preset: bool = False
    gap_estimate: Note | None = None
    """The check's note on what cannot be mapped, which the run replaces by the count."""

    @property
    def zoning(self) -> Zoning:
        return self.area.zoning

    @property
    def inside(self) -> MaskReader | None:
        return self.area.boundary

    @cached_property
    def contents(self) -> list[list[str]]:
        """A fingerprint of every pixel of the image and the boundary."""
        readers = self.image.read, self.inside
        return [contents(read, self.image.shape) for read in readers if read]

    @property
    def resources(self) -> Resources:
        temporary, learning = 3 * prod(self.image.shape), self.model
        if not (isinstance(learning, Learning) and isinstance(learning.options, Schedule)):
            return Resources(temporary_bytes=temporary)
        schedule, channels = learning.options, len(learning.channels.names)
        design, classes = schedule.design, learning.examples.classes
        side = min(design.tile, 64 * design.stride)

        def build() -> Any:
            from gengdi.crops.network.upernet import UPerNet

            return UPerNet(channels, classes, replace(design, tile=side))

        training = TrainingSize(
            section="crops",
            is_preset=self.is_preset,
            build=build,
            channels=channels,
            trial_side=side,
            batch_pixels=schedule.batch * design.tile**2,
            steps=schedule.steps,
            budget_s=schedule.seconds,
            memory_remedy=Message("crops.smaller_batch"),
        )
        return Resources(temporary_bytes=temporary, trainings=[training])


def pixel_size_m(image: Image) -> float | None:
    metrics = CellMetrics(image.grid)
    return float(np.sqrt(np.prod(metrics.cell_size_m))) if metrics.has_scale else None
