"""Time Brian2's C++ standalone mode on one workload and print one JSON line."""

import argparse
import json
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import brian2 as b2
from brian2 import Hz, ms, mV

DT = 0.1 * ms


def brunel() -> tuple[Any, ...]:
    cells = b2.NeuronGroup(
        12_500,
        "dv/dt = -v / (20*ms) : volt (unless refractory)",
        threshold="v >= 20*mV",
        reset="v = 10*mV",
        refractory=2 * ms,
        method="exact",
    )
    excite = b2.Synapses(cells[:10_000], cells, on_pre="v += 0.1*mV", delay=1.5 * ms)
    inhibit = b2.Synapses(cells[10_000:], cells, on_pre="v -= 0.5*mV", delay=1.5 * ms)
    excite.connect(i="k for k in sample(N_pre, size=1000)")
    inhibit.connect(i="k for k in sample(N_pre, size=250)")
    return cells, excite, inhibit, b2.PoissonInput(cells, "v", 1000, 20 * Hz, 0.1 * mV)


def cuba(n: int, fixed_indegree: bool) -> tuple[Any, ...]:
    cells = b2.NeuronGroup(
        n,
        """dv/dt = (ge + gi - 49*mV - v) / (20*ms) : volt (unless refractory)
           dge/dt = -ge / (5*ms) : volt
           dgi/dt = -gi / (10*ms) : volt""",
        threshold="v > -50*mV",
        reset="v = -60*mV",
        refractory=5 * ms,
        method="exact",
    )
    cells.v = "(10 * rand() - 60) * mV"
    excite = b2.Synapses(cells[: n * 4 // 5], cells, on_pre="ge += 1.62*mV")
    inhibit = b2.Synapses(cells[n * 4 // 5 :], cells, on_pre="gi -= 9*mV")
    for synapses, k in (excite, 64), (inhibit, 16):
        if fixed_indegree:
            synapses.connect(i=f"k for k in sample(N_pre, size={k})")
        else:
            synapses.connect(p=0.02)
    return cells, excite, inhibit


WORKLOADS: dict[str, tuple[Callable[[], tuple[Any, ...]], int]] = {  # name: (builder, steps)
    "brunel": (brunel, 10_000),
    "cuba": (lambda: cuba(4000, False), 100_000),
    "cuba-large": (lambda: cuba(200_000, True), 5000),
}
# The generated program reports its own memory, which leaves the compiler out.
SAVE_STATUS = 'std::ofstream("status") << std::ifstream("/proc/self/status").rdbuf();'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--threads", type=int, default=1, help="1 builds without OpenMP")
    parser.add_argument("--float32", action="store_true")
    args = parser.parse_args()
    build, steps = WORKLOADS[args.workload]

    began = time.perf_counter()
    b2.set_device("cpp_standalone", build_on_run=False)
    b2.prefs.codegen.cpp.extra_compile_args_gcc = (
        "-w -O3 -march=native -ffast-math -fno-finite-math-only -std=c++17".split()
    )
    b2.prefs.devices.cpp_standalone.extra_make_args_unix = ["-j2"]
    b2.prefs.devices.cpp_standalone.openmp_threads = args.threads if args.threads > 1 else 0
    if args.float32:
        b2.prefs.core.default_float_dtype = b2.float32
    b2.defaultclock.dt = DT
    b2.seed(1)
    cells, *others = build()
    spikes = b2.SpikeMonitor(cells)
    b2.Network(cells, spikes, *others).run(steps * DT, namespace={})
    b2.device.insert_code("main", SAVE_STATUS)
    with tempfile.TemporaryDirectory() as folder:
        b2.device.build(directory=folder, with_output=False)
        total_s, run_s = time.perf_counter() - began, b2.device._last_run_time
        peak_kb = int(re.findall(r"VmHWM:\s*(\d+)", Path(folder, "status").read_text())[0])
        rate = float(spikes.num_spikes / (len(cells) * steps * DT))
    result = {
        "peer": "brian2-float32" if args.float32 else "brian2",
        "version": b2.__version__,
        "workload": args.workload,
        "threads": args.threads,
        "steps": steps,
        "build_s": round(total_s - run_s, 3),
        "run_s": round(run_s, 3),
        "activity": round(rate, 4),
        "peak_mb": peak_kb // 1024,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
