"""Kriging and variograms, against gstat's values and a plain solver."""

import numpy as np
import pandas as pd
import pykrige
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gengdi.soil import OrdinaryKriging
from gengdi.soil.kriging.covariance import exp_negative
from gengdi.soil.kriging.ordinary import Kriging
from gengdi.soil.kriging.variogram import (
    VARIOGRAM_MODELS,
    SampleVariogram,
    Variogram,
    sample_variogram,
)

GSTAT = Variogram("spherical", 0.05, 0.59, 900)


def gamma(model, distances):
    h = distances / model.range_m
    rise = {
        "spherical": np.where(h < 1, 1.5 * h - 0.5 * h**3, 1),
        "exponential": 1 - np.exp(-h),
        "gaussian": 1 - np.exp(-(h**2)),
    }
    return model.nugget + model.partial_sill * rise[model.model]


def plain_kriging(x, y, values, model, neighbours, at_x, at_y):
    """The textbook system with a Lagrange multiplier, solved afresh for each target."""
    actual = []
    for east, north in zip(at_x, at_y, strict=True):
        squares = (x - east) ** 2 + (y - north) ** 2
        near = np.argsort(squares, kind="stable")[:neighbours]
        system = np.ones((len(near) + 1, len(near) + 1))
        system[:-1, :-1] = gamma(model, np.hypot(x[near] - x[near, None], y[near] - y[near, None]))
        np.fill_diagonal(system, 0)
        right = np.append(gamma(model, np.sqrt(squares[near])) * (squares[near] > 0), 1)
        weights = np.linalg.solve(system, right)
        actual.append((weights[:-1] @ values[near], weights @ right))
    return np.transpose(actual)


def scattered(layout, count, seed):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, 1000, (2, count))
    if layout == "clusters":
        x, y = rng.normal(np.array([x[:4], y[:4]])[:, np.arange(count) % 4], 5)
    elif layout == "lattice":
        x, y = np.array(np.divmod(rng.permutation(400)[:count], 20)) * 50.0
    elif layout == "line":
        y = np.full(count, 300.0)
    return x, y, np.sin(x / 200) + rng.normal(0, 0.3, count)


def cells(side, size):
    return [axis.ravel() for axis in np.meshgrid(*[np.arange(side) * float(size)] * 2)]


@pytest.fixture(scope="module")
def meuse(public_soil):
    points = pd.read_csv(public_soil / "meuse" / "points.csv")
    samples = points.x.to_numpy(float), points.y.to_numpy(float), np.log(points.zinc.to_numpy())
    return samples, lambda name: pd.read_csv(public_soil / "meuse" / "reference" / f"{name}.csv")


@pytest.mark.parametrize(("name", "neighbours"), [("ok_global", None), ("ok_nmax32", 32)])
def test_predictions_match_gstat(meuse, name, neighbours):
    samples, reference = meuse
    expected = reference(name)
    locations = expected.x.to_numpy(float), expected.y.to_numpy(float)
    actual = Kriging(*samples, GSTAT, neighbours).predict(*locations)
    assert_allclose(actual, expected[["pred", "var"]].T, atol=1e-10)


def test_leaving_one_out_matches_gstat(meuse):
    samples, reference = meuse
    actual = Kriging(*samples, GSTAT).leave_one_out()
    assert_allclose(actual, reference("ok_loo")[["pred", "var"]].T, atol=1e-10)


def test_the_variogram_and_its_fit_match_gstat(meuse):
    samples, reference = meuse
    actual, expected = sample_variogram(*samples), reference("variogram_logzinc")
    assert actual.pairs.tolist() == expected["np"].tolist()
    assert_allclose([actual.distances_m, actual.semivariances], expected[["dist", "gamma"]].T)
    (fit,) = (fit for fit in actual.fits() if fit.model == "spherical")
    expected = (
        reference("variogram_fit_logzinc").loc[0, ["nugget", "partial_sill", "range"]].tolist()
    )
    assert_allclose([fit.nugget, fit.partial_sill, fit.range_m], expected, rtol=2e-3)


@given(
    st.sampled_from(["uniform", "clusters", "lattice", "line"]),
    st.sampled_from(VARIOGRAM_MODELS),
    st.sampled_from([0, 0.1]),
    st.integers(2, 300),
    st.sampled_from([1, 4, 12, 32, 70, 300]),
    st.sampled_from([1, 25, 200]),
)
def test_any_layout_matches_the_plain_solver(layout, model_name, nugget, count, neighbours, cell):
    """On the lattice, many samples are equally far from a target, and some lie on one."""
    model = Variogram(model_name, nugget or 0.001 * (model_name == "gaussian"), 1, 300)
    samples, locations = scattered(layout, count, count), cells(30, cell)
    some = np.arange(0, 900, 23)
    actual = np.array(Kriging(*samples, model, neighbours).predict(*locations))[:, some]
    expected = plain_kriging(*samples, model, neighbours, locations[0][some], locations[1][some])
    assert_allclose(actual, expected, atol=1e-7)


