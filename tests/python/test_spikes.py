"""Spikes are a SONATA report, which h5py and libsonata both read."""

import libsonata
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from networks import COINS, Driven, Recurrent, Run


def test_spikes_are_sorted_by_time_and_then_by_unit(run: Run) -> None:
    network = Driven()
    steps, units = np.nonzero(network.potential_and_fired()[1])
    spikes = run(network.text())["spikes/cells"]
    assert (spikes["timestamps"].dtype, spikes["node_ids"].dtype) == (np.float64, np.uint64)
    assert spikes["timestamps"].attrs["units"] == "ms"
    assert_array_equal(spikes["steps"], steps)
    assert_array_equal(spikes["node_ids"], units)
    assert_allclose(spikes["timestamps"], steps * 0.1)


def test_libsonata_reads_and_selects_spikes(run: Run) -> None:
    network = Driven()
    steps, units = np.nonzero(network.potential_and_fired()[1])
    spikes = np.column_stack([units, steps * 0.1])
    reader = libsonata.SpikeReader(run(network.text()).filename)
    assert reader.get_population_names() == ["cells"]
    cells = reader["cells"]
    assert (cells.sorting, cells.time_units) == ("by_time", "ms")
    assert_allclose(cells.get(), spikes)
    assert_allclose(
        cells.get(node_ids=[4], tstart=20.05, tstop=50.05), spikes[(units == 4) & (steps > 200) & (steps <= 500)]
    )


def test_a_binary_unit_spikes_whenever_it_is_on_and_a_step_counts_as_1_ms(run: Run) -> None:
    network = Recurrent("sign", size=70, steps=5000)
    steps, units = np.nonzero(network.output() == 1)
    spikes = run(network.text('["spikes"]'))["spikes/cells"]
    assert_array_equal(spikes["timestamps"], steps)
    assert_array_equal(spikes["node_ids"], units)


def test_a_silent_population_has_an_empty_report(run: Run) -> None:
    spikes = run(Driven(drives=(0, 10)).text())["spikes/cells"]
    assert [spikes[name].shape for name in ("timestamps", "node_ids", "steps")] == [(0,)] * 3


def test_each_spike_names_its_trial(run: Run) -> None:
    trace = run(COINS, "--trials", "3")
    spikes = np.column_stack([trace["spikes/coins"][name][:].astype(int) for name in ("trials", "steps", "node_ids")])
    assert sorted(spikes.tolist()) == np.argwhere(trace["populations/coins/output"][:]).tolist()
