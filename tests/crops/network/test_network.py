"""The network's parts, against their formulas and against published weights."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional
from torch.testing import assert_close

from gengdi import InputError
from gengdi.crops.network.architecture import Architecture
from gengdi.crops.network.layers import Mish
from gengdi.crops.network.pretrained import find_weights, read_weights, start_from, widened
from gengdi.crops.network.resnet import ResNet
from gengdi.crops.network.simam import SimAM
from gengdi.crops.network.upernet import UPerNet, dense_upsampling
from gengdi.crops.settings import COMPONENTS
from gengdi.learn.nn.folding import fold_batch_norm
from gengdi.learn.nn.muon import orthogonalised


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_mish_and_its_gradient_match_pytorchs():
    x = torch.linspace(-30, 100, 1301, requires_grad=True)
    actual, expected = Mish()(x), functional.mish(x)
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(y.sum(), x)[0] for y in (actual, expected)))


def test_simam_weighs_by_the_papers_energy():
    x = torch.randn(2, 3, 8, 8)
    mean, variance = x.mean((2, 3), keepdim=True), x.var((2, 3), correction=0, keepdim=True)
    energy = 4 * (variance + 1e-4) / ((x - mean) ** 2 + 2 * variance + 2e-4)
    assert_close(SimAM(8, 2)(x), x * torch.sigmoid(1 / energy))


def test_simam_in_prediction_looks_a_tile_far():
    """On a pattern that repeats, every window has the statistics of a training tile."""
    tile = torch.randn(1, 3, 4, 4).repeat(1, 1, 4, 4)
    image = torch.cat([tile.repeat(1, 1, 1, 2), 9 * tile], 3)
    assert_close(SimAM(16, 4).eval()(image)[..., :16], SimAM(16, 4)(tile), atol=1e-4, rtol=1e-4)


def test_duc_starts_without_a_checkerboard_pattern_and_can_learn_one():
    layer, x = dense_upsampling(5, 3, 2), torch.randn(1, 5, 4, 4)
    out = layer(x)
    assert torch.equal(out[..., ::2, ::2], out[..., 1::2, 1::2])
    out[..., 0, 0].sum().backward()
    assert layer[0].bias.grad.tolist() == [1, 0, 0, 0] * 3


@pytest.mark.parametrize("switch", COMPONENTS)
def test_each_part_can_be_switched_off(switch):
    x, networks = torch.randn(2, 7, 32, 64), []
    for architecture in (Architecture(), replace(Architecture(), **{switch: False})):
        torch.manual_seed(0)
        networks.append(UPerNet(7, 4, architecture))
    full, without = (network(x) for network in networks)
    assert full.shape == without.shape == (2, 4, 32, 64)
    assert not torch.allclose(full, without, atol=1e-3)


@pytest.mark.parametrize(
    ("backbone", "published"),
    [("resnet18", 11_689_512), ("resnet50", 25_557_032), ("resnet101", 44_549_160)],
)
def test_the_resnets_have_the_published_number_of_weights(backbone, published):
    with torch.device("meta"):
        network = ResNet(3, Architecture(backbone, 4, 256))
    classifier = (network.widths[-1] + 1) * 1000
    assert sum(tensor.numel() for tensor in network.parameters()) + classifier == published


@pytest.mark.parametrize(
    "architecture", [Architecture(), Architecture(stride=1), Architecture("resnet50", 4, 64)]
)
def test_folding_changes_no_prediction(architecture):
    network, x = UPerNet(4, 3, architecture), torch.randn(2, 4, 64, 64)
    network(3 * x + 1)  # gives the normalisations something to fold
    with torch.no_grad():
        assert_close(fold_batch_norm(network)(x), network.eval()(x), atol=1e-3, rtol=1e-3)
    assert not any(
        isinstance(module, torch.nn.BatchNorm2d) for module in fold_batch_norm(network).modules()
    )


def test_widened_weights_see_the_colours_where_they_are():
    first, image = torch.randn(8, 3, 7, 7), torch.randn(1, 3, 9, 9)
    expected = functional.conv2d(image, first)
    assert_close(
        functional.conv2d(image.flip(1), widened(first, ["blue", "green", "red"])), expected
    )
    wide = widened(first, ["blue", "green", "red", "nir", "ndvi"])
    grey = image[:, :1]
    assert_close(
        *(
            functional.conv2d(grey.expand(1, kernel.shape[1], 9, 9), kernel)
            for kernel in (wide, first)
        ),
        atol=1e-4,
        rtol=1e-4,
    )


def test_weights_come_from_a_folder_and_must_fit_the_backbone(tmp_path):
    architecture = Architecture("resnet18", 4, 64)
    source, target = ResNet(3, architecture), ResNet(5, architecture)
    save_file(source.state_dict() | {"fc.bias": torch.zeros(1000)}, tmp_path / "model.safetensors")
    path = find_weights(tmp_path, "resnet18")
    start_from(target, read_weights(path, "resnet18"), ["red", "green", "blue", "nir", "ndvi"])
    assert torch.equal(target.layer3[1].conv2.weight, source.layer3[1].conv2.weight)
    assert_close(target.conv1.weight[:, :3], 0.6 * source.conv1.weight)
    with pytest.raises(InputError, match="holds no resnet50"):
        read_weights(path, "resnet50")


def test_a_failed_download_says_how_to_bring_the_weights(monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(InputError, match=r"timm/resnet50.a1_in1k/resolve/main/model.safetensors"):
        find_weights("imagenet", "resnet50")


@pytest.mark.parametrize("shape", [(16, 90), (90, 16)])
def test_muons_steps_are_nearly_orthogonal(shape):
    matrix = torch.randn(shape)
    left, _, right = np.linalg.svd(matrix.numpy(), full_matrices=False)
    assert np.linalg.norm(orthogonalised(matrix).numpy() - left @ right, 2) < 0.35
