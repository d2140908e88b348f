"""A trained inflow model as a file, to predict with on later maps or in a similar region."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gengdi.core import about
from gengdi.land.compatibility import describe_land, describe_layer, require_compatible
from gengdi.learn.model_file import from_parameters, open_model, save_model, to_parameters
from gengdi.reserve.data.dataset import InflowDataset
from gengdi.reserve.data.indicators import UnitTile
from gengdi.reserve.inflow import InflowModel
from gengdi.reserve.models import MODELS
from gengdi.runtime.tiles import Tile

STEP = "reserve"


class TrainedModel(NamedTuple):
    name: str
    model: InflowModel
    halo: int
    years: int
    """The length of the period that its probabilities are for."""


def _describe(dataset: InflowDataset) -> dict[str, Any]:
    description: dict[str, Any] = describe_land(dataset.land) | {"units": dataset.units.kind}
    for indicator in dataset.declared:
        known = indicator.values[np.isfinite(indicator.values)]
        kind = "categories" if indicator.categorical else "numbers"
        bounds = (float(known.min()), float(known.max())) if known.size else (0, 0)
        layer = describe_layer(indicator.name, kind, indicator.labels, *bounds)
        description["layers"].append(layer)
    return description


def save_trained(path: Path, trained: TrainedModel, dataset: InflowDataset) -> None:
    parameters, arrays = to_parameters(trained.model)
    header = {"model": trained.name, "reach": trained.halo, "years": trained.years}
    save_model(path, STEP, header | {"land": _describe(dataset), "parameters": parameters}, arrays)


def load_trained(path: Path, dataset: InflowDataset) -> TrainedModel:
    with about(path.name), open_model(path, STEP) as (header, arrays):
        require_compatible(header["land"], _describe(dataset), ["classes", "cropland", "units"])
        model: InflowModel = from_parameters(header["parameters"], arrays, MODELS.modules)
        model.grid_width = dataset.units.shape[1]
        # One unit is predicted here, so that a damaged file is found before the run starts.
        unit = int(dataset.units.mapped.argmax())
        row, column = divmod(unit, model.grid_width)
        unit_tile = UnitTile(dataset, Tile(row, column, row + 1, column + 1))
        indicators = unit_tile.indicators(dataset.land.years[-1])
        output = model.predict(indicators, np.array([unit]), np.ones(1, bool))
        if not np.isfinite(output.logits).all():
            raise ValueError(output)
        name = f"{header['model']}, from {path.name}"
        return TrainedModel(name, model, int(header["reach"]), int(header["years"]))
