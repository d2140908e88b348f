"""The training loop of the PyTorch networks: on a budget, and able to resume.

For the first part of the budget, some labels are only watched, and choose the best checkpoint of
the weights' running mean. That checkpoint is the one to test. Training then goes on from it with
all labels, so that none is lost to the final model.
"""

import copy
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from gengdi.core import progress
from gengdi.core.errors import InputError
from gengdi.core.messages import Message, Text
from gengdi.learn.checkpoints import Checkpoints
from gengdi.learn.nn.curve import Curve, Point
from gengdi.learn.nn.device import choose_device, device_of, torch_threads, training_dtype
from gengdi.learn.nn.muon import Muon

POINTS, WATCHED_POINTS = 20, 13
WARM_UP_STEPS = 30
SAVE_EVERY_SECONDS = 20
MUON_DECAY, ADAM_DECAY = 0.1, 0.01


class TrainingTask(Protocol):
    def loss(
        self, network: nn.Module, rng: np.random.Generator, everything: bool
    ) -> tuple[Tensor, float]:
        """Of a random batch, with its score. With `everything`, held-out labels take part too."""
        ...

    def watch(self, network: nn.Module) -> float:
        """The score on the watched labels, from 0 to 1; NaN if there are none."""
        ...


@dataclass(frozen=True)
class Recipe:
    """Training ends with whichever of the two budgets is spent first."""

    optimizer: str
    learning_rate: float
    seconds: float
    steps: float
    seed: int
    noise: float = 0.02
    """Of the watched score: a later checkpoint wins unless it is more than this worse."""

    def optimizers(self, network: nn.Module) -> list[torch.optim.Optimizer]:
        every, rate = list(network.parameters()), self.learning_rate
        if self.optimizer == "sgd":
            return [torch.optim.SGD(every, rate, momentum=0.9, weight_decay=1e-4)]
        # The first and the last layer deal in bands and classes, which have no common scale.
        inner = {id(own): own for own in [own for own in every if own.ndim > 1][1:-1]}
        rest = [own for own in every if id(own) not in inner]
        adam = torch.optim.AdamW(rest, rate, weight_decay=ADAM_DECAY, fused=True)
        return [Muon(inner.values(), rate, MUON_DECAY), adam]

    def rate(self, step: int, spent: float) -> float:
        if self.optimizer == "sgd":
            return self.learning_rate * (1 - spent) ** 0.9
        return self.learning_rate * (1 - spent) * min((step + 1) / WARM_UP_STEPS, 1)


@dataclass
class _History:
    step: int = 0
    seconds: float = 0
    points: list[list[float]] = field(default_factory=list)
    kept_step: int = 0


class Training:
    def __init__(self, network: nn.Module, lesson: TrainingTask, recipe: Recipe) -> None:
        self._network, self._lesson, self._recipe = network.train(), lesson, recipe
        self.mean, self.kept = (copy.deepcopy(network).eval() for _ in range(2))
        self._pairs = list(zip(_numbers(self.mean), _numbers(network), strict=True))
        self._device = device_of(network)
        self._type = training_dtype(self._device)
        self._scaler = torch.GradScaler(self._device.type, enabled=self._type == torch.float16)
        self._optimizers, self._history = recipe.optimizers(network), _History()

    @property
    def _parts(self) -> list[Any]:
        return [self._network, self.mean, self.kept, *self._optimizers]

    @property
    def _spent(self) -> float:
        history, recipe = self._history, self._recipe
        return min(max(history.seconds / recipe.seconds, history.step / recipe.steps), 1)

    def _step(self) -> float:
        history = self._history
        rng = np.random.default_rng([self._recipe.seed, history.step])
        with torch.autocast(self._device.type, self._type, self._type != torch.float32):
            loss, score = self._lesson.loss(
                self._network, rng, len(history.points) >= WATCHED_POINTS
            )
        if not loss.isfinite():
            raise InputError("learn.nn.diverged")
        self._network.zero_grad()
        self._scaler.scale(loss).backward()
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = float(self._recipe.rate(history.step, self._spent))
            self._scaler.step(optimizer)
        self._scaler.update()
        with torch.no_grad():  # a mean over about the last tenth of the steps
            for mean, own in self._pairs:
                mean.lerp_(own, 10 / (history.step + 10))
        history.step += 1
        return score

    def _mark(self, learned: float) -> None:
        history, watched = self._history, np.nan
        if len(history.points) < WATCHED_POINTS:
            watched = self._lesson.watch(self.mean)
            if not any(watched < point[-1] - self._recipe.noise for point in history.points):
                self.kept.load_state_dict(self.mean.state_dict())
                history.kept_step = history.step
        history.points.append([history.step, history.seconds, learned, watched])
        if len(history.points) == WATCHED_POINTS and history.kept_step < history.step:
            for own in (self._network, self.mean):
                own.load_state_dict(self.kept.state_dict())

    def run(self, checkpoints: Checkpoints, name: str, label: Text) -> Curve:
        """Afterwards `kept` is the network to test, and `mean` the final one."""
        if state := checkpoints.load(name):
            self._history = _History(**state["history"])
            for part, own in zip(self._parts, state["parts"], strict=True):
                part.load_state_dict(own)
        history, scores = self._history, []
        resumed, saved = history.step, history.seconds
        start = time.perf_counter() - history.seconds
        with progress.task(label, POINTS - len(history.points)) as advance, torch_threads():
            while len(history.points) < POINTS:
                scores.append(self._step())
                history.seconds = time.perf_counter() - start
                if self._spent >= (len(history.points) + 1) / POINTS:
                    self._mark(float(np.mean(scores)))
                    scores = []
                    advance()
                if history.seconds - saved >= SAVE_EVERY_SECONDS or len(history.points) == POINTS:
                    parts = [part.state_dict() for part in self._parts]
                    checkpoints.save(name, {"history": vars(history), "parts": parts})
                    saved = time.perf_counter() - start
        points = [Point(int(step), *rest) for step, *rest in history.points]
        return Curve(points, history.kept_step, resumed, self._device.type)


class TrainedNetworks(NamedTuple):
    """Both networks are on the CPU."""

    tested: nn.Module
    final: nn.Module
    curve: Curve


def train_network(
    build: Callable[[], nn.Module],
    lesson: TrainingTask,
    recipe: Recipe,
    checkpoints: Checkpoints,
    name: str,
    label: Text,
) -> TrainedNetworks:
    """If the GPU's memory runs out, training goes on from the last checkpoint on the CPU."""

    def on(device: torch.device, label: Text) -> TrainedNetworks:
        with torch.random.fork_rng([]):
            torch.manual_seed(recipe.seed)
            network = build()
        training = Training(network.to(device), lesson, recipe)
        curve = training.run(checkpoints, name, label)
        return TrainedNetworks(training.kept.cpu(), training.mean.cpu(), curve)

    if (device := choose_device()).type != "cpu":
        with suppress(torch.OutOfMemoryError):
            return on(device, label)
        torch.cuda.empty_cache()
        label = Message("learn.nn.on_the_cpu", label=label)
    return on(torch.device("cpu"), label)


def _numbers(network: nn.Module) -> list[Tensor]:
    return [*network.parameters(), *(own for own in network.buffers() if own.is_floating_point())]
