"""scikit-learn's Perceptron and MLPClassifier, in float32 and without shuffling."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sklearn
from sklearn.linear_model import Perceptron
from sklearn.neural_network import MLPClassifier

import workloads
from workloads import Net, Run

sklearn.set_config(assume_finite=True)


def perceptron(net: Net, threads: int) -> Run:
    def run(epochs: int) -> Iterator[Any]:
        model = Perceptron(max_iter=epochs, tol=None, shuffle=False, n_jobs=threads)
        yield model.fit(net.x, net.label).decision_function

    return run


def mlp(net: Net, threads: int) -> Run:
    target = np.eye(10, dtype=bool)[net.label]  # one-hot targets give logistic outputs, not softmax

    def run(epochs: int) -> Iterator[Any]:
        model = MLPClassifier(
            (128,),
            "logistic",
            solver="sgd",
            alpha=0,
            batch_size=net.batch,
            shuffle=False,
            learning_rate_init=net.rate,
            momentum=0,
            nesterovs_momentum=False,
        )
        model.partial_fit(net.x[: net.batch], target[: net.batch], classes=np.arange(10))  # allocates
        for array, value in zip(model.coefs_ + model.intercepts_, (net.w1, net.w2, 0, 0)):
            array[:] = value
        for _ in range(epochs):
            model.partial_fit(net.x, target)
        yield model.predict_proba

    return run


if __name__ == "__main__":
    workloads.main("sklearn", sklearn.__version__, {"perceptron": [perceptron], "mlp": [mlp]})
