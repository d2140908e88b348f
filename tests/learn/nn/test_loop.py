"""The training loop, on a line that is fitted to one number."""

import itertools
import math

import pytest
import torch

from gengdi.learn.checkpoints import Checkpoints
from gengdi.learn.nn import device, loop
from gengdi.learn.nn.loop import Training, TrainingConfig, train_network


class Drifting:
    """Pulls a weight from 0 towards 10, while the validation score is best at 3."""

    def __init__(self):
        self.final_phase_start = None

    def loss(self, network, rng, all_labels):
        if all_labels and self.final_phase_start is None:
            self.final_phase_start = network.weight.item()
        return (network.weight - 10).abs().sum(), 0.5

    def validation_score(self, network):
        return 1 - abs(network.weight.item() - 3) / 5


def trained(seconds, steps):
    network, task = torch.nn.Linear(1, 1, bias=False), Drifting()
    torch.nn.init.zeros_(network.weight)
    training = Training(network, task, TrainingConfig("sgd", 0.004, seconds, steps, 0))
    return training, task, training.run(Checkpoints(), "", "")


def test_the_best_checkpoint_is_kept_and_training_goes_on_from_it():
    training, task, curve = trained(math.inf, 400)
    best = max(curve.points[:13], key=lambda point: point.validation_score)
    assert best.step == curve.best_step < curve.points[12].step
    assert task.final_phase_start == training.best.weight.item() == pytest.approx(3, abs=0.35)
    assert training.averaged.weight > training.best.weight
    assert curve.points[-1].step == 400


def test_a_budget_of_seconds_ends_the_training(monkeypatch):
    monkeypatch.setattr(loop.time, "perf_counter", itertools.count().__next__)
    last = trained(90, 10**6)[2].points[-1]
    assert last.seconds == 90
    assert last.step < 90


class OutOfMemory(torch.nn.Linear):
    """Runs out of memory anywhere but on the CPU."""

    def forward(self, values):
        if not self.weight.is_cpu:
            raise torch.OutOfMemoryError
        return super().forward(values)


class Tripling:
    def loss(self, network, rng, all_labels):
        return (network(torch.ones(1)) - 3).square().sum(), 0.5

    def validation_score(self, network):
        return math.nan


def test_a_full_gpu_hands_over_to_the_cpu(monkeypatch):
    """PyTorch's device without storage stands in for the GPU."""
    arguments = Tripling(), TrainingConfig("sgd", 0.01, math.inf, 200, 0), Checkpoints(), "", ""
    monkeypatch.setattr(torch, "autocast", lambda *_: torch.enable_grad())
    plain = train_network(lambda: torch.nn.Linear(1, 1), *arguments)
    for module in (loop, device):
        monkeypatch.setattr(module, "choose_device", lambda: torch.device("meta"))
    networks, tried = train_network(lambda: OutOfMemory(1, 1), *arguments), []
    assert (networks.curve.device, networks.final.weight) == ("cpu", plain.final.weight)

    def work(network):
        tried.append(device.device_of(network).type)
        return network(torch.ones(1)).item()

    assert device.run_inference(networks.final, work) == pytest.approx(3, abs=0.01)
    assert tried == ["meta", "cpu"]


def test_the_cpu_goes_on_from_the_last_checkpoint(tmp_path, monkeypatch):
    class Filling(Tripling):
        steps = itertools.count()

        def loss(self, *arguments):
            if next(self.steps) == 50:
                raise torch.OutOfMemoryError
            return super().loss(*arguments)

    arguments = TrainingConfig("sgd", 0.01, math.inf, 200, 0), Checkpoints(tmp_path), "line", ""
    plain = train_network(
        lambda: torch.nn.Linear(1, 1), Tripling(), arguments[0], Checkpoints(), "", ""
    )
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
    monkeypatch.setattr(loop, "choose_device", lambda: torch.device("meta"))
    monkeypatch.setattr(torch.nn.Module, "to", lambda network, _: network)
    networks = train_network(lambda: torch.nn.Linear(1, 1), Filling(), *arguments)
    assert (networks.curve.resumed_step, networks.final.weight) == (50, plain.final.weight)
