"""SuiteSparse:GraphBLAS through python-graphblas."""

from collections.abc import Iterator
from typing import Any

import graphblas as gb
import numpy as np

import workloads
from workloads import Net, Run


def push(net: Net, threads: int) -> Run:
    """A sparse vector of the active units times the transposed weights."""
    gb.ss.config["nthreads"] = threads
    wt = gb.io.from_scipy_sparse(workloads.csr(net).T.tocsr())

    def run(steps: int) -> Iterator[Any]:
        y = net.y0
        for _ in range(steps):
            on = gb.Vector.from_coo(np.flatnonzero(y), np.float32(1), size=len(y))
            y = on.vxm(wt, gb.semiring.plus_second).new().to_dense(fill_value=0) >= net.theta
            yield y

    return run


def pull(net: Net, threads: int) -> Run:
    """The weights times a full vector."""
    gb.ss.config["nthreads"] = threads
    w = gb.io.from_scipy_sparse(workloads.csr(net).sorted_indices())

    def run(steps: int) -> Iterator[Any]:
        y = net.y0
        for _ in range(steps):
            full = gb.Vector.from_dense(y.astype(np.float32))
            y = w.mxv(full, gb.semiring.plus_times).new().to_dense(fill_value=0) >= net.theta
            yield y

    return run


if __name__ == "__main__":
    library = ".".join(map(str, gb.ss.about["library_version"]))
    workloads.main(
        "graphblas",
        f"{library} (python-graphblas {gb.__version__})",
        {"sparse": [push, pull], "sparse-wide": [pull, push]},
    )
