"""Real worker processes on loopback give what one machine gives."""

import os
import signal
import socket
from collections import Counter
from contextlib import nullcontext

import numpy as np
import pytest
from distributed import Client, LocalCluster
from made import (
    NAMES,
    box,
    county,
    crop_project,
    project,
    raster,
    shapes,
    soil_project,
    soil_samples,
)

import gengdi
from gengdi.cli import main
from gengdi.core import InputError, progress
from gengdi.runtime import cluster, serialize, tiles


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def results_in(folder):
    paths = (path for path in folder.rglob("*") if path.suffix in (".tif", ".csv"))
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def test_every_step_gives_the_same_files_also_when_a_worker_is_killed(
    client, tmp_path, monkeypatch
):
    monkeypatch.setattr(tiles, "TILE_SHAPE", (20, 26))
    samples, heights = soil_samples()
    keys = project(
        tmp_path, classes=NAMES, cropland=1, drivers=raster(tmp_path / "d.tif", county()[1])
    )
    keys["zones"] = shapes([box(0, 0, 40, 20), box(0, 20, 40, 50)], name=["west", "east"])
    plan = {"required": {"path": shapes([box(0, 0, 3, 3)]), "to": "built", "year": 2012}}
    keys["change"] |= {"model": "auto", "runs": 6, "scenarios": {"plan": plan}}
    keys |= soil_project(
        samples, covariates=raster(tmp_path / "dem.tif", heights), model="forest", resolution=10
    )
    keys |= crop_project(tmp_path, model="upernet", epochs=1) | {"reserve": {}}
    alone = gengdi.run(keys, tmp_path / "alone")
    keys["crops"] = {
        "image": keys["crops"]["image"],
        "trained": alone.folder / "crops" / "model.npz",
    }

    sent, killed, original = [], [], serialize.Serializer.serialize
    monkeypatch.setattr(
        serialize.Serializer,
        "serialize",
        lambda self, work: sent.append(work.__module__) or original(self, work),
    )

    def listener(label, total):
        def kill():
            if str(label) == "Running the ensemble" and not killed:
                killed.append(next(iter(client.run(os.getpid).values())))
                os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))

        return nullcontext(kill)

    with progress.listening(listener):
        spread = gengdi.run(keys, tmp_path / "spread", scheduler=client.scheduler.address)
    assert killed[0] not in client.run(os.getpid).values()
    files, wanted = results_in(spread.folder), results_in(alone.folder)
    assert len(files) > 30
    assert [name for name in files if files[name] != wanted[name]] == []
    modules_by_step = Counter(module.split(".")[1] for module in set(sent) if "." in module)
    assert modules_by_step >= Counter(change=4, reserve=2, soil=2, crops=1)
    assert not (spread.folder / ".gengdi" / "results" / "cluster").exists()


def test_a_scene_is_prepared_on_the_cluster(client, public_crops, tmp_path):
    folder = public_crops / "quickbird_rpc"
    flags = [
        str(folder / "qb2_basic1b.tif"),
        "--dem",
        str(folder / "dem.tif"),
        "--resolution",
        "20",
    ]
    for name, more in (
        ("a.tif", ["--threads", "1"]),
        ("b.tif", ["--scheduler", client.scheduler.address]),
    ):
        assert main(["crops", "prepare", *flags, "--out", str(tmp_path / name), *more]) == 0
    assert (tmp_path / "a.tif").read_bytes() == (tmp_path / "b.tif").read_bytes()


def test_a_worker_loads_the_work_once(client, tmp_path):
    class Model:
        def __setstate__(self, state):
            with (tmp_path / "loads").open("a") as file:
                file.write(f"{os.getpid()}\n")
            self.weights = state["weights"]

    model = Model()
    model.weights = np.arange(40)
    with cluster.connected(client.scheduler.address, tmp_path / "cluster"):
        results = tiles.map_jobs(lambda job: model.weights[job], range(40), on_cluster=True)
    loads = (tmp_path / "loads").read_text().split()
    assert results == list(range(40))
    assert len(loads) == len(set(loads)) <= 2
    assert str(os.getpid()) not in loads


def test_a_cluster_that_cannot_serve_is_refused_before_any_work(client, tmp_path, monkeypatch):
    def cause(address):
        with pytest.raises(InputError) as caught:
            gengdi.run(project(tmp_path), tmp_path / "out", scheduler=address)
        return str(caught.value)

    monkeypatch.setattr("gengdi.workflow.runner.run_steps", None)
    with monkeypatch.context() as patch:
        patch.setattr(serialize, "code_hash", lambda: "older")
        assert "another version" in cause(client.scheduler.address)
    with monkeypatch.context() as patch:
        patch.setattr(serialize, "_python", lambda: "3.9")
        assert "and this machine 3.9" in cause(client.scheduler.address)
    with monkeypatch.context() as patch:
        original = serialize.Serializer.serialize
        patch.setattr(
            serialize.Serializer,
            "serialize",
            lambda *args: original(*args)._replace(path=str(tmp_path / "x")),
        )
        assert "does not see" in cause(client.scheduler.address)
    monkeypatch.setattr(cluster, "TIMEOUT_S", 1)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "cannot be reached" in cause(f"127.0.0.1:{unused.getsockname()[1]}")
