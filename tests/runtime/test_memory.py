"""The memory that a machine has, and the estimate of what a run takes."""

import sys
from types import SimpleNamespace

import psutil
import pytest
from made import NAMES, project, refusal, soil_project, soil_samples

import gengdi
from gengdi.change.resources import bytes_per_cell
from gengdi.reserve.step import BYTES_PER_CELL
from gengdi.runtime import memory
from gengdi.step import Resources
from gengdi.workflow.inputs import peak_bytes

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and signals")


def test_a_run_goes_on_where_performance_counters_are_off(tmp_path, monkeypatch):
    def swap_memory():
        raise RuntimeError("PdhAddEnglishCounterW failed. Performance counters may be disabled.")

    monkeypatch.setattr(psutil, "swap_memory", swap_memory)
    assert gengdi.check(project(tmp_path)).change.scenarios


@on_linux
@pytest.mark.parametrize(
    "file", ["memory.max", "jobs/memory.max", "memory/batch/memory.limit_in_bytes"]
)
def test_a_containers_limit_is_the_memory_that_there_is(tmp_path, monkeypatch, file):
    for name, text in {"jobs/7/memory.max": "max", file: "300000000"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "groups").write_text("4:memory:/batch\n0::/jobs/7\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "groups")
    assert "this machine has 0.3 GB" in refusal(project(tmp_path))


@pytest.mark.parametrize(
    ("million_cells", "classes", "dates", "years", "runs", "has_reserve", "measured_gb"),
    [
        (1, 5, 3, 1, [1], True, 0.78),
        (36, 5, 3, 1, [1], True, 2.60),
        (36, 5, 3, 1, [], True, 1.99),
        (36, 15, 3, 1, [1], False, 2.65),
        (25, 5, 5, 3, [2, 1, 1], True, 2.99),
        (25, 12, 2, 1, [1], False, 3.65),
        (85.9, 7, 3, 1, [1], True, 4.83),
    ],
)
def test_the_estimate_of_memory_is_near_measured_peaks(
    million_cells, classes, dates, years, runs, has_reserve, measured_gb
):
    land = SimpleNamespace(shape=(million_cells, 10**6), legend=range(classes), maps=range(dates))
    scenarios = [
        SimpleNamespace(stages=range(years), settings=SimpleNamespace(runs=count)) for count in runs
    ]
    needs = [
        Resources(bytes_per_cell(land, scenarios) if runs else 0),
        Resources(BYTES_PER_CELL if has_reserve else 0),
    ]
    assert 0.95 < peak_bytes(land, needs) / 1e9 / measured_gb < 1.2


def test_scenarios_and_soil_maps_count_towards_the_memory(tmp_path, monkeypatch):
    keys = project(tmp_path, classes=NAMES)
    monkeypatch.setattr(memory, "memory_bytes", lambda: memory.run_bytes(2000, 2000 * 40))
    assert gengdi.check(keys)
    keys["change"] |= {"years": [2015, 2020, 2025], "scenarios": {"a": {}, "b": {}, "c": {}}}
    assert "which make 12 maps" in refusal(keys)
    assert "GB of memory" in refusal(soil_project(soil_samples()[0], resolution=20))
