"""The soil estimators as scikit-learn regressors. All data is synthetic."""

import doctest
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from made import soil_project, soil_samples
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import gengdi
from gengdi.core import InputError
from gengdi.runtime import threads
from gengdi.soil import OrdinaryKriging, SoilRegressor, estimators
from gengdi.soil.kriging import ordinary
from gengdi.soil.models import MODELS

SAMPLES = soil_samples()[0]
OM, XY = SAMPLES.om, SAMPLES[["x", "y"]]
NOISE = np.random.default_rng(0).normal(size=60)
X = XY.assign(clay=(OM + NOISE).mask(SAMPLES.index % 9 == 0), kind=["水田", "旱地", None] * 20)
FIXED = {"model": "spherical", "nugget": 1, "partial_sill": 9, "range": 900}


@pytest.mark.parametrize("module", [estimators, ordinary])
def test_the_examples_in_the_docstrings(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


@pytest.mark.parametrize("estimator", [OrdinaryKriging(), SoilRegressor("process")], ids=repr)
def test_scikit_learns_own_checks(estimator):
    """None is expected to fail."""
    assert is_regressor(estimator)
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize("model", ["auto", "kriging", "bpnn-f", Ridge()], ids=str)
def test_the_command_gives_the_same_numbers(model):
    at = X[:20].assign(x=X.x + 30)
    keys = {"model": model, "outliers": "drop", "neighbours": 12}
    samples = X.assign(om=OM, fold=SAMPLES.index % 2)
    project = soil_project(
        samples, covariates=["clay", "kind"], at=at, folds="fold", resolution=900, **keys
    )
    expected = gengdi.compute(project | {"seed": 7}).soil.at[
        ["prediction", "std", "lower", "upper"]
    ]
    actual = SoilRegressor(seed=7, **keys).fit(X, OM).predict_with_interval(at)
    assert_array_equal(actual, expected.T)


@pytest.mark.parametrize("model", MODELS)
def test_a_pickled_model_predicts_the_same_and_the_inputs_stay_as_they_were(model):
    table, values = X.copy(), OM.to_numpy(copy=True)
    regressor = SoilRegressor(model).fit(table, values)
    expected = regressor.predict(table, return_std=True)
    assert table.equals(X) and np.array_equal(values, OM)
    values[:] = 0
    assert_array_equal(pickle.loads(pickle.dumps(regressor)).predict(X, return_std=True), expected)


def test_model_selection_in_two_processes():
    folds = KFold(3, shuffle=True, random_state=0)
    pipeline = make_pipeline(FunctionTransformer(), SoilRegressor(Ridge()))
    scores = cross_val_score(pipeline, X, OM, cv=folds, error_score="raise")
    grid = {"soilregressor__model__alpha": [1.0, 1e6]}
    search = GridSearchCV(pipeline, grid, cv=folds, n_jobs=2, error_score="raise").fit(X, OM)
    assert search.best_score_ == pytest.approx(scores.mean())
    assert search.best_estimator_.predict(X, return_std=True)[1].min() > 0


def test_lists_masked_arrays_and_other_dtypes_are_read_alike():
    def predict(table, **parameters):
        return SoilRegressor(Ridge(), **parameters).fit(table, OM.tolist()).predict(table)

    coded = X.assign(kind=X.kind.map({"旱地": 3, "水田": 8}))
    masked = np.ma.masked_equal(coded.fillna(-9999).to_numpy(), -9999)
    for actual in (
        predict(X.to_numpy().tolist()),
        predict(X.astype({"kind": "category", "clay": "Float64"})),
        predict(coded, categorical="kind"),
        predict(masked, categorical=[3]),
    ):
        assert_array_equal(actual, predict(X))


def test_an_unseen_category_and_no_rows_at_all():
    regressor = SoilRegressor("forest").fit(X, OM)
    assert np.isfinite(regressor.predict(X.assign(kind="林地"))).all()
    assert regressor.predict(X[:0]).shape == (0,)


def test_kriging_ignores_covariates_and_takes_a_fitted_variogram():
    fitted = OrdinaryKriging().fit(XY, OM)
    given = clone(OrdinaryKriging(fitted.variogram_)).fit(X, OM)
    assert_allclose(given.predict(X.assign(x=X.x + 70)), fitted.predict(XY.assign(x=X.x + 70)))


def test_batches_and_threads_change_nothing(monkeypatch):
    kriging, targets = OrdinaryKriging(neighbours=8).fit(XY, OM), XY + 70
    expected = kriging.predict(targets)
    monkeypatch.setattr(estimators, "BATCH_SIZE", 7)
    with threads.limited(3):
        assert_allclose(kriging.predict(targets), expected, rtol=1e-12)


@pytest.mark.parametrize("model", MODELS)
def test_the_fewest_samples_give_finite_predictions(model):
    assert np.isfinite(SoilRegressor(model).fit(X[:3], OM[:3]).predict_with_interval(X)).all()


def test_use_before_fit():
    with pytest.raises(NotFittedError, match="not fitted yet"):
        OrdinaryKriging().predict(XY)


@pytest.mark.parametrize(
    ("parameters", "table", "words"),
    [
        ({"model": "idw"}, X, "choose from auto, kriging"),
        ({"neighbours": 0}, X, "a count of 1 or more"),
        ({"variogram": FIXED | {"rnage": 1}}, X, "did you mean `range`"),
        ({"seed": -1}, X, "seed"),
        ({"categorical": "soil"}, X, "The columns of X are x, y, clay, kind"),
        ({"categorical": [0]}, X, "columns after x and y"),
        ({}, X[["x"]], "must be x and y in metres"),
        ({}, X[["kind", "x", "y"]], "column kind of X does not hold numbers"),
        ({}, X.assign(clay=["<0.5", "1.2"] * 30), "column clay of X does not hold numbers"),
        ({}, X.assign(y=X.y.mask(X.index == 4)), "in rows 4"),
        ({}, X.assign(x=0, y=0), "at 1 distinct location"),
    ],
)
def test_what_cannot_work_is_refused(parameters, table, words):
    with pytest.raises(InputError, match=words):
        SoilRegressor(**parameters).fit(table, OM)


def test_a_neighbourhood_too_large_to_solve_is_refused():
    table = pd.DataFrame(np.random.default_rng(0).random((600, 2)))
    with pytest.raises(InputError, match="can be up to 400"):
        OrdinaryKriging(neighbours=500).fit(table, table[0])


def test_the_step_is_planned_without_importing_scikit_learn():
    modules = ", ".join(f"gengdi.soil.{name}" for name in ("inputs", "report", "pipeline"))
    code = f"import sys, {modules}; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_masked_value_is_no_sample():
    with pytest.raises(ValueError, match="y contains NaN"):
        OrdinaryKriging().fit(XY, np.ma.masked_equal([-9999, *OM[1:]], -9999))


def test_a_fit_that_fails_leaves_no_model():
    regressor = SoilRegressor("forest").fit(X, OM)
    with pytest.raises(InputError):
        regressor.fit(X[:2], OM[:2])
    with pytest.raises(NotFittedError):
        regressor.predict(X)


@pytest.mark.parametrize("origin", [(116, 36), (36, 116)])
def test_degrees_are_warned_of(origin):
    degrees = (XY - XY.min()) / 1e5 + np.array(origin)
    with pytest.warns(UserWarning, match="look like degrees"):
        OrdinaryKriging().fit(degrees, OM)
    kriging = OrdinaryKriging().fit(XY, OM)
    with pytest.warns(UserWarning, match="look like degrees"):
        kriging.predict(degrees)
