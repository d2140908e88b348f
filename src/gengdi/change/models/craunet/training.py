"""Training the network on the shared loop, within the budget."""

import math
from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from gengdi.change.models.craunet.channels import Cube
from gengdi.change.models.craunet.model import Trained
from gengdi.change.models.craunet.network import Craunet
from gengdi.change.models.craunet.task import GrowthLesson
from gengdi.change.models.settings import CraunetSettings
from gengdi.change.suitability.interface import Record
from gengdi.learn.checkpoints import checkpoint_name
from gengdi.learn.nn.budget import budget_seconds
from gengdi.learn.nn.device import predicting
from gengdi.learn.nn.folding import channels_last, folded
from gengdi.learn.nn.loop import Recipe, train_network

BATCH = 4
LEARNING_RATE = 0.01
# Within a budget of minutes. Beyond this, the network learns the places by heart.
STEPS_FOR_ANY, MAX_PASSES = 300, 150
AUC_NOISE = 0.003


def _rasters(record: Record) -> Iterator[NDArray[Any]]:
    for start, end in zip(record.starts, record.outcomes, strict=True):
        yield from (own[:, :] for own in (start.last, end, *(d.values for d in start.drivers)))


def tile_side(settings: CraunetSettings, shape: tuple[int, ...]) -> int:
    return min(settings.tile, max(64, -(-max(shape) // 32) * 32))


def train(record: Record, settings: CraunetSettings, minutes: float | None) -> Trained:
    cube = Cube.fit(record)
    side = tile_side(settings, record.land.shape)
    per_epoch = (settings.tiles_per_epoch or record.transitions.sum() / side**2) / BATCH
    steps = (
        per_epoch * settings.epochs if settings.epochs else STEPS_FOR_ANY + MAX_PASSES * per_epoch
    )
    seconds = record.budget_share * budget_seconds(minutes, settings.epochs)
    recipe = Recipe("muon", LEARNING_RATE, seconds, math.ceil(steps), record.seed, AUC_NOISE)
    design = len(cube.factors), cube.classes, settings.width, settings.aspp, settings.attention
    lesson = GrowthLesson(record, cube, side, BATCH)
    name = checkpoint_name("change", (cube.factors, settings, recipe), _rasters(record))
    rest = lesson, recipe, record.checkpoints, name, "Training ASPP-CRAUnet"
    tested, final, _ = train_network(lambda: channels_last(Craunet(*design)), *rest)
    return Trained(folded(final), cube, side, predicting(tested, lesson.contributions), design)
