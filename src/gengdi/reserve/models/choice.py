"""From the `model` and `compare` settings to the learners that they name."""

from typing import Any

from gengdi.learn.choice import of_estimator
from gengdi.reserve.models import MODELS
from gengdi.reserve.models.base import Learner
from gengdi.reserve.models.tabular import classifier_learner
from gengdi.reserve.settings import ReserveSettings


def choose_learners(settings: ReserveSettings) -> list[Learner]:
    """The learner that makes the map, then those to compare with it. None is listed twice."""

    def choose(model: Any) -> Learner:
        if isinstance(model, str):
            return MODELS[model](settings)
        choice = of_estimator(model)
        # A user's estimator has its own threads, and may not be safe to fit twice at once.
        return classifier_learner(choice.name, choice.build, in_parallel=False)

    learners = map(choose, (settings.model, *settings.compare))
    return list({learner.name: learner for learner in learners}.values())
