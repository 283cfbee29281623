"""Hand-written Numba loops, each specialised to its workload: the strong baseline."""

from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from numba import njit, prange

import workloads
from workloads import Array, Net, Run

parallel = njit(parallel=True, fastmath=True)
serial = njit(fastmath=True)


def iterate(y0: Array, step: Callable[[Array], Array], threads: int) -> Run:
    numba.set_num_threads(threads)

    def run(steps: int) -> Iterator[Any]:
        y = y0
        for _ in range(steps):
            y = step(y)
            yield y

    return run


@parallel
def push_step(starts: Array, dst: Array, w: Array, theta: int, y: Array, sums: Array) -> Array:
    on = np.flatnonzero(y)
    for t in prange(len(sums)):
        h = sums[t]
        h[:] = 0
        for j in on[t :: len(sums)]:
            for e in range(starts[j], starts[j + 1]):
                h[dst[e]] += w[e]
    for t in range(1, len(sums)):
        sums[0] += sums[t]
    return sums[0] >= theta


def push(net: Net, threads: int) -> Run:
    """Active units add to their targets; each thread has its own accumulator."""
    w = workloads.csr(net, np.int8).tocsc()
    starts, dst = w.indptr.astype(np.uint32), w.indices.view(np.uint32)
    bound = np.abs(net.w.astype(int)).sum()
    sums = np.zeros((threads, len(net.y0)), np.int8 if bound < 128 else np.int16)
    return iterate(net.y0, lambda y: push_step(starts, dst, w.data, net.theta, y, sums), threads)


@parallel
def pull_step(src: Array, w: Array, theta: int, y: Array) -> Array:
    out = np.empty(len(y), np.uint8)
    for i in prange(len(y)):
        h = 0
        for k in range(len(w)):
            h += w[k] * y[src[i, k]]
        out[i] = h >= theta
    return out


def pull(net: Net, threads: int) -> Run:
    src = net.src.view(np.uint32)  # unsigned indices skip Numba's wrap-around test
    return iterate(net.y0.view(np.uint8), lambda y: pull_step(src, net.w, net.theta, y), threads)


@parallel
def add_rows(wt: Array, rows: Array, sums: Array) -> None:
    for t in prange(len(sums)):
        h = sums[t]
        h[:] = 0
        mine = rows[t :: len(sums)]
        bulk = len(mine) // 4 * 4
        for k in range(0, bulk, 4):
            a, b, c, d = wt[mine[k]], wt[mine[k + 1]], wt[mine[k + 2]], wt[mine[k + 3]]
            for i in range(len(h)):
                h[i] += a[i] + b[i] + c[i] + d[i]
        for j in mine[bulk:]:
            for i in range(len(h)):
                h[i] += wt[j, i]


def active_rows(net: Net, threads: int) -> Run:
    """With s = 2y - 1, W s >= 0 is W y >= sum(W) / 2: half of the weights are read."""
    wt, half = net.w.T.copy(), net.w.sum(1) / 2
    sums = np.zeros((threads, len(wt)), np.float32)

    def step(y: Array) -> Array:
        add_rows(wt, np.flatnonzero(y), sums)
        return sums.sum(0) >= half

    return iterate(net.y0, step, threads)


@parallel
def flips_step(wt2: Array, h: Array, y: Array, moving: Array) -> None:
    for k in prange(len(y)):
        if moving[k]:
            hk, yk = h[k], y[k]
            flipped = np.flatnonzero((hk >= 0) != yk)
            moving[k] = len(flipped) > 0
            for j in flipped:
                yk[j] = not yk[j]
                row = wt2[j]
                if yk[j]:
                    for i in range(len(hk)):
                        hk[i] += row[i]
                else:
                    for i in range(len(hk)):
                        hk[i] -= row[i]


def push_flips(net: Net, threads: int) -> Run:
    """One BLAS product for the first input; after that only flips update it (int16)."""
    numba.set_num_threads(threads)
    wt2 = np.ascontiguousarray(2 * net.w.T, np.int16)

    def run(steps: int) -> Iterator[Any]:
        y, moving = net.y0.copy(), np.ones(len(net.y0), bool)
        h = ((y.astype(np.float32) * 2 - 1) @ net.w.T).astype(np.int16)
        for _ in range(steps):
            flips_step(wt2, h, y, moving)
            yield y

    return run


