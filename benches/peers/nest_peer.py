"""Time NEST on one workload and print one JSON line (units: ms, mV, pA, pF)."""

import argparse
import json
import os
import resource
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

os.environ["PYNEST_QUIET"] = "1"
import nest

DT = 0.1
Rule = dict[str, Any]


def connect(source: nest.NodeCollection, target: nest.NodeCollection, rule: Rule, weight: float, delay: float) -> None:
    """Connect with the smallest synapse type able to address this network."""
    # The index-addressed "hpc" types reach at most 65,535 nodes per thread.
    compact = nest.network_size / nest.local_num_threads < 65_000
    base = "static_synapse_hom_w_hpc" if compact else "static_synapse_hom_w"
    name = f"synapse_{len(nest.synapse_models)}"
    nest.CopyModel(base, name, {"weight": weight, "delay": delay})
    nest.Connect(source, target, rule, {"synapse_model": name})


def indegree(k: int) -> Rule:
    return {"rule": "fixed_indegree", "indegree": k}


def brunel() -> list[nest.NodeCollection]:
    params = dict(tau_m=20.0, V_th=20.0, V_reset=10.0, t_ref=2.0, E_L=0.0, V_m=0.0)
    cells = nest.Create("iaf_psc_delta", 12_500, params)
    connect(cells[:10_000], cells, indegree(1000), 0.1, 1.5)
    connect(cells[10_000:], cells, indegree(250), -0.5, 1.5)
    drive = nest.Create("poisson_generator", params={"rate": 20_000.0})
    nest.Connect(drive, cells, syn_spec={"weight": 0.1, "delay": 1.5})
    return [cells]


def cuba(n: int, excitatory_rule: Rule, inhibitory_rule: Rule) -> list[nest.NodeCollection]:
    # With C_m = tau_m, one pA here is one mV of Brian's ge and gi.
    params = dict(C_m=20.0, tau_m=20.0, tau_syn_ex=5.0, tau_syn_in=10.0)
    params.update(E_L=-49.0, V_th=-50.0, V_reset=-60.0, t_ref=5.0)
    cells = nest.Create("iaf_psc_exp", n, params)
    cells.V_m = nest.random.uniform(-60.0, -50.0)
    connect(cells[: n * 4 // 5], cells, excitatory_rule, 1.62, DT)
    connect(cells[n * 4 // 5 :], cells, inhibitory_rule, -9.0, DT)
    return [cells]


def microcircuit() -> list[nest.NodeCollection]:
    spec = json.loads(Path(__file__).with_name("microcircuit.json").read_text())
    start, external = spec["initial_potential"], spec["external"]
    groups = [nest.Create("iaf_psc_exp", n, spec["neuron"]) for n in spec["sizes"]]
    # One synapse type holds at most 2^27 synapses per thread, so use several.
    base = "static_synapse_hpc" if nest.local_num_threads > 1 else "static_synapse"
    for s in range(len(groups)):
        nest.CopyModel(base, f"from_{s}")
    for t, target in enumerate(groups):
        target.V_m = nest.random.normal(start["mean_mV"][t], start["sd_mV"][t])
        rate = external["rate_hz"] * external["indegree"][t]
        drive = nest.Create("poisson_generator", params={"rate": rate})
        synapse = {"weight": external["weight_pA"], "delay": external["delay_ms"]}
        nest.Connect(drive, target, syn_spec=synapse)
        for s, source in enumerate(groups):
            w, d = spec["weight_mean_pA"][t][s], spec["delay_mean_ms"][s]
            weight = nest.random.normal(w, abs(w) * spec["weight_relative_sd"])
            delay = nest.random.normal(d, d * spec["delay_relative_sd"])
            synapse = {
                "synapse_model": f"from_{s}",
                "weight": nest.math.redraw(weight, *sorted((0.0, w * 1e9))),
                "delay": nest.math.redraw(delay, spec["delay_min_ms"], 1e9),
            }
            if count := spec["synapse_counts"][t][s]:
                rule = {"rule": "fixed_total_number", "N": count}
                nest.Connect(source, target, rule, synapse)
    return groups


def binary_async() -> list[nest.NodeCollection]:
    params = {"theta": -5.5, "tau_m": 10.0}
    cells = nest.Create("mcculloch_pitts_neuron", 10_000, params)
    # NEST's binary neurons misread two synapses between one pair of cells.
    simple = {"allow_multapses": False, "allow_autapses": False}
    connect(cells[:8000], cells, indegree(800) | simple, 1.0, DT)
    connect(cells[8000:], cells, indegree(200) | simple, -6.0, DT)
    return [cells]


BERNOULLI = {"rule": "pairwise_bernoulli", "p": 0.02}
WORKLOADS: dict[
    str, tuple[Callable[[], list[nest.NodeCollection]], float, float]
] = {  # name: (builder, warm-up in ms, timed ms)
    "brunel": (brunel, 0.0, 1000.0),
    "cuba": (lambda: cuba(4000, BERNOULLI, BERNOULLI), 0.0, 10_000.0),
    "cuba-large": (lambda: cuba(200_000, indegree(64), indegree(16)), 0.0, 500.0),
    "microcircuit": (microcircuit, 100.0, 500.0),
    "binary-async": (binary_async, 0.0, 1000.0),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    build, warm_up, duration = WORKLOADS[args.workload]
    binary = build is binary_async

    began = time.perf_counter()
    nest.verbosity = nest.VerbosityLevel.ERROR
    nest.set(resolution=DT, local_num_threads=args.threads, rng_seed=1)
    groups = build()
    device = "spin_detector" if binary else "spike_recorder"
    recorders = nest.Create(device, len(groups), {"start": warm_up})
    for group, recorder in zip(groups, recorders):
        nest.Connect(group, recorder, syn_spec={"delay": nest.min_delay})
    nest.Prepare()  # sorts the synapses, which counts as building
    build_s = time.perf_counter() - began
    if warm_up:
        nest.Run(warm_up)
    # spin_detector misses some 1 -> 0 transitions, so states are sampled off the clock.
    run_s, samples, pieces = 0.0, [], 20 if binary else 1
    for _ in range(pieces):
        began = time.perf_counter()
        nest.Run(duration / pieces)
        run_s += time.perf_counter() - began
        if binary:
            samples.append(fmean(groups[0].S))
    nest.Cleanup()

    sizes = [len(group) for group in groups]
    counts = [recorder.n_events for recorder in recorders]
    rate = 1000.0 * sum(counts) / (sum(sizes) * duration)
    result = {
        "peer": "nest",
        "version": nest.__version__,
        "workload": args.workload,
        "threads": args.threads,
        "steps": round(duration / DT),
        "build_s": round(build_s, 3),
        "run_s": round(run_s, 3),
        "activity": round(fmean(samples) if binary else rate, 4),
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }
    if len(groups) > 1:
        result["rates_hz"] = [round(1000 * c / (n * duration), 3) for c, n in zip(counts, sizes)]
    print(json.dumps(result))


if __name__ == "__main__":
    main()
