"""Brian2's answers for the tests of spike-timing-dependent plasticity.

`pairs` prints tests/data/stdp-brian2.json. `song` runs configs/stdp.toml as a C++ program, and prints its time and how
the weights end.
"""

import argparse
import json
import random
import tempfile
from typing import Any

import brian2 as b2
from brian2 import Hz, ms, mV, second


def stdp(pre: Any, post: Any, effect: str, rule: dict[str, Any]) -> Any:
    """Additive all-pairs plasticity between every two units."""
    synapses = b2.Synapses(
        pre,
        post,
        """w : 1
           dx/dt = -x / tau_plus : 1 (event-driven)
           dy/dt = -y / tau_minus : 1 (event-driven)""",
        on_pre=f"{effect}\nx += 1\nw = clip(w - depress * y, 0, w_max)",
        on_post="y += 1\nw = clip(w + potentiate * x, 0, w_max)",
        namespace=rule,
    )
    synapses.connect()
    return synapses


def pairs() -> dict[str, Any]:
    """Fixed trains, dense enough for spikes to coincide and for weights to meet both bounds."""
    b2.prefs.codegen.target = "numpy"
    b2.defaultclock.dt = 1 * ms
    chance = random.Random(1)
    sizes = {"pre": 4, "post": 3}
    trains = {
        name: [[unit, step] for step in range(1, 200) for unit in range(size) if chance.random() < 0.06]
        for name, size in sizes.items()
    }
    pre, post = (
        b2.SpikeGeneratorGroup(sizes[name], [unit for unit, _ in train], [step for _, step in train] * ms)
        for name, train in trains.items()
    )
    rule = {"potentiate": 0.2, "depress": 0.12, "tau_plus": 17 * ms, "tau_minus": 34 * ms, "w_max": 1}
    synapses = stdp(pre, post, "", rule)
    synapses.w = 0.5
    synapses.delay = "(1 + 2 * i + j) * ms"
    network = b2.Network(pre, post, synapses)
    order = sorted(range(len(synapses)), key=lambda index: (synapses.j[index], synapses.i[index]))
    weights = []
    for steps in [51, 50, 50, 50]:
        network.run(steps * ms, namespace={})
        weights.append([round(float(synapses.w[index]), 12) for index in order])
    return {"version": b2.__version__, **trains, "weights_at_50_100_150_200": weights}


def song(seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        b2.set_device("cpp_standalone", directory=folder)
        b2.prefs.devices.cpp_standalone.extra_make_args_unix = []
        b2.defaultclock.dt = 0.1 * ms
        b2.seed(seed)
        inputs = b2.PoissonGroup(1000, 15 * Hz)
        cell = b2.NeuronGroup(
            1,
            """dv/dt = (-74*mV - v - g * v) / (10*ms) : volt
               dg/dt = -g / (5*ms) : 1""",
            threshold="v >= -54*mV",
            reset="v = -60*mV",
            method="exponential_euler",
        )
        cell.v = -74 * mV
        rule = {"potentiate": 1e-4, "depress": 1.05e-4, "tau_plus": 20 * ms, "tau_minus": 20 * ms, "w_max": 0.01}
        synapses = stdp(inputs, cell, "g_post += w", rule)
        synapses.w = "0.01 * rand()"
        spikes = b2.SpikeMonitor(cell)
        b2.Network(inputs, cell, synapses, spikes).run(100 * second, namespace={})
        tenths = [min(int(weight * 1000), 9) for weight in synapses.w[:]]
        return {
            "version": b2.__version__,
            "run_s": b2.device._last_run_time,
            "rate_hz": int(spikes.num_spikes) / 100,
            "weights_in_each_tenth": [tenths.count(tenth) for tenth in range(10)],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["pairs", "song"])
    parser.add_argument("--seed", type=int, default=1, help="of `song`")
    arguments = parser.parse_args()
    print(json.dumps(pairs() if arguments.what == "pairs" else song(arguments.seed)))


if __name__ == "__main__":
    main()