@parallel
def discs_step(y: Array, inner: Array, outer: Array, theta: int) -> Array:
    """Input = 3 (inner disc) - (outer disc), from horizontal sums of each half-width."""
    n, r = len(y), len(outer) // 2
    out = np.empty((n, n), np.uint8)
    for band in prange(n // 128):
        runs = np.empty((16, r + 1, n), np.uint8)  # a ring of rows
        row, small, big = np.empty(n + 2 * r, np.uint8), np.empty(n, np.uint8), np.empty(n, np.uint8)
        for i in range(band * 128 - r, band * 128 + 128 + r):
            source, ring = y[i % n], runs[i % 16]
            middle, first = row[r:], ring[0]
            for x in range(n):
                middle[x] = first[x] = source[x]
            for x in range(r):
                row[x], row[n + r + x] = source[n - r + x], source[x]
            for k in range(1, r + 1):
                left, right, narrow, wide = row[r - k :], row[r + k :], ring[k - 1], ring[k]
                for x in range(n):
                    wide[x] = narrow[x] + left[x] + right[x]
            if i - r >= band * 128:
                for total, widths in ((small, inner), (big, outer)):
                    total[:] = 0
                    for d in range(len(widths)):
                        part = runs[(i - r + d - len(widths) // 2) % 16, widths[d]]
                        for x in range(n):
                            total[x] += part[x]
                result = out[i - r]
                for x in range(n):
                    result[x] = np.int16(3 * small[x] - big[x]) >= np.int16(theta)
    return out


def row_sums(net: Net, threads: int) -> Run:
    """Recomputes every unit at every step, so it gains nothing when the pattern freezes."""
    inner, outer = ((net.kernel[4:-4] > 0).sum(1) // 2, (net.kernel != 0).sum(1) // 2)
    return iterate(net.y0.view(np.uint8), lambda y: discs_step(y, inner, outer, net.theta), threads)


@serial
def axpy(out: Array, a: np.float32, x: Array) -> None:
    for i in range(len(out)):
        out[i] += a * x[i]


@parallel
def dog_input(y: Array, exc: Array, inh: Array) -> Array:
    n, r = len(y), len(exc) // 2
    h = np.zeros((n, n), np.float32)
    for i in prange(n):
        row = np.empty(n + 2 * r, np.float32)
        for g, sign in ((exc, np.float32(1)), (inh, np.float32(-1))):
            row[:] = 0
            for d in range(len(g)):
                axpy(row[r : n + r], g[d], y[(i + d - r) % n])
            for x in range(r):
                row[x], row[n + r + x] = row[n + x], row[r + x]
            for d in range(len(g)):
                axpy(h[i], sign * g[d], row[d:])
    return h


def separable(net: Net, threads: int) -> Run:
    """The exponential is left to NumPy, whose exp is vectorised."""
    return iterate(net.y0, lambda y: 1 / (1 + np.exp(-dog_input(y, net.exc, net.inh))), threads)


@njit
def first_spikes(dst: Array, delay: Array, source: int) -> Array:
    time = np.full(len(dst), 2**30, np.int32)
    buckets, sizes = np.empty((32, len(dst)), np.uint32), np.zeros(32, np.int64)
    time[source], buckets[0, 0], sizes[0], t = 0, source, 1, 0
    while sizes.any():
        for i in buckets[t & 31, : sizes[t & 31]]:
            if time[i] == t:
                for k in range(4):
                    j, arrival = dst[i, k], t + delay[i, k]
                    if j >= 0 and arrival < time[j]:
                        time[j] = arrival
                        buckets[arrival & 31, sizes[arrival & 31]] = j
                        sizes[arrival & 31] += 1
        sizes[t & 31] = 0
        t += 1
    return time


@njit
def tiny_history(wt: Array, theta: Array, y: Array, steps: int) -> Array:
    ys, h = np.empty((steps, 64), np.uint8), np.empty(64, np.int16)
    for t in range(steps):
        h[:] = 0
        for j in range(64):
            on = np.int16(y[j])
            for i in range(64):
                h[i] += wt[j, i] * on
        for i in range(64):
            y[i] = ys[t, i] = h[i] >= theta[i]
    return ys


def once(function: Callable[[int], Any]) -> Run:
    def run(steps: int) -> Iterator[Any]:
        yield function(steps)

    return run


def bucket_queue(net: Net, threads: int) -> Run:
    return once(lambda steps: first_spikes(net.dst, net.delay, net.source))


def small_loop(net: Net, threads: int) -> Run:
    wt = net.w.T.copy()
    return once(lambda steps: tiny_history(wt, net.theta, net.y0.astype(np.uint8), steps))


@parallel
def train_units(x: Array, label: Array, epochs: int, threads: int) -> tuple[Array, Array]:
    """As scikit-learn does, learn whenever target * input <= 0."""
    w, bias = np.zeros((10, x.shape[1]), np.float32), np.zeros(10, np.float32)
    for t in prange(threads):
        for _ in range(epochs):
            for s in range(len(x)):
                for c in range(10 * t // threads, 10 * (t + 1) // threads):
                    h, target = bias[c], np.float32(1 if label[s] == c else -1)
                    for i in range(x.shape[1]):
                        h += w[c, i] * x[s, i]
                    if target * h <= 0:
                        axpy(w[c], target, x[s])
                        bias[c] += target
    return w, bias


def perceptron_rule(net: Net, threads: int) -> Run:
    numba.set_num_threads(threads)

    def train(epochs: int) -> Callable[[Array], Array]:
        w, bias = train_units(net.x, net.label, epochs, threads)
        return lambda x: x @ w.T + bias

    return once(train)


@serial
def train_mlp(
    inputs: Array, target: Array, w1: Array, w2: Array, rate: float, batch: int, epochs: int
) -> tuple[Array, Array, Array, Array]:
    b1, b2, one = np.zeros(128, np.float32), np.zeros(10, np.float32), np.float32(1)
    for _ in range(epochs):
        for i in range(0, len(inputs), batch):
            x = inputs[i : i + batch]
            h = one / (one + np.exp(-(x @ w1 + b1)))
            d2 = (one / (one + np.exp(-(h @ w2 + b2))) - target[i : i + batch]) * np.float32(rate / len(x))
            d1 = (d2 @ w2.T) * h * (one - h)
            axpy(w2.ravel(), -one, (h.T @ d2).ravel())
            axpy(w1.ravel(), -one, (x.T @ d1).ravel())
            for s in range(len(x)):
                axpy(b2, -one, d2[s])
                axpy(b1, -one, d1[s])
    return w1, b1, w2, b2


def sgd(net: Net, threads: int) -> Run:
    import scipy.linalg  # noqa: F401 (the BLAS behind Numba's @ must be loaded to be limited)

    workloads.threadpool_limits(threads)
    target = np.eye(10, dtype=np.float32)[net.label]

    def train(epochs: int) -> Callable[[Array], Array]:
        w1, b1, w2, b2 = train_mlp(net.x, target, net.w1.copy(), net.w2.copy(), net.rate, net.batch, epochs)
        return lambda x: (1 / (1 + np.exp(-(x @ w1 + b1)))) @ w2 + b2

    return once(train)


@parallel
def successors(low: Array, high: Array) -> Array:
    """Unit i is on when low[i, lower 12 bits] + high[i, upper 12 bits] >= 0."""
    after = np.zeros((4096, 4096), np.uint32)
    for upper in prange(4096):
        row = after[upper]
        for i in range(24):
            part, need, bit = low[i], -high[i, upper], np.uint32(1 << i)
            for lower in range(4096):
                row[lower] |= bit if part[lower] >= need else np.uint32(0)
    return after.ravel()


@njit
def basins(after: Array) -> list[tuple[int, int]]:
    """Label each state with its attractor; 0 is unseen and -1 is on the current path."""
    label, periods = np.zeros(len(after), np.int32), [0]
    for start in range(len(after)):
        s = np.uint32(start)
        while label[s] == 0:
            label[s], s = -1, after[s]
        found = label[s]
        if found < 0:
            found, period, other = len(periods), 1, after[s]
            while other != s:
                period, other = period + 1, after[other]
            periods.append(period)
        s = np.uint32(start)
        while label[s] < 0:
            label[s], s = found, after[s]
    sizes = np.bincount(label)
    return [(periods[a], sizes[a]) for a in range(1, len(periods))]


def exhaustive(net: Net, threads: int) -> Run:
    numba.set_num_threads(threads)
    w = np.zeros((24, 24), int)
    np.put_along_axis(w, net.src, net.w, 1)
    bits = np.arange(4096) >> np.arange(12)[:, None] & 1
    low, high = (w[:, :12] @ bits).astype(np.int8), (w[:, 12:] @ bits - net.theta[:, None]).astype(np.int8)
    return once(lambda steps: basins(successors(low, high)))


if __name__ == "__main__":
    workloads.main(
        "numba",
        numba.__version__,
        {
            "sparse": [push, pull],
            "sparse-wide": [pull, push],
            "dense": [active_rows],
            "hopfield": [push_flips],
            "lateral": [row_sums],
            "lateral-field": [separable],
            "wave": [bucket_queue],
            "tiny": [small_loop],
            "perceptron": [perceptron_rule],
            "mlp": [sgd],
            "attractors": [exhaustive],
        },
    )
