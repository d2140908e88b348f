"""Training the network on the shared loop, within the budget."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gengdi.learn.checkpoints import checkpoint_name
from gengdi.learn.nn.budget import budget_seconds
from gengdi.learn.nn.device import device_of
from gengdi.learn.nn.loop import Recipe, train_network
from gengdi.learn.scores import average_precision
from gengdi.reserve.learner import Fit, Task
from gengdi.reserve.safe.design import Design
from gengdi.reserve.safe.layout import Columns, Layout, inner
from gengdi.reserve.safe.network import Safe, contrastive_loss
from gengdi.reserve.safe.prediction import Trained, predict

CROPS, CROP_SIDE, BATCH_UNITS = 8, 24, 2048
LEARNING_RATE = 0.005
CONTRASTIVE_WEIGHT = 0.1
# Within a budget of minutes. Beyond this, it fits its own period better and the next worse.
MIN_STEPS, MAX_PASSES = 120, 3.5
WATCHED_UNITS = 30_000
AP_NOISE = 0.01


class _TrainingTask:
    def __init__(self, task: Task, layout: Layout, design: Design) -> None:
        self._task, self._layout, self._design = task, layout, design
        masks = task.taught & ~task.watched, task.taught
        # A small region may have all its units in watched blocks.
        self._masks = [np.append(own if own.any() else task.taught, False) for own in masks]
        self._anchors = [np.flatnonzero(own) for own in self._masks]
        self.count, self.side = (CROPS, CROP_SIDE) if design.reach else (BATCH_UNITS, 1)
        periods, rows, columns = layout.places // [[1], [16], [16]]
        turn = (periods + 3 * rows + columns) % (task.watched.sum() // WATCHED_UNITS + 1)
        self._watched = task.watched & (turn == 0)

    def loss(
        self, network: nn.Module, rng: np.random.Generator, everything: bool
    ) -> tuple[Tensor, float]:
        task, reach = self._task, self._design.reach
        corners = self._layout.places[:, rng.choice(self._anchors[everything], self.count)]
        corners[1:] -= rng.integers(self.side, size=(2, self.count))
        units = self._layout.units(corners, self.side, reach)
        units = np.rot90(units[:, :: rng.choice([-1, 1])], int(rng.integers(4)), (1, 2))
        wanted = self._masks[everything][inner(units, reach)]
        crops = self._layout.crops(units, device_of(network))
        rows = inner(units, reach)[wanted]
        gained, prior, mask = (
            torch.from_numpy(np.ascontiguousarray(own)).to(crops.device)
            for own in (task.gained[rows], task.prior[rows], wanted)
        )
        # 16 bits would blur the graph's distances, and PyTorch's dilated convolutions fail in them.
        with torch.autocast(crops.device.type, enabled=False):
            evidence, features = network(crops, mask)
            loss = functional.binary_cross_entropy_with_logits(evidence + prior, gained.float())
            if self._design.contrastive and task.gained[rows].any():
                anchor = int(rng.choice(np.flatnonzero(task.gained[rows])))
                loss = loss + CONTRASTIVE_WEIGHT * contrastive_loss(features, gained, anchor)
        return loss, math.nan

    def watch(self, network: nn.Module) -> float:
        task, watched = self._task, self._watched
        if not task.gained[watched].any():
            return math.nan
        log_odds = predict(network, self._layout, watched) + task.prior[watched]
        return average_precision(task.gained[watched], log_odds)


def train(task: Task, design: Design, minutes: float | None, epochs: float | None) -> Fit:
    if not task.gained.any() or task.gained[task.taught].all():
        return Fit(None, None)
    some = np.flatnonzero(task.taught)
    columns = Columns.fit(task.field.features[:, some[:: len(some) // 100_000 + 1]], task.factors)
    lesson = _TrainingTask(task, Layout(task.field, columns), design)
    per_epoch = len(some) / lesson.count / lesson.side**2
    steps = per_epoch * epochs if epochs else max(MIN_STEPS, MAX_PASSES * per_epoch)
    seconds = task.budget.share * budget_seconds(minutes, epochs)
    recipe = Recipe("muon", LEARNING_RATE, seconds, math.ceil(steps), task.seed, AP_NOISE)
    arrays = *task.field, task.gained, task.taught, task.watched
    name = checkpoint_name("reserve", (task.factors, design, recipe), arrays)
    rest = lesson, recipe, task.budget.checkpoints, name, "Training SAFE"
    tested, final, _ = train_network(lambda: Safe(*columns.sizes, design), *rest)
    return Fit(Trained(tested, columns), Trained(final, columns))
