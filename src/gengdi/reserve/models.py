"""The inflow models. To add one, write a `Classifier` and list it in CLASSIFIERS."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from gengdi.learn.choice import Builder, Groups
    from gengdi.learn.classifier import Classifier
    from gengdi.reserve.learner import Fit, Model, Task

# The settings import this list, so each model imports its libraries when it is built.


def boosted(seed: int, groups: Groups) -> Classifier:
    from gengdi.learn.models.boosted import Boosted

    return Boosted(seed, rounds=120, learning_rate=0.1, feature_fraction=0.3)


def logistic(seed: int, groups: Groups) -> Classifier:
    from gengdi.learn.models.perceptron import Perceptron

    return Perceptron((), seed, steps=1000, decay=0.05)


def blend(seed: int, groups: Groups) -> Classifier:
    """Trees, steadied by a logistic regression, which extrapolates more tamely."""
    from gengdi.learn.classifier import Blend

    return Blend([(0.5, boosted(seed, groups)), (0.5, logistic(seed, groups))])


def mlp(seed: int, groups: Groups) -> Classifier:
    from gengdi.learn.models.perceptron import Perceptron

    return Perceptron((64, 32), seed)


CLASSIFIERS: dict[str, Builder] = {
    "auto": blend,
    "boosted": boosted,
    "logistic": logistic,
    "mlp": mlp,
}
MODELS = (*CLASSIFIERS, "tabtransformer", "safe")
AUTO = "auto (boosted + logistic)"


class Options(Protocol):
    @property
    def minutes(self) -> float | None: ...
    @property
    def epochs(self) -> float | None: ...
    @property
    def cnn(self) -> bool: ...
    @property
    def gnn(self) -> bool: ...
    @property
    def contrastive(self) -> bool: ...


def choose_model(setting: Any, options: Options) -> Model:
    """From a name, or a scikit-learn classifier."""
    from gengdi.learn.choice import choose
    from gengdi.reserve.learner import Model
    from gengdi.reserve.safe.design import HALO, PATCH, WINDOW, Design
    from gengdi.reserve.tabular import fit_tabular

    if setting not in ("safe", "tabtransformer"):
        choice = choose(setting, CLASSIFIERS, AUTO)
        is_users = not isinstance(setting, str)
        return Model(choice.name, lambda task: fit_tabular(task, choice.build, is_users))
    parts = {part: setting == "safe" and getattr(options, part) for part in Design._fields}
    design, lacking = Design(**parts), [part for part, on in parts.items() if not on]

    def learn(task: Task) -> Fit:
        from gengdi.reserve.safe.training import train

        return train(task, design, options.minutes, options.epochs)

    sees = (HALO + PATCH, WINDOW) if design.reach else (0, 0)
    ablated = setting == "safe" and lacking
    return Model(f"safe without {', '.join(lacking)}" if ablated else setting, learn, *sees)