@pytest.mark.parametrize("model_name", VARIOGRAM_MODELS)
@pytest.mark.parametrize("neighbours", [12, "all"])
def test_the_estimator_matches_the_plain_solver_with_its_standard_error(model_name, neighbours):
    samples, targets = scattered("uniform", 250, 5), cells(8, 130)
    given = {"model": model_name, "nugget": 0.1, "partial_sill": 1, "range": 300}
    for variogram in (given, None):
        kriging = OrdinaryKriging(variogram, neighbours=neighbours)
        kriging.fit(np.column_stack(samples[:2]), samples[2])
        count = 250 if neighbours == "all" else neighbours
        mean, variance = plain_kriging(*samples, kriging.variogram_, count, *targets)
        actual = kriging.predict(np.column_stack(targets), return_std=True)
        assert_allclose(actual, [mean, np.sqrt(variance)], atol=1e-7)


@pytest.mark.parametrize("neighbours", [12, None])
def test_the_estimator_matches_pykrige(neighbours):
    samples, targets = scattered("uniform", 150, 5), cells(8, 130)
    peer = pykrige.OrdinaryKriging(
        *samples, "spherical", {"psill": 0.59, "range": 900, "nugget": 0.05}
    )
    mean, variance = peer.execute("points", *targets, backend="loop", n_closest_points=neighbours)
    kriging = OrdinaryKriging(GSTAT, neighbours=neighbours).fit(
        np.transpose(samples[:2]), samples[2]
    )
    actual = kriging.predict(np.transpose(targets), return_std=True)
    assert_allclose(actual, [mean, np.sqrt(variance)], atol=1e-8)


@pytest.mark.parametrize("neighbours", [8, 100])
def test_leaving_one_out_is_kriging_without_that_sample(neighbours):
    x, y, values = scattered("clusters", 60, 1)
    actual = Kriging(x, y, values, GSTAT, neighbours).leave_one_out()
    expected = [
        plain_kriging(*np.delete([x, y, values], i, 1), GSTAT, neighbours, x[[i]], y[[i]])
        for i in range(60)
    ]
    assert_allclose(actual, np.hstack(expected), atol=1e-9)


@pytest.mark.parametrize("neighbours", [8, 100])
def test_samples_at_one_site_both_count(neighbours):
    """They act as two samples a hair apart, and without a nugget as their mean."""
    x, y, values = scattered("uniform", 9, 2)
    x[1], y[1], locations = x[0], y[0], cells(5, 210)
    apart = plain_kriging(x + 1e-7 * (np.arange(9) == 1), y, values, GSTAT, 9, *locations)
    assert_allclose(Kriging(x, y, values, GSTAT, neighbours).predict(*locations), apart, atol=1e-7)
    exact = Kriging(x, y, values, Variogram("spherical", 0, 1, 900), neighbours // 2)
    assert_allclose(exact.predict(x[:1], y[:1]), [[values[:2].mean()], [0]], atol=1e-9)


@pytest.mark.parametrize("neighbours", [32, 400])
def test_a_gaussian_model_without_a_nugget_recovers_a_smooth_surface(neighbours):
    x, y, _ = scattered("uniform", 400, 3)
    east, north = (axis + 200 for axis in cells(20, 30))
    kriging = Kriging(x, y, np.sin(x / 200) + y / 500, Variogram("gaussian", 0, 1, 400), neighbours)
    assert_allclose(kriging.predict(east, north).mean, np.sin(east / 200) + north / 500, atol=1e-3)


@pytest.mark.parametrize("neighbours", [16, 100])
def test_large_coordinates_lose_nothing(neighbours):
    (x, y, values), (east, north) = scattered("clusters", 100, 4), cells(20, 50)
    near = Kriging(x, y, values, GSTAT, neighbours).predict(east, north)
    far = Kriging(x + 38.5e6, y + 3.4e6, values, GSTAT, neighbours)
    assert_allclose(far.predict(east + 38.5e6, north + 3.4e6), near, atol=1e-7)


def test_the_vectorised_exponential():
    x = np.linspace(0, 100, 1001)
    assert_allclose([exp_negative(value) for value in x], np.exp(-x), atol=1e-13)


@pytest.mark.parametrize("model_name", VARIOGRAM_MODELS)
def test_a_fit_recovers_the_model_behind_the_semivariances(model_name):
    lags, model = np.arange(1, 16) * 100.0, Variogram(model_name, 2, 6, 400)
    best = SampleVariogram(np.full(15, 100), lags, gamma(model, lags)).fits()[0]
    assert best.model == model_name
    assert_allclose([best.nugget, best.partial_sill, best.range_m], [2, 6, 400], rtol=2e-3)


def test_classes_of_spatial_dependence():
    classes = [Variogram("spherical", n, 100 - n, 1).dependence for n in (24, 25, 75, 76)]
    assert classes == ["strong", "moderate", "moderate", "weak"]
