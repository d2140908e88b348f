"""Choosing the inflow models, and training and testing them on one sample of a dataset."""

import time
from typing import Any

import numpy as np

from gengdi.core import Message, Notes, Quoted, progress
from gengdi.core.arrays import Mask
from gengdi.learn.checkpoints import Checkpoints
from gengdi.learn.classifier import estimator_builder, estimator_name
from gengdi.learn.splits import block_folds
from gengdi.reserve import validation
from gengdi.reserve.data.dataset import InflowDataset
from gengdi.reserve.data.indicators import RING
from gengdi.reserve.data.sample import draw_sample
from gengdi.reserve.inflow import InflowModel
from gengdi.reserve.models import MODELS
from gengdi.reserve.models.base import Budget, Learner
from gengdi.reserve.models.tabular import classifier_learner
from gengdi.reserve.saved import TrainedModel
from gengdi.reserve.settings import ReserveSettings
from gengdi.reserve.validation import SpatialFolds, Validation
from gengdi.runtime.threads import one_blas_thread

MIN_BLOCKS = 40


def choose_learners(settings: ReserveSettings) -> list[Learner]:
    """The learner that makes the map, then those to compare with it. None is listed twice."""

    def choose(model: Any) -> Learner:
        if isinstance(model, str):
            return MODELS[model](settings)
        # A user's estimator has its own threads, and may not be safe to fit twice at once.
        name = estimator_name(model)
        return classifier_learner(name, estimator_builder(model), in_parallel=False)

    learners = map(choose, (settings.model, *settings.compare))
    return list({learner.name: learner for learner in learners}.values())


def choose_folds(
    dataset: InflowDataset, settings: ReserveSettings, seed: int, notes: Notes
) -> SpatialFolds:
    """The folds of the block test. By default the buffer is as wide as the models' windows."""
    learners, mapped = choose_learners(settings), dataset.units.mapped
    # Few blocks would make the test noisy, and little can leak through the features' own ring.
    max_buffer = int((mapped.sum() / MIN_BLOCKS) ** 0.5 / validation.BUFFERS_PER_BLOCK)
    window = max(min(2 * RING + 1, max_buffer), *(learner.window for learner in learners))
    wanted = window if settings.buffer is None else settings.buffer
    folds = SpatialFolds.of(mapped, wanted, seed)
    if folds.buffer < wanted and (settings.buffer or any(learner.halo for learner in learners)):
        notes.add("reserve.narrow_buffer", wanted=wanted, buffer=folds.buffer)
    return folds


class Trainer:
    """It holds the sample, which is large, so it should not outlive the training and the tests."""

    def __init__(
        self, dataset: InflowDataset, settings: ReserveSettings, seed: int, checkpoints: Checkpoints
    ) -> None:
        self._dataset, self._repeats, self._seed = dataset, settings.repeats, seed
        self.learners = choose_learners(settings)
        self.sample = draw_sample(dataset, seed, any(learner.halo for learner in self.learners))
        self._calibration = block_folds(dataset.units.mapped, 4, seed + 1) == 0
        self._earlier = validation.known_before(self.sample, dataset.persistent)
        self._test_fits = validation.FOLDS + int(self._earlier.any()) + 2 * settings.repeats
        self._budget = Budget(checkpoints, 1 / (self._test_fits + 1))

    def train(self, learner: Learner, rows: Mask) -> InflowModel:
        data = self._dataset, self.sample, rows, self._calibration
        with one_blas_thread():
            return InflowModel(*data, learner, self._seed, self._budget)

    def train_final(self) -> TrainedModel:
        """The first learner, trained on all rows."""
        learner, (start, end) = self.learners[0], self._dataset.last_period
        with progress.task(Message("reserve.training", model=Quoted(learner.name))):
            model = self.train(learner, np.ones(len(self.sample.unit), bool))
        return TrainedModel(learner.name, model, learner.halo, end - start)

    def test(self, learner: Learner, folds: SpatialFolds) -> Validation:
        began, sample, earlier = time.perf_counter(), self.sample, self._earlier
        label, shape = (
            Message("reserve.testing", model=Quoted(learner.name)),
            self._dataset.units.shape,
        )
        with progress.task(label, self._test_fits) as advance:

            def train(rows: Mask) -> InflowModel:
                model = self.train(learner, rows)
                advance()
                return model

            blocks = validation.on_blocks(sample, folds, train)
            next_period = held_out = None
            if earlier.any():
                next_period, held_out = validation.on_next_period(sample, earlier, train, shape)
            splits = validation.on_random_splits(sample, self._repeats, train, self._seed)
        return Validation(blocks, next_period, splits, time.perf_counter() - began, held_out)
