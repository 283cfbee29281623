"""`Trace` reads what h5py and libsonata read, and the field's libraries take what it makes of that."""

import pickle
from collections.abc import Iterator
from pathlib import Path

import h5py
import libsonata
import numpy as np
import pynwb
import pytest
import quantities as pq
from elephant import conversion, statistics

from rheobase import InputError, Model, Trace

MODEL = """
run = { dt = "0.5 ms", duration = "200 ms" }
stimulus.noise = { to = ["cells", "rates"], apply.noise = 3 }
measure.rate = { of = "cells", what = "rate" }

[population]
cells = { model = "lif", units = ["<b>", "b", "c", "quiet"], tau = "10 ms", threshold = 15, drive = [20, 30, 40, -99], record = ["spikes", { what = "potential", units = ["c", "b"], every = 7 }] }
spins = { model = "sign", shape = [3, 5], temperature = 1 }
bits = { model = "threshold", size = 9, threshold = 0, temperature = 1, record = ["output", "spikes"] }
rates = { model = "tanh", size = 2 }
"""  # noqa: E501


@pytest.fixture(scope="module", params=[None, 3], ids=["one", "trials"])
def pair(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[tuple[Trace, h5py.File]]:
    """A run in memory, and the same in a file."""
    model, path = Model.parse(MODEL).changed(trials=request.param), tmp_path_factory.mktemp("trace") / "net.h5"
    model.run(path).close()
    with h5py.File(path) as file:
        yield model.run(), file


def test_arrays(pair: tuple[Trace, h5py.File]) -> None:
    memory, file = pair
    for trace in (memory, pickle.loads(pickle.dumps(Trace.open(file.filename)))):
        assert list(trace) == ["cells", "spins", "bits", "rates"] and trace.complete
        for name in trace:
            for what in {"output", "potential", "activity"} & set(file["populations"][name]):
                found, expected = getattr(trace[name], what), file["populations"][name][what][:]
                assert found.dtype == expected.dtype and np.array_equal(found, expected)
        for field, dataset in [("step", "steps"), ("time_ms", "timestamps"), ("unit", "node_ids")]:
            assert np.array_equal(trace["cells"].spikes[field], file["spikes/cells"][dataset])
    cells = memory["cells"]
    last = cells.potential if memory.trials is None else cells.potential[-1]
    assert np.array_equal(cells.read("potential", start=8, stop=29, trial=(memory.trials or 1) - 1), last[2:5])
    assert cells.steps("potential").tolist() == list(range(0, 401, 7))
    assert cells.units("potential").tolist() == [2, 1]


def test_a_saved_trace_opens_in_libsonata(pair: tuple[Trace, h5py.File], tmp_path: Path) -> None:
    trace, file = pair
    path, spikes = trace.save(tmp_path / "saved.h5"), trace["cells"].spikes
    assert libsonata.SpikeReader(str(path))["cells"].get() == spikes[["unit", "time_ms"]].tolist()
    with h5py.File(path) as saved:
        assert dict(saved.attrs) == dict(file.attrs)
        assert np.array_equal(saved["populations/spins/output"], file["populations/spins/output"])


def test_pandas(pair: tuple[Trace, h5py.File]) -> None:
    trace, file = pair
    frame, potential = trace["cells"].to_pandas("potential"), file["populations/cells/potential"]
    if trace.trials is None:
        assert frame.loc[14, "b"] == potential[2, 1]
    else:
        assert frame.loc[(2, 14), "b"] == potential[2, 2, 1]
    assert trace["cells"].to_pandas().value_counts("unit")["c"] == np.sum(file["spikes/cells/node_ids"][:] == 2)
    assert np.array_equal(trace.to_pandas()["rates"], np.ravel(file["populations/rates/activity"]))
    assert np.array_equal(trace.to_pandas("output")["spins"], file["populations/spins/output"][:].reshape(-1, 15))
    assert trace.to_pandas("spikes").value_counts("population")["bits"] == len(file["spikes/bits/steps"])


def test_neo_and_elephant(pair: tuple[Trace, h5py.File]) -> None:
    trace, file = pair
    block = trace.to_neo()
    assert len(block.segments) == (trace.trials or 1)
    trains = [
        train for segment in block.segments for train in segment.filter(source_population="cells", objects="SpikeTrain")
    ]
    # Elephant has no rate for an empty train, and counts the time of step 0 too.
    rates = [statistics.mean_firing_rate(train).rescale("Hz").item() for train in trains if len(train)]
    rate = sum(rates) / len(trains) * 401 / 400
    assert rate == pytest.approx(trace.summary.measures["rate"]) and rate > 50
    last = len(block.segments) - 1
    output = file["populations/bits/output"][:].reshape(-1, 401, 9)[last]
    binned = conversion.BinnedSpikeTrain(list(trace["bits"].to_neo(last).spiketrains), bin_size=0.5 * pq.ms)
    assert np.array_equal(binned.to_array().T, output)
    segment = trace["cells"].to_neo()
    assert [train.name for train in segment.spiketrains] == ["<b>", "b", "c", "quiet"]
    assert segment.analogsignals[0].sampling_period == 3.5 * pq.ms
    assert segment.analogsignals[0].array_annotations["channel_names"].tolist() == ["c", "b"]


def test_nwb(pair: tuple[Trace, h5py.File], tmp_path: Path) -> None:
    trace, file = pair
    trace.to_nwb(tmp_path / "net.nwb", lab="Ours")
    assert pynwb.validate(path=tmp_path / "net.nwb") == []
    with pynwb.NWBHDF5IO(tmp_path / "net.nwb") as io:
        nwb, spikes = io.read(), file["spikes/cells"]
        starts = nwb.trials["start_time"][:][spikes["trials"][:]] if trace.trials else 0
        expected = np.sort((spikes["timestamps"][:] / 1000 + starts)[spikes["node_ids"][:] == 2])
        assert nwb.units.get_unit_spike_times(2) == pytest.approx(expected)
        assert len(nwb.units.get_unit_spike_times(3)) == 0
        assert (nwb.units["unit"][2], nwb.units["population"][4], len(nwb.units)) == ("c", "bits", 13)
        spins = nwb.acquisition["spins.output"]
        assert np.array_equal(spins.data, file["populations/spins/output"][:].reshape(-1, 3, 5))
        assert spins.get_timestamps()[-1] == pytest.approx(0.2005 * (trace.trials or 1) - 0.0005)
        assert (nwb.lab, nwb.notes) == ("Ours", trace.text)


def test_a_notebook_shows_text_as_text(tmp_path: Path) -> None:
    tag = "<script>alert(1)</script>"
    cells = {"model": "threshold", "units": [tag, tag.upper()], "threshold": 0}
    model = Model({"description": tag, "run": {"steps": 1}, "population": {"cells": cells}})
    shown = [model, model.run(tmp_path / "<script>.h5"), model.attractors(), model.sweep(knockout="cells")]
    for html in (item._repr_html_() for item in shown):
        assert "&lt;script&gt;" in html and "<script" not in html.lower()
    assert model.run().plot()._repr_png_().startswith(b"\x89PNG")


def test_what_is_not_there_is_refused(pair: tuple[Trace, h5py.File]) -> None:
    trace, closed = pair[0], Trace.open(pair[1].filename)
    closed.close()
    refused = {
        "did you mean `cells`": lambda: trace["cell"],
        'add "output" to the population': lambda: trace["cells"].output,
        "no spikes of `spins`": lambda: trace["spins"].spikes,
        "no trial 3": lambda: trace["spins"].read(trial=3),
        "no patterns for `memory`": lambda: trace.patterns("memory"),
        "no recorded weights for `w`": lambda: trace.weights("w"),
        "cannot draw `curve`": lambda: trace.plot("curve"),
        "is closed": lambda: closed["spins"].output,
        "not an HDF5 file": lambda: Trace.open(__file__),
        "cannot be pickled": lambda: pickle.dumps(trace),
    }
    for words, call in refused.items():
        with pytest.raises(InputError, match=words):
            call()
