"""The synapses of a drawn model, as a user of SciPy would hold them. Each way maps past outputs to input."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft
from scipy import ndimage, sparse

from .models import GRADED, LATERAL, Spec

Array = Any
# From the outputs at each delay of the model, shortest first.
Product = Callable[[Array], Array]


def pairs(spec: Spec, rng: np.random.Generator) -> tuple[Array, Array]:
    """Targets and sources. A pair may repeat, which changes neither the cost nor, much, the activity."""
    units, count = spec.units, spec.units * spec.inputs
    each = np.arange(units, dtype=np.int32)
    if spec.rule == "one_to_one":
        return each, each
    if spec.rule == "all_to_all":
        return each.repeat(units), np.tile(each, units)
    if spec.rule in [*LATERAL, "within"]:
        offsets = np.argwhere(spec.kernel) - spec.radius
        sources = np.stack([np.roll(each.reshape(spec.shape), -by, (0, 1)).ravel() for by in offsets], 1).ravel()
        kept = rng.random(len(sources), np.float32) < 0.5 if spec.rule == "within" else slice(None)
        return each.repeat(len(offsets))[kept], sources[kept]
    drawn = rng.integers(units, size=count, dtype=np.int32)
    if spec.rule == "fixed_outdegree":
        return drawn, each.repeat(spec.inputs)
    degrees = spec.inputs if spec.rule == "fixed_indegree" else rng.poisson(spec.inputs, units)
    targets = each.repeat(degrees)
    return targets, np.resize(drawn, len(targets))


def matrix(spec: Spec, rng: np.random.Generator) -> Array:
    """A row for each target, and a column for each delay and source."""
    if spec.rule == "hebbian":
        patterns = hebbian(spec, rng)
        return sparse.csr_array(
            (patterns.T @ patterns - spec.inputs * np.eye(spec.units, dtype=np.float32)) / spec.units
        )
    targets, sources = pairs(spec, rng)
    count, delays = len(targets), spec.delays[1] - spec.delays[0] + 1
    weights: Array
    if spec.rule in LATERAL:
        weights = np.tile(np.extract(spec.kernel, spec.kernel), spec.units)
    elif spec.weights == "shared":
        weights = np.ones(count, np.float32)
    else:
        weights = rng.standard_normal(count, np.float32)
        weights = np.sign(weights) if spec.weights == "choice" else weights
    columns = sources + spec.units * rng.integers(delays, size=count, dtype=np.int32) if delays > 1 else sources
    values = (weights * spec.weight).astype(np.float32)
    return sparse.csr_array((values, (targets, columns)), shape=(spec.units, spec.units * delays))


def hebbian(spec: Spec, rng: np.random.Generator) -> Array:
    return rng.choice(np.array([-1, 1], np.float32), (spec.inputs, spec.units))


def filters(spec: Spec) -> list[Product]:
    kernel = np.array(spec.kernel, np.float32) * spec.weight
    padded = np.zeros(spec.shape, np.float32)
    padded[: len(kernel), : len(kernel)] = kernel[::-1, ::-1]
    spectrum = scipy.fft.rfft2(np.roll(padded, -spec.radius, (0, 1)))

    def fft(y: Array) -> Array:
        return scipy.fft.irfft2(scipy.fft.rfft2(y.reshape(spec.shape)) * spectrum, spec.shape).ravel()

    def direct(y: Array) -> Array:
        return ndimage.correlate(y.reshape(spec.shape), kernel, mode="wrap").ravel()

    return [fft, direct] if spec.radius <= 3 else [fft]


def products(spec: Spec, rng: np.random.Generator) -> list[Product]:
    """Every plain way to compute the input."""
    weight = spec.weight
    if spec.rule in LATERAL:
        return filters(spec)
    if spec.rule == "hebbian":
        patterns = hebbian(spec, rng)
        return [lambda y: ((patterns @ y) @ patterns - spec.inputs * y) / spec.units]
    if spec.rule == "all_to_all" and spec.weights == "shared":
        return [lambda y: np.full_like(y, weight * y.sum())]
    rows = matrix(spec, rng)
    if spec.rule == "one_to_one":
        diagonal = rows.diagonal()
        return [lambda y: diagonal * y]
    ways: list[Product] = [rows.dot]
    if rows.nnz > 0.05 * rows.shape[0] * rows.shape[1] or rows.shape[0] * rows.shape[1] < 1e5:
        ways.append(rows.toarray().dot)
    if spec.kind not in [*GRADED, "sign"]:
        columns = rows.tocsc()

        def from_active(y: Array) -> Array:
            active = np.flatnonzero(y)
            return columns[:, active] @ y[active]

        ways.append(from_active)
    return ways
