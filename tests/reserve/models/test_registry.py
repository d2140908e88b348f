"""A new model takes one file and one line in the registry."""

import subprocess
import sys

import numpy as np
from made import project

import gengdi
from gengdi.reserve import models

NEW_MODEL = """
import numpy as np
from gengdi.reserve.models.tabular import classifier_learner
from gengdi.runtime.state import stateful

@stateful("reserve.centroids", weights="weights")
class Centroids:
    def fit(self, features, labels, log_prior):
        self.weights = np.stack([features[:, labels == label].mean(axis=1) for label in (0, 1)])

    def decision_function(self, features, log_prior):
        return self.weights @ features

def centroids(settings):
    return classifier_learner("centroids", lambda seed, groups: Centroids())
"""
LOAD = """
import sys
import numpy as np
import gengdi
from gengdi.reserve import models

models.__path__.append(".")
models.MODELS._places["centroids"] = "gengdi.reserve.models.centroids:centroids"
land = {"maps": {year: f"lu{year}.tif" for year in (2000, 2005, 2010)}, "cropland": 1}
reserve = gengdi.compute({"land": land, "reserve": {"trained": "out/reserve/model.npz"}}).reserve
np.save("loaded.npy", reserve.probability().values)
assert "torch" not in sys.modules
"""


def test_a_new_model_is_saved_and_another_process_loads_it_without_pytorch(tmp_path, monkeypatch):
    (tmp_path / "centroids.py").write_text(NEW_MODEL)
    monkeypatch.setattr(models, "__path__", [*models.__path__, str(tmp_path)])
    place = "gengdi.reserve.models.centroids:centroids"
    monkeypatch.setitem(models.MODELS._places, "centroids", place)
    land = project(tmp_path, cropland=1)["land"]
    reserve = gengdi.run(
        {"land": land, "reserve": {"model": "centroids"}}, tmp_path / "out"
    ).reserve
    assert reserve.model == "centroids"
    subprocess.run([sys.executable, "-c", LOAD], cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "loaded.npy"), reserve.probability(), equal_nan=True)
