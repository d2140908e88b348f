"""A suitability model as a file, to forecast with on later maps or in a like region."""

from pathlib import Path

import numpy as np

from gengdi.change.evidence import Evidence, Model
from gengdi.geo.land import Land
from gengdi.geo.likeness import describe_land, require_alike
from gengdi.geo.tiles import Tile
from gengdi.learn.model_file import from_parameters, loading, save_model, to_parameters

STEP = "change"
MODULES = (
    "gengdi.learn.perceptron",
    "gengdi.learn.boosted",
    "gengdi.learn.forest",
    "gengdi.change.models.by_cell",
    "gengdi.change.models.paired",
    "gengdi.change.models.mean",
    "gengdi.change.msvm.classifier",
    "gengdi.change.craunet.prediction",
)


def save_evidence(path: Path, name: str, evidence: Evidence, land: Land) -> None:
    parameters, arrays = to_parameters(evidence)
    description = {"model": name, "land": describe_land(land), "parameters": parameters}
    save_model(path, STEP, description, arrays)


def load_model(path: Path, land: Land) -> Model:
    with loading(path, STEP) as (found, arrays):
        require_alike(found["land"], describe_land(land), ["classes"])
        evidence: Evidence = from_parameters(found["parameters"], arrays, MODULES)
        row, column = divmod(int(land.mapped.argmax()), land.shape[1])
        first = np.zeros(1, np.intp)
        tried = evidence.reader(land, Tile(row, column, row + 1, column + 1))(first, first)
        if tried.shape != (len(land.legend), 1) or not np.isfinite(tried).all():
            raise ValueError(tried)
        dict(evidence.contributions.overall)
        return Model(f"{found['model']}, from {path.name}", lambda _: evidence, path, is_saved=True)
