"""The improved UPerNet as a crop model: its lesson, its training and its prediction."""

import math
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from gengdi.crops.imagery.channels import Bands
from gengdi.crops.network.design import Design
from gengdi.crops.network.pretrained import read_weights, start_from
from gengdi.crops.network.upernet import UPerNet
from gengdi.crops.training.augmentation import Batches
from gengdi.crops.training.data import Examples, Fitted, Reach
from gengdi.crops.training.holdout import Role
from gengdi.crops.training.mosaic import UNLABELLED
from gengdi.crops.training.schedule import Schedule
from gengdi.learn.checkpoints import Checkpoints, checkpoint_name
from gengdi.learn.model_file import Arrays
from gengdi.learn.nn.device import apply, predicting, weights_of, with_weights
from gengdi.learn.nn.folding import channels_last, folded
from gengdi.learn.nn.loop import Recipe, train_network

SMOOTHING = 0.05
WATCHED_PIXELS, WATCHED_SHARE = 2**19, 0.01  # at each point of the curve; of all that is trained on
DEFAULT_STEPS_PER_SECOND = 10
BYTES_PER_FEATURE = {"compact": 3000, "resnet18": 10_000, "resnet50": 20_000, "resnet101": 20_000}


class Network:
    def __init__(self, network: nn.Module, channels: int, classes: int, design: Design) -> None:
        self.network, self._sizes, self._design = network, (channels, classes), design
        self._folded = folded(network)

    @property
    def reach(self) -> Reach:
        design = self._design
        per_pixel = BYTES_PER_FEATURE[design.backbone] // design.stride**2
        return Reach(design.halo, design.step, max(512, 192 * design.stride), per_pixel)

    def chances(self, channels: Bands) -> NDArray[np.float32]:
        def work(network: nn.Module) -> NDArray[np.float32]:
            scores = apply(network, channels[None])[0]
            return scores.permute(1, 2, 0).softmax(2).permute(2, 0, 1).cpu().numpy()

        return predicting(self._folded, work)

    def saved(self) -> tuple[dict[str, Any], Arrays]:
        weights = weights_of(self.network)
        channels, classes = self._sizes
        return {"channels": channels, "classes": classes, "design": asdict(self._design)}, weights

    def __getstate__(self) -> dict[str, Any]:
        return {"saved": self.saved()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(load(*state["saved"])))


class _TrainingTask:
    def __init__(self, examples: Examples, schedule: Schedule) -> None:
        self._examples, self._schedule = examples, schedule
        self._learned = self._batches(examples.parts[Role.LEARN])

    def _batches(self, classes: NDArray[np.uint8]) -> Batches:
        examples = self._examples
        return Batches(examples.mosaic, classes, examples.channels, self._schedule.design.tile)

    @cached_property
    def _everything(self) -> Batches:
        return self._batches(self._examples.mosaic.classes)

    @cached_property
    def _watched(self) -> list[tuple[Bands, NDArray[np.uint8]]]:
        batches, rng = self._batches(self._examples.parts[Role.WATCH]), np.random.default_rng(0)
        batch, tile = self._schedule.batch, self._schedule.design.tile
        steps = min(self._schedule.steps, DEFAULT_STEPS_PER_SECOND * self._schedule.seconds)
        pixels = min(WATCHED_PIXELS, WATCHED_SHARE * steps * batch * tile**2)
        return [batches.plain(batch, rng) for _ in range(math.ceil(pixels / batch / tile**2))]

    def loss(
        self, network: nn.Module, rng: np.random.Generator, everything: bool
    ) -> tuple[Tensor, float]:
        batches = self._everything if everything else self._learned
        tiles, classes = batches.varied(self._schedule.batch, rng)
        scores = apply(network, tiles).permute(0, 2, 3, 1).flatten(0, 2)
        labelled = torch.from_numpy(np.flatnonzero(classes != UNLABELLED)).to(scores.device)
        true = torch.from_numpy(classes[classes != UNLABELLED]).to(scores.device).long()
        scores = scores.index_select(0, labelled).float()
        # With the classes on the last axis, so short a softmax would be several times slower.
        loss = functional.cross_entropy(
            scores.T[None].contiguous(), true[None], label_smoothing=SMOOTHING
        )
        return loss, (scores[::7].argmax(1) == true[::7]).float().mean().item()

    @torch.inference_mode()
    def watch(self, network: nn.Module) -> float:
        if not self._examples.has(Role.WATCH):
            return math.nan
        right = []
        for tiles, classes in self._watched:
            found = apply(network, tiles).cpu().numpy().argmax(1)
            right.append((found == classes)[classes != UNLABELLED])
        return float(np.concatenate(right).mean())


def fit(examples: Examples, schedule: Schedule, checkpoints: Checkpoints) -> Fitted:
    design, names = schedule.design, examples.channels.names

    def build() -> nn.Module:
        network = UPerNet(len(names), examples.classes, design)
        if schedule.weights:
            start_from(network.backbone, read_weights(schedule.weights, design.backbone), names)
        return channels_last(network)

    recipe = Recipe(
        schedule.optimizer, schedule.learning_rate, schedule.seconds, schedule.steps, examples.seed
    )
    arrays: list[NDArray[Any]] = [examples.mosaic.values, examples.mosaic.corners]
    arrays += examples.parts.values()
    name = checkpoint_name("crops", (schedule, examples.channels, examples.seed), arrays)
    taught = train_network(
        build, _TrainingTask(examples, schedule), recipe, checkpoints, name, "Training UPerNet"
    )
    final, tested = (
        Network(own, len(names), examples.classes, design) for own in (taught.final, taught.tested)
    )
    return Fitted(final, tested, taught.curve)


def load(description: dict[str, Any], arrays: Arrays) -> Network:
    sizes = description["channels"], description["classes"], Design(**description["design"])
    return Network(with_weights(UPerNet(*sizes), arrays), *sizes)
