"""Before a long training, `check` and `run` give its time, and refuse a batch that cannot fit."""

import pytest
import torch
from made import crop_project, project, refusal

import gengdi
from gengdi.learn.nn import step_cost
from gengdi.runtime import memory


@pytest.fixture
def no_gpu(monkeypatch):
    """A machine that trains on 100,000 pixels a second, at 3,000 bytes each."""
    monkeypatch.setattr("gengdi.learn.nn.device.choose_device", lambda: torch.device("cpu"))
    cost = step_cost.StepCost(1e-5, 3000, 0)
    monkeypatch.setattr(step_cost, "measure_step", lambda *_: cost)
    monkeypatch.setattr(memory, "memory_bytes", lambda: 16e9)


def test_a_paper_preset_without_a_gpu_gives_its_time_first(tmp_path, monkeypatch, capsys, no_gpu):
    keys = project(tmp_path) | crop_project(
        tmp_path, model="upernet", preset="paper", weights="none"
    )
    keys["change"] |= {"model": "craunet", "craunet": {"preset": "paper"}}
    # 300 x 3,200 tiles of 256 x 256 pixels, and twice 50 x 20,000 tiles of 64 x 64 cells.
    wanted = ["[crops] takes about 7 days", "[change] takes about 23 hours"]
    notes = "".join(note.en for note in gengdi.check(keys).notes)
    monkeypatch.setattr("gengdi.crops.pipeline.map_crops", None)
    with pytest.raises(TypeError):
        gengdi.compute(keys)
    printed = capsys.readouterr().err
    assert all(text in notes and text in printed for text in wanted)
    keys["crops"]["minutes"] = 30
    assert "about 30 minutes" in gengdi.check(keys).warnings[0].en
    monkeypatch.setattr("gengdi.learn.nn.device.choose_device", lambda: torch.device("cuda"))
    assert not gengdi.check(keys).warnings


def test_a_batch_that_cannot_fit_is_refused(tmp_path, no_gpu):
    keys = crop_project(tmp_path, model="upernet", batch=1024, tile=128)
    assert "about 50.8 GB of memory" in refusal(keys)


def test_a_trial_step_counts_the_activations_that_training_keeps():
    cost = step_cost.measure_step(lambda: torch.nn.Conv2d(5, 3, 1, bias=False), 5, 8)
    assert cost.bytes_per_pixel in (5 * 2, 5 * 4)  # The input, in 16 bits or in 32.
    assert cost.parameter_bytes == step_cost.PARAMETER_COPIES * 15 * 4
