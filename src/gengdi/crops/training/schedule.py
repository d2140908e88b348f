"""The network and its training, with the defaults that the settings leave open."""

import math
from dataclasses import dataclass
from pathlib import Path

from gengdi.crops.network.design import Design
from gengdi.crops.settings import SWITCHES, CropSettings
from gengdi.learn.nn.budget import budget_seconds

BATCH_PIXELS = 2**15
# Within a budget of minutes. Beyond this, few labels are only learned by heart.
STEPS_FOR_ANY, MAX_PASSES = 300, 200
RATES = {"muon": 0.018, "sgd": 0.01}
PRETRAINED_RATE = 0.1  # of the usual one, so that the weights are tuned and not replaced


@dataclass(frozen=True)
class Schedule:
    design: Design
    weights: Path | None
    optimizer: str
    learning_rate: float
    batch: int
    seconds: float
    steps: float


def design_of(settings: CropSettings) -> Design:
    stride = settings.stride or (2 if settings.backbone == "compact" else 4)
    tile = settings.tile or (32 if settings.backbone == "compact" and stride < 4 else 32 * stride)
    return Design(settings.backbone, stride, tile, *(getattr(settings, key) for key in SWITCHES))


def schedule_of(settings: CropSettings, weights: Path | None, labelled: int, area: int) -> Schedule:
    """For so many labelled pixels, in squares that have this `area` in pixels."""
    design = design_of(settings)
    batch = settings.batch or max(BATCH_PIXELS // design.tile**2, 4)
    per_epoch = (settings.tiles_per_epoch or area / design.tile**2) / batch
    seconds = budget_seconds(settings.minutes, settings.epochs)
    rate = settings.learning_rate or RATES[settings.optimizer] * (PRETRAINED_RATE if weights else 1)
    enough = STEPS_FOR_ANY + MAX_PASSES * labelled / batch / design.tile**2
    steps = math.ceil(per_epoch * settings.epochs if settings.epochs else enough)
    return Schedule(design, weights, settings.optimizer, rate, batch, seconds, steps)
