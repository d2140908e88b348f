"""The suitability models. To add one, write a `Classifier` or an `Evidence` and list it here."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from gengdi.change.models.settings import CraunetSettings, MsvmSettings
    from gengdi.change.suitability.interface import Evidence, Model, Record
    from gengdi.learn.choice import Builder, Groups
    from gengdi.learn.classifier import Classifier

# The settings import this list, so each model imports its libraries when it is built.


class Options(Protocol):
    @property
    def minutes(self) -> float | None: ...
    @property
    def craunet(self) -> CraunetSettings: ...
    @property
    def msvm(self) -> MsvmSettings: ...


Learner = Callable[["Record", Options], "Evidence"]


def mlp(seed: int, factors: Groups) -> Classifier:
    from gengdi.learn.models.perceptron import Perceptron

    return Perceptron((64, 32), seed)


def logistic(seed: int, factors: Groups) -> Classifier:
    from gengdi.learn.models.perceptron import Perceptron

    return Perceptron((), seed, steps=600, decay=0.05)


def boosted(seed: int, factors: Groups) -> Classifier:
    from gengdi.learn.models.boosted import Boosted

    return Boosted(seed, rounds=40, learning_rate=0.2, num_leaves=31)


def forest(seed: int, factors: Groups) -> Classifier:
    from gengdi.learn.models.forest import RandomForest

    return RandomForest(seed, 40, min_samples_leaf=20, max_samples=0.5)


def blend(seed: int, factors: Groups) -> Classifier:
    """A perceptron, quick trees and a network that is blind to classes: their errors differ."""
    from gengdi.change.models.paired import Paired
    from gengdi.change.suitability.features import rows_per_class
    from gengdi.learn.classifier import Blend
    from gengdi.learn.models.boosted import Boosted

    settings = {"learning_rate": 0.3, "num_leaves": 31, "feature_fraction": 0.25}
    trees = Boosted(seed, rounds=24, max_cells=100_000, **settings)
    paired = Paired(rows_per_class(factors), seed)
    return Blend([(0.35, mlp(seed, factors)), (0.35, trees), (0.3, paired)])


def of_cells(build: Builder) -> Learner:
    def learn(record: Record, options: Options) -> Evidence:
        from gengdi.change.models.by_cell import ByCell

        return ByCell.learn(record, build)

    return learn


def msvm(record: Record, options: Options) -> Evidence:
    from gengdi.change.models.msvm.classifier import Msvm

    return of_cells(lambda seed, factors: Msvm(options.msvm, factors, seed))(record, options)


def craunet(record: Record, options: Options) -> Evidence:
    from gengdi.change.models.craunet.training import train

    return train(record, options.craunet, options.minutes)


def craunet_and_auto(record: Record, options: Options) -> Evidence:
    from gengdi.change.models.mean import Mean

    return Mean([craunet(record, options), MODELS["auto"](record, options)])


MODELS: dict[str, Learner] = {
    "auto": of_cells(blend),
    "boosted": of_cells(boosted),
    "forest": of_cells(forest),
    "mlp": of_cells(mlp),
    "logistic": of_cells(logistic),
    "msvm": msvm,
    "craunet": craunet,
    "craunet+auto": craunet_and_auto,
}
AUTO = "auto (mlp + boosted + class-blind network)"


def choose_model(setting: Any, options: Options) -> Model:
    """From a name, or a scikit-learn classifier."""
    from gengdi.change.suitability.interface import Model
    from gengdi.learn.choice import of_estimator

    if isinstance(setting, str):
        name, learn = AUTO if setting == "auto" else setting, MODELS[setting]
    else:
        choice = of_estimator(setting)
        name, learn = choice.name, of_cells(choice.build)
    reads = {"msvm": options.msvm} | dict.fromkeys(
        ("craunet", "craunet+auto"), (options.craunet, options.minutes)
    )
    return Model(name, lambda record: learn(record, options), (setting, reads.get(name)))
