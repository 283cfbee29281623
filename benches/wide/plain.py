"""A drawn model in plain NumPy and SciPy: one vectorised statement for each thing that a step does."""

import math
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit

from .models import GRADED, INTERVAL, REFRACTORY, SPIKING, TAU, TAU_SYN, Spec
from .synapses import Array, Product, matrix, products

# From the step, the input and the last output, to the new output and the potential.
Update = Callable[[int, Array, Array], tuple[Array, Array]]


def spiking(spec: Spec, rng: np.random.Generator, threshold: Array) -> Update:
    v, g, free_at = rng.uniform(0, 20, spec.units), np.zeros(spec.units), np.zeros(spec.units, int)
    kept, decay = math.exp(-1 / TAU), math.exp(-1 / TAU_SYN)
    drive, rate = (0, spec.push / TAU / 0.1) if spec.drive == "noise" else (spec.push, 0)

    def update(step: int, net: Array, _: Array) -> tuple[Array, Array]:
        nonlocal v, g
        if spec.kind == "lif-cond":
            goal = (drive - 10 * g) / (1 + g)
            v = goal + (v - goal) * np.exp(-(1 + g) / TAU)
        else:
            v *= kept
            v += drive * (1 - kept) + (net if spec.kind == "lif" else g * (TAU_SYN / (TAU - TAU_SYN) * (kept - decay)))
        if spec.kind != "lif":
            g = g * decay + net
        if rate:
            v += 0.1 * rng.poisson(rate, spec.units)
        v[free_at > step] = 0
        spikes = v >= threshold
        v[spikes], free_at[spikes] = 0, step + REFRACTORY + 1
        return spikes, v

    return update


def graded(spec: Spec, threshold: Array) -> Update:
    transfers: dict[str, Callable[[Array], Array]] = {
        "tanh": np.tanh,
        "logistic": expit,
        "relu": lambda u: np.maximum(0.6 * u, 0),
        "gaussian": lambda u: np.exp(-u * u),
    }
    transfer, share = transfers[spec.kind], -math.expm1(-1 / 5)
    return lambda _, net, y: (y + (transfer(net - threshold) - y) * share, net)


def binary(spec: Spec, rng: np.random.Generator, threshold: Array, first: Array) -> Update:
    free_at, winners = np.where(first > 0, REFRACTORY + 1, 0), math.ceil(spec.units * spec.activity / 2)

    def update(step: int, net: Array, y: Array) -> tuple[Array, Array]:
        if spec.kind == "temperature":
            return rng.random(spec.units, np.float32) < expit((net - threshold) / 0.3), net
        on = net >= threshold
        if spec.kind == "sign":
            on = on * np.float32(2) - 1
        elif spec.kind == "refractory":
            on &= free_at <= step
            free_at[on] = step + REFRACTORY + 1
        elif spec.kind == "winners":
            on[np.argpartition(threshold - net, winners)[winners:]] = False
        elif spec.kind == "poisson":
            on = np.where(rng.random(spec.units, np.float32) < -math.expm1(-1 / INTERVAL), on, y)
        return on, net

    return update


def in_turn(spec: Spec, rng: np.random.Generator, threshold: Array, rows: Array) -> Update:
    """Its `net` holds only the noise: the synapses are summed unit by unit."""
    starts, sources, weights = rows.indptr.tolist(), rows.indices, rows.data

    def update(_: int, net: Array, y: Array) -> tuple[Array, Array]:
        y, levels = y.copy(), (threshold - net).tolist()
        for unit in rng.permutation(spec.units).tolist() if spec.kind == "random" else range(spec.units):
            row = slice(starts[unit], starts[unit + 1])
            y[unit] = weights[row].dot(y[sources[row]]) >= levels[unit]
        return y, net

    return update


def run(spec: Spec, product: Product, rows: Array, steps: int) -> tuple[float, float]:
    """The seconds that it takes, from the initial state to the saved record, and the mean activity."""
    rng, units, (shortest, longest) = np.random.default_rng(2), spec.units, spec.delays
    threshold = spec.threshold + (rng.standard_normal(units, np.float32) if spec.drive == "spread" else np.float32(0))
    started = time.perf_counter()
    y: Array = rng.random(units, np.float32)
    if spec.kind in SPIKING:
        y, update = 0 * y, spiking(spec, rng, threshold)
    elif spec.kind in GRADED:
        update = graded(spec, threshold)
    else:
        y = (y < spec.activity) * np.float32(1 + (spec.kind == "sign")) - (spec.kind == "sign")
        update = binary(spec, rng, threshold, y) if rows is None else in_turn(spec, rng, threshold, rows)
    # Newest first. Where delays vary each output stands twice, so that those of all delays are one slice.
    kept = np.float32 if spec.kind in GRADED else np.float64  # as in our traces
    past, records, total, counting = np.zeros((2 * longest, units), np.float32), [], 0.0, 0.0
    for step in range(1, steps + 1):
        at = -step % longest
        past[at] = y
        if shortest < longest:
            past[at + longest] = y
        net = product(
            past[at + shortest - 1 : at + longest].ravel() if shortest < longest else past[(at - 1) % longest]
        )
        if spec.drive == "noise" and spec.kind not in SPIKING:
            net = net + rng.standard_normal(units, np.float32)
        y, potential = update(step, net, y)
        if spec.record != "none":
            row = potential.astype(kept) if spec.record == "potential" else y
            records.append(np.flatnonzero(row) if spec.record == "spikes" else row)
        # The check is no part of the model, so it is not timed.
        counted = time.perf_counter()
        total += y.sum(dtype=float) if spec.kind in GRADED else np.count_nonzero(y > 0)
        counting += time.perf_counter() - counted
    if records:
        with tempfile.TemporaryFile() as file:
            np.save(file, np.concatenate(records))
    return time.perf_counter() - started - counting, total / steps / units


def fastest(spec: Spec) -> Callable[[int], tuple[float, float]]:
    """A run of so many steps, with the way of holding synapses that a short trial finds fastest."""
    rng = np.random.default_rng(1)
    if spec.kind in ("sequential", "random"):
        return partial(run, spec, np.zeros_like, matrix(spec, rng))
    ways = [partial(run, spec, product, None) for product in products(spec, rng)]
    return ways[0] if len(ways) == 1 else min(ways, key=lambda way: way(max(3, spec.steps // 10))[0])
