"""A suitability model as a file, to forecast with on later maps or in a like region."""

from pathlib import Path

import numpy as np

from gengdi.change.suitability.interface import Evidence, Model
from gengdi.land.compatibility import describe_land, require_compatible
from gengdi.land.maps import Land
from gengdi.learn.model_file import from_parameters, loading, save_model, to_parameters
from gengdi.runtime.tiles import Tile

STEP = "change"
MODULES = (
    "gengdi.learn.models.perceptron",
    "gengdi.learn.models.boosted",
    "gengdi.learn.models.forest",
    "gengdi.change.models.by_cell",
    "gengdi.change.models.paired",
    "gengdi.change.models.mean",
    "gengdi.change.models.msvm.classifier",
    "gengdi.change.models.craunet.model",
)


def save_evidence(path: Path, name: str, evidence: Evidence, land: Land) -> None:
    parameters, arrays = to_parameters(evidence)
    description = {"model": name, "land": describe_land(land), "parameters": parameters}
    save_model(path, STEP, description, arrays)


def load_model(path: Path, land: Land) -> Model:
    with loading(path, STEP) as (found, arrays):
        require_compatible(found["land"], describe_land(land), ["classes"])
        evidence: Evidence = from_parameters(found["parameters"], arrays, MODULES)
        row, column = divmod(int(land.mapped.argmax()), land.shape[1])
        first = np.zeros(1, np.intp)
        tried = evidence.reader(land, Tile(row, column, row + 1, column + 1))(first, first)
        if tried.shape != (len(land.legend), 1) or not np.isfinite(tried).all():
            raise ValueError(tried)
        dict(evidence.contributions.overall)
        return Model(f"{found['model']}, from {path.name}", lambda _: evidence, path, is_saved=True)
