"""An inflow model as a file, to map with on later maps or in a like region."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gengdi.land.compatibility import describe_land, describe_layer, require_compatible
from gengdi.learn.model_file import from_parameters, loading, save_model, to_parameters
from gengdi.reserve.data.dataset import Subject
from gengdi.reserve.data.indicators import UnitTile
from gengdi.reserve.inflow import InflowModel
from gengdi.reserve.models import MODELS
from gengdi.runtime.tiles import Tile

STEP = "reserve"


class Learned(NamedTuple):
    name: str
    model: InflowModel
    reach: int
    years: int
    """The length of the period that its chances are for."""


def _describe(subject: Subject) -> dict[str, Any]:
    found = describe_land(subject.land)
    found["units"] = subject.units.kind
    for own in subject.declared:
        known, kind = (
            own.values[np.isfinite(own.values)],
            "categories" if own.categorical else "numbers",
        )
        extremes = (float(known.min()), float(known.max())) if known.size else (0, 0)
        found["layers"].append(describe_layer(own.name, kind, own.labels, *extremes))
    return found


def save_learned(path: Path, learned: Learned, subject: Subject) -> None:
    parameters, arrays = to_parameters(learned.model)
    about = {"model": learned.name, "reach": learned.reach, "years": learned.years}
    save_model(path, STEP, about | {"land": _describe(subject), "parameters": parameters}, arrays)


def load_learned(path: Path, subject: Subject) -> Learned:
    with loading(path, STEP) as (found, arrays):
        require_compatible(found["land"], _describe(subject), ["classes", "cropland", "units"])
        model: InflowModel = from_parameters(found["parameters"], arrays, MODELS.modules)
        model.width = subject.units.shape[1]
        number = int(subject.units.mapped.argmax())
        row, column = divmod(number, model.width)
        indicators = UnitTile(subject, Tile(row, column, row + 1, column + 1)).indicators(
            subject.land.years[-1]
        )
        tried = model.score(indicators, np.array([number]), np.ones(1, bool))
        if not np.isfinite(tried.log_odds).all():
            raise ValueError(tried)
        name = f"{found['model']}, from {path.name}"
        return Learned(name, model, int(found["reach"]), int(found["years"]))
