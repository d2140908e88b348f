"""From the settings to a model: one of the registry, the user's estimator, or a saved file."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gengdi.change.models import MODELS, NETWORKS
from gengdi.change.models.by_cell import CellModel
from gengdi.change.settings import ChangeSettings
from gengdi.change.suitability.interface import ModelSpec, SuitabilityModel, TrainingData
from gengdi.core import about
from gengdi.land.compatibility import describe_land, require_compatible
from gengdi.land.maps import Land
from gengdi.learn.classifier import estimator_builder, estimator_name
from gengdi.learn.model_file import from_parameters, open_model, save_model, to_parameters
from gengdi.runtime.tiles import Tile

STEP = "change"
AUTO_NAME = "auto (mlp + boosted + class-blind network)"


def choose_model(setting: Any, settings: ChangeSettings) -> ModelSpec:
    """`setting` is a model's name, or a scikit-learn classifier."""
    name = AUTO_NAME if setting == "auto" else setting
    if not isinstance(setting, str):
        name = estimator_name(setting)
    hyperparameters: object = settings.msvm if name == "msvm" else None
    if name in NETWORKS:
        hyperparameters = settings.craunet, settings.minutes
    return ModelSpec(name, partial(_learn, setting, settings), (setting, hyperparameters))


def _learn(setting: Any, settings: ChangeSettings, data: TrainingData) -> SuitabilityModel:
    entry = MODELS[setting] if isinstance(setting, str) else estimator_builder(setting)
    return entry.learn(data, settings) if hasattr(entry, "learn") else CellModel.learn(data, entry)


def model_of(settings: ChangeSettings, land: Land) -> ModelSpec:
    """The saved model if there is one, and else the one to train."""
    if not settings.trained or settings.probabilities:
        return choose_model(settings.model, settings)
    with about(settings.trained.name):
        return _load(settings.trained, land)


def write_model(path: Path, name: str, model: SuitabilityModel, land: Land) -> None:
    parameters, arrays = to_parameters(model)
    description = {"model": name, "land": describe_land(land), "parameters": parameters}
    save_model(path, STEP, description, arrays)


def _load(path: Path, land: Land) -> ModelSpec:
    with open_model(path, STEP) as (description, arrays):
        require_compatible(description["land"], describe_land(land), ["classes"])
        # The model's own module comes first, so that a small model does not import PyTorch.
        name, modules = description["model"], dict(zip(MODELS, MODELS.modules, strict=True))
        in_order = [modules.get(name, modules["auto"]), *MODELS.modules]
        model: SuitabilityModel = from_parameters(description["parameters"], arrays, in_order)
        # A damaged file is found out here, by predicting one cell.
        row, column = divmod(int(land.mapped.argmax()), land.shape[1])
        first = np.zeros(1, np.intp)
        logits = model.logit_reader(land, Tile(row, column, row + 1, column + 1))(first, first)
        if logits.shape != (len(land.legend), 1) or not np.isfinite(logits).all():
            raise ValueError(logits)
        dict(model.contributions.overall)
        return ModelSpec(f"{name}, from {path.name}", partial(_loaded, model), path, is_saved=True)


def _loaded(model: SuitabilityModel, data: TrainingData) -> SuitabilityModel:
    return model
