"""Importing gengdi, and running it, leave the user's process as it was."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

IMPORT = """
import os, sys
events, before = [], dict(os.environ)
writes = lambda event, details: event == "os.mkdir" or (event == "open" and details[2] & os.O_CREAT)
sys.addaudithook(lambda event, details: writes(event, details) and events.append(details))
import gengdi
assert not events and os.environ == before, events
assert not [name for name in sys.modules if name.startswith(("gengdi.", "numba", "numpy"))]
"""
RUN = """
import gc, json, logging, os, random, signal, sys, warnings
from pathlib import Path

# What libraries do when they are imported is theirs.
import dask, geopandas, lightgbm, numba, numpy, pyogrio, rioxarray, sklearn.tree, torch._dynamo
from threadpoolctl import ThreadpoolController

pools = ThreadpoolController()
numba.get_num_threads(), torch.get_num_threads()  # Each sets up its pool when first asked.

def state():
    values = {
        "environment": {name: hash(value) for name, value in sorted(os.environ.items())},
        "working directory": os.getcwd(),
        "signal handlers": [signal.getsignal(number) for number in signal.Signals],
        "garbage collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        # One filter stays, for a warning from gengdi's reading of rasters; see geo/io/gdal.py.
        "warning filters": [entry for entry in warnings.filters if "gengdi" not in str(entry[3])],
        "logging": (logging.root.level, logging.root.handlers),
        "streams": (sys.stdout.errors, sys.stderr.errors),
        "random states": (
            hash(random.getstate()),
            hash(numpy.random.get_state()[1].tobytes()),
            hash(torch.get_rng_state().numpy().tobytes()),
        ),
        "numpy's errors": numpy.geterr(),
        "thread pools": ([pool["num_threads"] for pool in pools.info()], torch.get_num_threads()),
        "numba's threads": numba.get_num_threads(),
        "numba's cache": numba.config.CACHE_DIR,
        "dask's configuration": dask.config.config,
    }
    return {name: repr(value) for name, value in values.items()}

before = state()
import gengdi, made

folder = Path(sys.argv[1])
keys = made.project(folder, classes=made.NAMES, cropland=1) | {"reserve": {"model": "logistic"}}
keys |= made.soil_project(made.soil_samples()[0], model="forest")
gengdi.run(keys | made.crop_project(folder, model="upernet", epochs=1), folder / "out", threads=1)
print(json.dumps([before, state()]))
"""
ASPECTS = [
    *("environment", "working directory", "signal handlers", "garbage collector", "logging"),
    *("warning filters", "streams", "random states", "numpy's errors", "thread pools"),
    *("numba's threads", "numba's cache", "dask's configuration"),
]


def test_importing_writes_nothing_and_loads_nothing():
    subprocess.run([sys.executable, "-B", "-c", IMPORT], check=True)


@pytest.fixture(scope="module")
def states(tmp_path_factory):
    """Before the import and after a run of every step on one thread, where libraries have two."""
    search_path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "2")
    command = [sys.executable, "-c", RUN, tmp_path_factory.mktemp("run")]
    environment = os.environ | threads | {"PYTHONPATH": search_path}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


@pytest.mark.parametrize("aspect", ASPECTS)
def test_a_run_changes_nothing_in_the_process(states, aspect):
    before, after = states
    assert after[aspect] == before[aspect]
