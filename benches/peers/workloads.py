"""Shared workloads and timing harness. `python workloads.py` builds all of them.

Each workload is cached as plain .npy files under $WORKLOAD_CACHE (default
build/workload-cache), so that any language can load the same network. A unit is on
when its input is >= theta. Except in lateral-field and mlp, every sum is exact in
float32, so all peers must print the same checksum.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

CACHE = Path(os.environ.get("WORKLOAD_CACHE", "build/workload-cache"))

# Workloads differ in the shapes and element types of their arrays.
Array: TypeAlias = Any
Net = SimpleNamespace
Run = Callable[[int], Iterator[Any]]
Method = Callable[[Net, int], Run]


def distinct(rng: Generator, rows: int, k: int, n: int) -> Array:
    """rows x k integers below n, with no repeat inside a row."""
    return np.array([rng.choice(n, k, replace=False) for _ in range(rows)], np.int32)


def sparse(rng: Generator) -> dict[str, Any]:
    """Unit i reads unit src[i, k] with weight w[k]."""
    n = 100_000
    src = np.hstack([distinct(rng, n, 800, 80_000), 80_000 + distinct(rng, n, 200, 20_000)])
    return dict(
        src=src, w=np.repeat(np.array([1, -4], np.int8), [800, 200]), theta=18, y0=rng.random(n) < 0.25, steps=100
    )


def sparse_wide(rng: Generator) -> dict[str, Any]:
    n = 1_000_000
    return dict(
        src=distinct(rng, n, 16, n),
        w=np.repeat(np.array([1, -1], np.int8), 8),
        theta=1,
        y0=rng.random(n) < 0.5,
        steps=100,
    )


def dense(rng: Generator) -> dict[str, Any]:
    """Sign units (True is +1). Weights are rounded to 1/1024 to make sums exact."""
    n = 8192
    w = np.round(rng.standard_normal((n, n), np.float32) * 1024) / 1024
    return dict(w=w, theta=0, y0=rng.random(n) < 0.5, steps=200)


def hopfield(rng: Generator) -> dict[str, Any]:
    """Sign units (True is +1). Trial k starts near pattern k mod 300."""
    n, trials = 4096, 1024
    patterns = rng.choice(np.array([-1, 1], np.float32), (300, n))
    w = patterns.T @ patterns
    np.fill_diagonal(w, 0)
    y0 = patterns[np.arange(trials) % 300] > 0
    y0[np.arange(trials)[:, None], distinct(rng, trials, round(0.15 * n), n)] ^= True
    return dict(w=w, patterns=patterns, theta=0, y0=y0, steps=20)


def lateral(rng: Generator) -> dict[str, Any]:
    d = np.hypot(*np.mgrid[-7:8, -7:8])
    kernel = np.select([d <= 3, d <= 7], [2, -1]).astype(np.float32)
    return dict(kernel=kernel, theta=-31, y0=rng.random((1024, 1024)) < 0.5, steps=100)


def lateral_field(rng: Generator) -> dict[str, Any]:
    """y = logistic(kernel * y), kernel = 16 (G(2) - G(4)) on a 25 x 25 square."""
    g = np.exp(-0.5 * (np.arange(-12, 13) / np.array([[2.0], [4.0]])) ** 2)
    exc, inh = (4 * g / g.sum(1, keepdims=True)).astype(np.float32)
    return dict(
        kernel=np.outer(exc, exc) - np.outer(inh, inh),
        exc=exc,
        inh=inh,
        y0=rng.random((512, 512), np.float32),
        steps=100,
    )


def wave(rng: Generator) -> dict[str, Any]:
    """Unit i reaches dst[i, k] (-1 beyond the edge) after delay[i, k] steps."""
    ids = np.pad(np.arange(1_000_000, dtype=np.int32).reshape(1000, 1000), 1, constant_values=-1)
    dst = np.stack([ids[:-2, 1:-1], ids[1:-1, :-2], ids[1:-1, 2:], ids[2:, 1:-1]], -1).reshape(-1, 4)
    return dict(dst=dst, delay=rng.integers(1, 21, dst.shape, np.uint8), source=500_500, steps=1)


def tiny(rng: Generator) -> dict[str, Any]:
    w = rng.integers(-100, 101, (64, 64)).astype(np.int16)
    theta = np.ceil(w.sum(1) / 2).astype(np.int16)
    return dict(w=w, theta=theta, y0=rng.random(64) < 0.5, steps=1_000_000)


def perceptron(rng: Generator) -> dict[str, Any]:
    """Ten classes of noisy images: about 19% of pixels lit, grey levels k/16."""
    label = rng.integers(0, 10, 70_000)
    lit = np.clip(rng.beta(0.8, 3.5, 784) * (1 + 0.23 * rng.standard_normal((10, 784))), 0, 1)
    x: Array = rng.random((70_000, 784), np.float32) < lit.astype(np.float32)[label]
    x = x * rng.integers(8, 17, x.shape, np.uint8).astype(np.float32) / 16
    return dict(x=x[:60_000], label=label[:60_000], x_test=x[60_000:], label_test=label[60_000:], steps=5)


def mlp(rng: Generator) -> dict[str, Any]:
    """Logistic in both layers, cross-entropy, zero initial biases, samples in order."""
    data = perceptron(rng)
    w1, w2 = (rng.uniform(-0.1, 0.1, s).astype(np.float32) for s in [(784, 128), (128, 10)])
    return dict(data, w1=w1, w2=w2, rate=0.5, batch=64, steps=1)


def attractors(rng: Generator) -> dict[str, Any]:
    """Unit i reads src[i, k] with weight w[i, k]; it is bit i of a state number."""
    w = rng.choice(np.array([-3, -2, -1, 1, 2, 3], np.int8), (24, 4))
    return dict(src=distinct(rng, 24, 4, 24), w=w, theta=np.ceil(w.sum(1) / 2).astype(np.int8), steps=1)


BUILDERS = {
    f.__name__.replace("_", "-"): f
    for f in (sparse, sparse_wide, dense, hopfield, lateral, lateral_field, wave, tiny, perceptron, mlp, attractors)
}


def build(name: str) -> None:
    (CACHE / name).mkdir(parents=True, exist_ok=True)
    for key, value in BUILDERS[name](np.random.default_rng(1)).items():
        np.save(CACHE / name / f"{key}.npy", value)  # steps comes last and marks completion


def load(name: str) -> Net:
    if not (CACHE / name / "steps.npy").exists():  # in a child, to keep peak_mb honest
        subprocess.run([sys.executable, __file__, name], check=True)
    arrays = {p.stem: np.load(p) for p in (CACHE / name).glob("*.npy")}
    return SimpleNamespace(**{k: a if a.ndim else a.item() for k, a in arrays.items()})


def csr(net: Net, dtype: type = np.float32) -> Any:
    """The weight matrix of a sparse workload, one row per receiving unit."""
    from scipy.sparse import csr_array

    n, k = net.src.shape
    starts = np.arange(0, n * k + 1, k, dtype=np.int32)
    return csr_array((np.tile(net.w.astype(dtype), n), net.src.ravel(), starts), shape=(n, n))


def checksum(array: Any, dtype: type) -> str:
    return f"{zlib.crc32(np.ascontiguousarray(array, dtype).data):08x}"


def summarise(name: str, net: Net, results: Iterable[Any]) -> dict[str, Any]:
    """Reduce what a peer yields to the fields that peers are compared on."""
    if name == "wave":  # first-spike times
        [t] = results
        return dict(steps=int(t.max()), activity=float(np.mean(t >= 0)), checksum=checksum(t, np.int32))
    if name == "attractors":  # (period, basin size) pairs
        [pairs] = results
        pairs = sorted(map(tuple, pairs))
        return dict(activity=len(pairs), checksum=checksum(pairs, np.int64))
    if name in ("perceptron", "mlp"):  # a function from inputs to class scores
        [score] = results
        guess = score(net.x_test).argmax(1)
        return dict(activity=float(np.mean(guess == net.label_test)), checksum=checksum(guess, np.uint8))
    if name == "tiny":  # the whole history at once
        [ys] = results
        return dict(
            activity=round(ys.mean(), 5),
            flips=round(np.mean(ys[1:] != ys[:-1]), 5),
            checksum=checksum(ys[-1], np.uint8),
        )
    last, active, flips = net.y0 > 0.5, [], []  # the state after each step
    for y in results:
        on = y > 0.5
        active.append(np.count_nonzero(on) / on.size)
        flips.append(np.count_nonzero(on != last) / on.size)
        last = on
    return dict(activity=round(np.mean(active), 5), flips=round(np.mean(flips), 5), checksum=checksum(last, np.uint8))


def main(peer: str, version: str, methods: dict[str, list[Method]]) -> None:
    """methods[workload] lists functions f(net, threads) -> run, the default first.

    run(steps) is a generator that starts from the initial state. Only the time
    inside it counts, and a short untimed call comes first to exclude JIT.
    """
    parser = argparse.ArgumentParser()
    parser.add_argument("workload", choices=methods)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--method", help="default: the fastest general one measured")
    parser.add_argument("--repeat", type=int, default=1, help="report the best of this many runs")
    args = parser.parse_args()
    choices = {f.__name__: f for f in methods[args.workload]}
    method = args.method or next(iter(choices))
    if method not in choices:
        parser.error(f"--method must be one of {list(choices)}")
    net = load(args.workload)
    threadpool_limits(args.threads)
    start = time.perf_counter()
    run = choices[method](net, args.threads)
    build_s = time.perf_counter() - start
    if getattr(run, "warm_up", True):
        for _ in run(min(2, net.steps)):
            pass
    times = []

    def timed() -> Iterator[Any]:
        total, start = 0.0, time.perf_counter()
        for result in run(net.steps):
            total += time.perf_counter() - start
            yield result
            start = time.perf_counter()
        times.append(getattr(run, "own_time", total))

    for _ in range(args.repeat):
        summary = summarise(args.workload, net, timed())
    peak_kb = max(
        resource.getrusage(who).ru_maxrss
        for who in ([resource.RUSAGE_SELF] + [resource.RUSAGE_CHILDREN] * hasattr(run, "own_time"))
    )
    print(
        json.dumps(
            dict(
                peer=peer,
                version=version,
                workload=args.workload,
                method=method,
                threads=args.threads,
                steps=net.steps,
                build_s=round(build_s, 4),
                run_s=round(min(times), 4),
                peak_mb=peak_kb // 1024,
            )
            | summary
        )
    )


if __name__ == "__main__":
    for workload in sys.argv[1:] or BUILDERS:
        build(workload)
