"""Print Brian2's firing rate for configs/coba.toml over several seeds: the expected value in tests/configs.rs."""

import json
from statistics import fmean, stdev

import brian2 as b2
from brian2 import Hz, ms, mV

SEEDS = range(1, 17)
SETTLE, DURATION = 200 * ms, 1000 * ms


def rate_hz(seed: int) -> float:
    """The mean rate of all cells once the start is forgotten."""
    b2.seed(seed)
    cells = b2.NeuronGroup(
        4000,
        """dv/dt = (-60*mV - v + drive - ge * v + gi * (-80*mV - v)) / (20*ms) : volt (unless refractory)
           dge/dt = -ge / (5*ms) : 1
           dgi/dt = -gi / (10*ms) : 1
           drive : volt (shared, constant)""",
        threshold="v >= -50*mV",
        reset="v = -60*mV",
        refractory=5.1 * ms,  # Brian2 counts the step of the spike as refractory, and we do not
        method="exponential_euler",
    )
    cells.drive = 20 * mV
    cells.v = "(10 * rand() - 60) * mV"
    excite = b2.Synapses(cells[:3200], cells, on_pre="ge += 0.6", delay=0.1 * ms)
    inhibit = b2.Synapses(cells[3200:], cells, on_pre="gi += 6.7", delay=0.1 * ms)
    excite.connect(p=0.02)
    inhibit.connect(p=0.02)
    spikes = b2.SpikeMonitor(cells)
    b2.Network(cells, excite, inhibit, spikes).run(DURATION, namespace={})
    return float((spikes.t >= SETTLE).sum() / (len(cells) * (DURATION - SETTLE)) / Hz)


def main() -> None:
    b2.prefs.codegen.target = "numpy"
    b2.defaultclock.dt = 0.1 * ms
    rates = [round(rate_hz(seed), 2) for seed in SEEDS]
    print(json.dumps({"version": b2.__version__, "rates_hz": rates, "mean": fmean(rates), "sd": stdev(rates)}))


if __name__ == "__main__":
    main()
