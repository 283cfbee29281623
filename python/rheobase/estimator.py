"""The perceptron, for scikit-learn."""

import warnings
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .errors import InputError, optional, refusal
from .model import Model

optional("sklearn")

from scipy import sparse  # noqa: E402
from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.exceptions import ConvergenceWarning  # noqa: E402
from sklearn.utils import Tags, check_random_state  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

# Training holds several dense copies of the examples, at 8 bytes a value.
MAX_SPARSE_CELLS = 1 << 27


class Perceptron(ClassifierMixin, BaseEstimator):
    """Rosenblatt's perceptron, trained in exact decimals; one unit against the rest for each of several classes.

    It stops after an epoch with no error. If none comes, it keeps the best weights that any epoch ended with, and
    tries to prove whether the classes are separable. It then raises a `ConvergenceWarning`.

    Parameters
    ----------
    rate : float, default=1.0
        The learning rate.
    epochs : int, default=1000
        The most passes over the examples.
    margin : float, default=0.0
        An example whose score is this near to 0 counts as wrong.
    order : {"random", "given"}, default="random"
        A fresh order of the examples in each epoch, or theirs.
    learn_threshold : bool, default=True
        Whether there is an intercept.
    random_state : int, RandomState or None, default=1
        Decides the random order. An integer is the model's `seed`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) for two classes, else (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The thresholds, negated.
    n_iter_ : int
        The epochs done, the one with no error included.
    converged_ : bool
    separable_ : bool or None
        Whether any weights get all examples right, if that is known.
    model_ : Model
        The trained network. Its classes are the indices of `classes_`. Where `rate` has over nine digits, its
        weights are those of the rate rounded to six.

    Examples
    --------
    >>> Perceptron().fit([[0, 0], [0, 1], [1, 0], [1, 1]], ["no", "no", "no", "yes"]).predict([[1, 1]]).tolist()
    ['yes']
    """

    def __init__(
        self,
        *,
        rate: float = 1.0,
        epochs: int = 1000,
        margin: float = 0.0,
        order: Literal["random", "given"] = "random",
        learn_threshold: bool = True,
        random_state: int | np.random.RandomState | None = 1,
    ) -> None:
        self.rate = rate
        self.epochs = epochs
        self.margin = margin
        self.order = order
        self.learn_threshold = learn_threshold
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any) -> "Perceptron":
        """Learns from zero weights, with a row of `X` and a class in `y` for each example."""
        X, y = validate_data(self, X, y, accept_sparse="csr")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("the examples are all of one class, and a classifier needs at least two")
        shape = (1 if len(self.classes_) == 2 else len(self.classes_), X.shape[1])
        seed = self.random_state
        keys = {key: getattr(self, key) for key in ("rate", "epochs", "margin", "order", "learn_threshold")}
        tables = {
            "run": {"seed": seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)},
            "population": {
                "x": {"model": "input", "size": shape[1]},
                "y": {"model": "threshold", "size": shape[0], "threshold": 0, "tie": "silent"},
            },
            "projection": {"xy": {"from": "x", "to": "y", "connect": "all_to_all", "weight": 0, "delay": 0}},
            "train": {"rule": "perceptron", "data": (_to_dense(X), codes), **keys},
        }
        report = Model(tables).train()
        # Without the examples, which a fitted estimator should not carry about.
        self.model_ = Model._of(report.model._core.without_examples())
        synapses = self.model_.synapses("xy")
        self.coef_ = np.zeros(shape)
        # From zero, the weights are proportional to the rate, which training may have rounded.
        rate_ratio = float(self.rate) / report.rate
        self.coef_[synapses["target"], synapses["source"]] = synapses["weight"] * rate_ratio
        self.intercept_ = 0 - self.model_.thresholds("y") * rate_ratio
        self.n_iter_, self.converged_, self.separable_ = report.epochs, report.converged, report.separable
        if not self.converged_:
            advice = "the classes are not linearly separable" if self.separable_ is False else "more `epochs` may help"
            message = f"the perceptron did not converge in {self.n_iter_} epochs; {advice}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The net input less the threshold, in floats: for the second of two classes, or for each of more."""
        _, scores = self._scored(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _scored(self, X: Any) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """The examples as a checked array, and each unit's score for them."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, accept_sparse="csr")
        return X, X @ self.coef_.T + self.intercept_

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row: the one with the highest score. Near ties are decided in exact decimals."""
        X, scores = self._scored(X)
        scores = np.column_stack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores
        codes, (second, first) = scores.argmax(axis=1), np.sort(scores, axis=1)[:, -2:].T
        # Each term is rounded as an input, as a weight, and in the sum.
        noise = np.finfo(X.dtype if X.dtype.kind == "f" else float).eps + (X.shape[1] + 2) * np.finfo(float).eps
        size = abs(X.astype(float, copy=False)) @ np.abs(self.coef_).max(axis=0) + np.abs(self.intercept_).max()
        if (near := first - second < 2 * noise * size).any():
            codes[near] = self.model_.predict(_to_dense(X[near])).ravel().astype(float)
        return self.classes_[codes]


def _to_dense(X: Any) -> NDArray[Any]:
    if not sparse.issparse(X):
        return np.asarray(X)
    if X.shape[0] * X.shape[1] > MAX_SPARSE_CELLS:
        message = (
            f"`X` has the shape {X.shape}, and a sparse matrix may have {MAX_SPARSE_CELLS:,} cells, zeros included"
        )
        raise refusal(message, "select fewer features, as with `SelectKBest`")
    return np.asarray(X.toarray())
