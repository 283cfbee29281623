"""SuperNeuroMAT with infinite leak, which makes its neurons McCulloch-Pitts units.

Synapses go in as whole arrays, since create_synapse takes one Python call each.
"""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import numpy as np
from superneuromat import SNN

import workloads
from workloads import Array, Net, Run


def simulator(
    net: Net, pre: Array, post: Array, w: Array, theta: Array, sparse: bool, backend: str, at_once: bool = False
) -> Run:
    snn = SNN()
    for threshold in np.broadcast_to(theta, len(net.y0)):
        snn.create_neuron(threshold=float(threshold) - 2.0**-12)  # it fires on >, not on >=
    snn.pre_synaptic_neuron_ids, snn.post_synaptic_neuron_ids, snn.synaptic_weights = pre, post, w
    snn.manual_setup = True
    snn.setup(dtype=np.float32, sparse=sparse)

    def run(steps: int) -> Iterator[Any]:
        snn.clear_spike_train()
        snn._spikes = net.y0.astype(snn.dbin)
        snn.setup_input_spikes(steps)
        snn.simulate(steps, use=backend)
        yield from [np.array(snn.spike_train)] if at_once else snn.spike_train

    return run


def sparse(net: Net, threads: int) -> Run:
    w = workloads.csr(net).tocoo()
    return simulator(net, w.col, w.row, w.data, net.theta, True, "cpu")


def dense_cpu(net: Net, threads: int, backend: str = "cpu") -> Run:
    post, pre = np.indices(net.w.shape, np.int32).reshape(2, -1)
    is_tiny = len(net.w) == 64
    theta = net.theta if is_tiny else net.w.sum(1) / 2  # sign units rewritten as binary units
    return simulator(net, pre, post, net.w.ravel(), theta, False, backend, at_once=is_tiny)


def dense_jit(net: Net, threads: int) -> Run:
    import scipy.linalg  # noqa: F401 (the BLAS behind Numba's @ must be loaded to be limited)

    workloads.threadpool_limits(threads)
    return dense_cpu(net, threads, "jit")


if __name__ == "__main__":
    workloads.main(
        "superneuromat",
        version("superneuromat"),
        {"sparse": [sparse], "sparse-wide": [sparse], "dense": [dense_cpu, dense_jit], "tiny": [dense_jit, dense_cpu]},
    )
