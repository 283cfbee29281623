"""Time ANNarchy on one workload and print one JSON line (units: ms, mV)."""

import argparse
import contextlib
import json
import math
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csc_matrix

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("workload", choices=["brunel", "cuba", "cuba-large"])
parser.add_argument("--threads", type=int, default=1)
parser.add_argument("--float32", action="store_true")
parser.add_argument("--format", choices=["lil", "csr"])
args = parser.parse_args()
if args.format is None:  # CSR cannot combine delays with threads
    args.format = "lil" if args.workload == "brunel" and args.threads > 1 else "csr"
del sys.argv[1:]  # ANNarchy reads the command line too

with contextlib.redirect_stdout(sys.stderr):
    import ANNarchy as ann

DT = 0.1
LEAK = math.exp(-DT / 20)
STORAGE = {"storage_format": "csr", "storage_order": "pre_to_post"} if args.format == "csr" else {}


def brunel(net: ann.Network) -> ann.Population:
    cell = ann.Neuron(
        equations=f"v = {LEAK} * v + g_exc + g_inh + 0.1 * Binomial(1000, 0.002)",
        spike="v >= 20.0",
        reset="v = 10.0",
        refractory=2.0,
    )
    cells = net.create(12_500, cell)
    net.connect(cells[:10_000], cells, "exc").fixed_number_pre(1000, weights=0.1, delays=1.5, **STORAGE)
    net.connect(cells[10_000:], cells, "inh").fixed_number_pre(250, weights=-0.5, delays=1.5, **STORAGE)
    return cells


def indegree(sources: int, targets: int, k: int, weight: float) -> csc_matrix:
    """Stands in for fixed_number_pre, whose cost grows as sources x targets."""
    rng = np.random.default_rng(k)
    rows = np.concatenate([rng.choice(sources, k, replace=False) for _ in range(targets)])
    return csc_matrix((np.full(rows.size, weight), rows, np.arange(targets + 1) * k), (sources, targets))


def cuba(net: ann.Network, n: int, fixed_indegree: bool) -> ann.Population:
    fast, slow = math.exp(-DT / 5), math.exp(-DT / 10)
    cell = ann.Neuron(  # the exact one-step solution, written out
        equations=f"""
            v = {LEAK} * v - {49 * (1 - LEAK)} + {(LEAK - fast) / 3} * g_exc + {LEAK - slow} * g_inh
            g_exc = {fast} * g_exc
            g_inh = {slow} * g_inh""",
        spike="v > -50.0",
        reset="v = -60.0",
        refractory=5.0,
    )
    cells = net.create(n, cell)
    cells.v = ann.Uniform(-60.0, -50.0)
    for source, target, k, weight in (cells[: n * 4 // 5], "exc", 64, 1.62), (cells[n * 4 // 5 :], "inh", 16, -9.0):
        projection = net.connect(source, cells, target)
        if fixed_indegree:
            projection.from_sparse(indegree(source.size, n, k, weight), **STORAGE)
        else:
            projection.fixed_probability(0.02, weights=weight, **STORAGE)
    return cells


WORKLOADS: dict[str, tuple[Callable[[ann.Network], ann.Population], int]] = {  # name: (builder, steps)
    "brunel": (brunel, 10_000),
    "cuba": (lambda net: cuba(net, 4000, False), 100_000),
    "cuba-large": (lambda net: cuba(net, 200_000, True), 5000),
}


def main() -> dict[str, Any]:
    build, steps = WORKLOADS[args.workload]
    began = time.perf_counter()
    net = ann.Network(dt=DT, seed=1)
    net.config(num_threads=args.threads, dtype=ann.float32 if args.float32 else ann.float64)
    net.config(disable_parallel_rng=args.threads == 1)
    cells = build(net)
    with tempfile.TemporaryDirectory() as folder:
        net.compile(directory=folder, compiler_flags="-march=native -O3 -ffast-math", silent=True)
        monitor = net.monitor(cells, "spike")
        build_s = time.perf_counter() - began
        began = time.perf_counter()
        net.simulate(steps * DT)
        run_s = time.perf_counter() - began
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        spikes = sum(map(len, monitor.get("spike").values()))
    return {
        "peer": "annarchy-float32" if args.float32 else "annarchy",
        "version": ann.__release__,
        "workload": args.workload,
        "threads": args.threads,
        "steps": steps,
        "build_s": round(build_s, 3),
        "run_s": round(run_s, 3),
        "activity": round(1000 * spikes / (cells.size * steps * DT), 4),
        "peak_mb": peak_mb,
    }


with contextlib.redirect_stdout(sys.stderr):
    result = main()
print(json.dumps(result))
