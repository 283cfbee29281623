"""Small networks, each as a model's text beside what NumPy makes of it."""

from collections.abc import Callable
from dataclasses import dataclass

import h5py
import numpy as np

Run = Callable[..., h5py.File]


@dataclass
class Recurrent:
    """A population `cells` with random whole weights, which keep it changing and its sums exact."""

    model: str = "threshold"
    size: int = 13
    steps: int = 20

    def __post_init__(self) -> None:
        rng = np.random.default_rng(self.size)
        self.off = -1 if self.model == "sign" else 0
        self.weights = rng.integers(-9, 10, (self.size, self.size))
        self.threshold = self.weights.sum(axis=1) * (1 + self.off) // 2
        self.initial = rng.choice([self.off, 1], self.size)

    def text(self, record: str = '["output"]') -> str:
        return f"""
            [run]
            steps = {self.steps}

            [population.cells]
            model = "{self.model}"
            size = {self.size}
            threshold = {self.threshold.tolist()}
            initial = {self.initial.tolist()}
            record = {record}

            [projection.loop]
            from = "cells"
            to = "cells"
            connect = {{ matrix = {{ rows = "target", values = {self.weights.tolist()} }} }}
        """

    def output(self) -> np.ndarray:
        rows = [self.initial]
        for _ in range(self.steps):
            rows.append(np.where(self.weights @ rows[-1] >= self.threshold, 1, self.off))
        return np.array(rows)


@dataclass
class Driven:
    """A population `cells` of integrate-and-fire neurons under constant drives, at 0.1 ms a step."""

    drives: tuple[float, ...] = (10, 25, 40, 40, 100)
    steps: int = 1000

    def text(self) -> str:
        return f"""
            [run]
            dt = "0.1 ms"
            duration = "{self.steps} steps"

            [population.cells]
            model = "lif"
            size = {len(self.drives)}
            tau = "10 ms"
            threshold = 20
            drive = {list(self.drives)}
            record = ["spikes", "potential"]
        """

    def potential_and_fired(self) -> tuple[np.ndarray, np.ndarray]:
        drives = np.array(self.drives)
        potential = np.zeros((self.steps + 1, len(drives)))
        fired = np.zeros(potential.shape, bool)
        for t in range(1, self.steps + 1):
            free = drives + (potential[t - 1] - drives) * np.exp(-0.1 / 10)
            fired[t] = free >= 20
            potential[t] = np.where(fired[t], 0, free)
        return potential, fired


# Ten inputs that are each on at half of the steps: the simplest model that differs between trials.
COINS = """
    [run]
    steps = 30

    [population.coins]
    model = "input"
    size = 10
    rate = 0.5
    record = ["output", "spikes"]
"""
