"""NumPy, SciPy and OpenCV: library calls only."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np
import scipy
import scipy.fft
from scipy.sparse import csgraph, csr_array
from scipy.special import expit

import workloads
from workloads import Array, Net, Run


def iterate(y0: Array, step: Callable[[Array], Array]) -> Run:
    def run(steps: int) -> Iterator[Any]:
        y = y0
        for _ in range(steps):
            y = step(y)
            yield y

    return run


def row_blocks(net: Net, threads: int, dtype: type) -> list[Any]:
    """SciPy's sparse kernels are serial but release the GIL: one block per thread."""
    w = workloads.csr(net, dtype)
    cuts = np.linspace(0, w.shape[0], threads + 1, dtype=int)
    return [w[a:b] for a, b in zip(cuts, cuts[1:])] if threads > 1 else [w]


def csr(net: Net, threads: int, dtype: type = np.float32) -> Run:
    blocks, pool = row_blocks(net, threads, dtype), ThreadPoolExecutor(threads)

    def step(y: Array) -> Array:
        x = y.astype(dtype)
        return np.concatenate(list(pool.map(lambda w: w @ x >= net.theta, blocks)))

    return iterate(net.y0, step)


def csr_int16(net: Net, threads: int) -> Run:
    return csr(net, threads, np.int16)


def csc_active(net: Net, threads: int) -> Run:
    blocks = [w.tocsc() for w in row_blocks(net, threads, np.int16)]
    pool = ThreadPoolExecutor(threads)

    def step(y: Array) -> Array:
        on = np.flatnonzero(y)
        ones = np.ones(len(on), np.int16)
        return np.concatenate(list(pool.map(lambda w: w[:, on] @ ones >= net.theta, blocks)))

    return iterate(net.y0, step)


def sign(y: Array) -> Array:
    return y.astype(np.float32) * 2 - 1


def blas(net: Net, threads: int) -> Run:
    return iterate(net.y0, lambda y: sign(y) @ net.w.T >= 0)


def low_rank(net: Net, threads: int) -> Run:
    """Hebbian weights only: W = P'P - 300 I is never formed."""
    p = net.patterns

    def step(y: Array) -> Array:
        s = sign(y)
        return (s @ p.T) @ p >= len(p) * s

    return iterate(net.y0, step)


def on_torus(y: Array, radius: int, apply: Callable[[Array], Array]) -> Array:
    """OpenCV's filters cannot wrap, so pad first."""
    padded = cv2.copyMakeBorder(y, *[radius] * 4, cv2.BORDER_WRAP)
    return apply(padded)[radius:-radius, radius:-radius]


def grid(net: Net, convolve: Callable[[Array], Array]) -> Run:
    if hasattr(net, "theta"):  # the margin of 0.5 absorbs FFT rounding
        return iterate(net.y0, lambda y: convolve(y.astype(np.float32)) >= net.theta - 0.5)
    return iterate(net.y0, lambda y: 1 / (1 + np.exp(-convolve(y))))


def fft(net: Net, threads: int) -> Run:
    size, kernel = len(net.kernel), np.zeros(net.y0.shape, np.float32)
    kernel[:size, :size] = net.kernel
    spectrum = scipy.fft.rfft2(np.roll(kernel, -(size // 2), (0, 1)))
    return grid(
        net,
        lambda y: scipy.fft.irfft2(scipy.fft.rfft2(y, workers=threads) * spectrum, workers=threads, overwrite_x=True),
    )


def cv_filter2d(net: Net, threads: int) -> Run:
    cv2.setNumThreads(threads)
    return grid(net, lambda y: on_torus(y, len(net.kernel) // 2, lambda p: cv2.filter2D(p, -1, net.kernel)))


def cv_separable(net: Net, threads: int) -> Run:
    cv2.setNumThreads(threads)
    return grid(
        net,
        lambda y: on_torus(
            y, 12, lambda p: cv2.sepFilter2D(p, -1, net.exc, net.exc) - cv2.sepFilter2D(p, -1, net.inh, net.inh)
        ),
    )


def dijkstra(net: Net, threads: int) -> Run:
    edge = net.dst >= 0
    starts = np.r_[0, edge.sum(1).cumsum()].astype(np.int32)
    graph = csr_array((net.delay[edge].astype(float), net.dst[edge], starts))

    def run(steps: int) -> Iterator[Any]:
        yield csgraph.dijkstra(graph, indices=net.source)

    return run


def small_blas(net: Net, threads: int) -> Run:
    w, theta = net.w.astype(np.float32), net.theta.astype(np.float32)

    def run(steps: int) -> Iterator[Any]:
        ys, y = np.empty((steps, 64), bool), net.y0
        for t in range(steps):
            ys[t] = y = w.dot(y) >= theta
        yield ys

    return run


def sgd(net: Net, threads: int) -> Run:
    target = np.eye(10, dtype=np.float32)[net.label]

    def run(steps: int) -> Iterator[Any]:
        w1, w2 = net.w1.copy(), net.w2.copy()
        b1, b2 = np.zeros(128, np.float32), np.zeros(10, np.float32)
        for i in list(range(0, len(net.x), net.batch)) * steps:
            x = net.x[i : i + net.batch]
            h = expit(x @ w1 + b1)
            d2 = (expit(h @ w2 + b2) - target[i : i + net.batch]) * (net.rate / len(x))
            d1 = (d2 @ w2.T) * h * (1 - h)
            w2 -= h.T @ d2
            b2 -= d2.sum(0)
            w1 -= x.T @ d1
            b1 -= d1.sum(0)
        yield lambda x: expit(x @ w1 + b1) @ w2 + b2

    return run


if __name__ == "__main__":
    workloads.main(
        "numpy",
        f"{np.__version__} (scipy {scipy.__version__}, opencv {cv2.__version__})",
        {
            "sparse": [csc_active, csr, csr_int16],
            "sparse-wide": [csr_int16, csr, csc_active],
            "dense": [blas],
            "hopfield": [low_rank, blas],
            "lateral": [fft, cv_filter2d],
            "lateral-field": [fft, cv_separable, cv_filter2d],
            "wave": [dijkstra],
            "tiny": [small_blas],
            "mlp": [sgd],
        },
    )
