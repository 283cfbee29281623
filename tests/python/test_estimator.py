"""`Perceptron` is a scikit-learn estimator, and learns what scikit-learn's own does."""

import pickle

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from rheobase import InputError, Perceptron


@pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::sklearn.exceptions.SkipTestWarning"
)
def test_scikit_learns_checks() -> None:
    assert "passed" in {result["status"] for result in check_estimator(Perceptron())}


def test_the_weights_are_scikit_learns() -> None:
    X, y = datasets.load_digits(n_class=3, return_X_y=True)
    ours = Perceptron(order="given").fit(X, y)
    theirs = linear_model.Perceptron(shuffle=False, tol=None, max_iter=ours.n_iter_).fit(X, y)
    assert ours.converged_ and ours.separable_
    assert np.array_equal(ours.coef_, theirs.coef_) and np.array_equal(ours.intercept_, theirs.intercept_)
    assert np.array_equal(ours.model_.predict(X).astype(int), ours.predict(X))
    assert len(pickle.dumps(ours)) < X.nbytes / 10


def test_the_verdict() -> None:
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    with pytest.warns(ConvergenceWarning, match="not linearly separable"):
        assert Perceptron().fit(X, [0, 1, 1, 0]).separable_ is False
    with pytest.warns(ConvergenceWarning):
        assert Perceptron(epochs=1, order="given").fit(X, [0, 0, 0, 1]).separable_
    with pytest.raises(InputError, match="`rate` must be above 0"):
        Perceptron(rate=0).fit(X, [0, 0, 0, 1])


def test_a_tie_is_decided_in_decimals() -> None:
    fitted = Perceptron(order="given", learn_threshold=False).fit([[1, 1, -1], [-1, -1, 1]], [1, 0])
    assert fitted.coef_.tolist() == [[1, 1, -1]]
    # In floats, 0.1 + 0.2 - 0.3 is above 0.
    assert fitted.predict([[0.1, 0.2, 0.3], [0.1, 0.2, 0.29]]).tolist() == [0, 1]


@pytest.mark.parametrize("magnitude", [1, 1e3, 1e-2])
def test_rates_of_a_random_search_give_scikit_learns_weights(magnitude: float) -> None:
    X, y = datasets.make_blobs(60, 4, centers=2, cluster_std=3, random_state=1)
    X *= magnitude
    for rate in stats.loguniform(1e-8, 1e2).rvs(10, random_state=0):
        ours = Perceptron(rate=rate, order="given").fit(X, y)
        theirs = linear_model.Perceptron(eta0=rate, shuffle=False, tol=None, max_iter=ours.n_iter_).fit(X, y)
        assert ours.score(X, y) == 1 and np.array_equal(ours.model_.predict(X).ravel().astype(float), y)
        np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-9 * np.abs(theirs.coef_).max(), rtol=0)
        np.testing.assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-9, atol=1e-12 * rate)


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_input_gives_the_dense_result(container: type) -> None:
    X, y = datasets.load_digits(n_class=3, return_X_y=True)
    expected, found = Perceptron().fit(X, y), Perceptron().fit(container(X), y)
    assert np.array_equal(found.coef_, expected.coef_) and np.array_equal(found.predict(container(X)), y)
    assert np.array_equal(found.decision_function(container(X)), expected.decision_function(X))
    with pytest.raises(InputError, match="fewer features"):
        Perceptron().fit(container((4, 10**8)), [0, 1, 0, 1])
