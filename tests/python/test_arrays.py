"""h5py reads outputs, potentials and activity as plain arrays."""

import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from networks import COINS, Driven, Recurrent, Run


@pytest.mark.parametrize(("model", "dtype"), [("threshold", np.uint8), ("sign", np.int8)])
@pytest.mark.parametrize("size", [1, 7, 8, 63, 64, 65, 130])
def test_bit_rasters_read_as_bytes(run: Run, model: str, dtype: type, size: int) -> None:
    network = Recurrent(model, size)
    cells = run(network.text())["populations/cells"]
    assert (cells["output"].dtype, cells["activity"].dtype) == (dtype, np.float64)
    assert_array_equal(cells["output"], network.output())
    assert_allclose(cells["activity"], (network.output() == 1).mean(axis=1))


def test_a_long_raster_is_whole_and_takes_a_bit_a_unit(run: Run) -> None:
    network = Recurrent("sign", size=101, steps=50_000)
    output = run(network.text())["populations/cells/output"]
    assert_array_equal(output, network.output())
    assert output.id.get_storage_size() < output.size / 4


@pytest.mark.parametrize(("model", "off"), [("threshold", 0), ("sign", -1)])
def test_a_silent_population_reads_as_off(run: Run, model: str, off: int) -> None:
    trace = run(f'run.steps = 50\npopulation.cells = {{ model = "{model}", size = 1000, threshold = 1 }}')
    assert_array_equal(trace["populations/cells/output"], np.full((51, 1000), off))


def test_a_sheet_keeps_its_rows_and_columns(run: Run) -> None:
    initial = np.random.default_rng(1).integers(0, 2, (5, 11))
    trace = run(f"""
        run.steps = 12
        population.sheet = {{ model = "threshold", shape = [5, 11], threshold = 1, initial = {initial.tolist()} }}

        [projection.from_the_left]
        from = "sheet"
        to = "sheet"
        connect = {{ kernel = [[0, 0, 0], [1, 0, 0], [0, 0, 0]] }}
        boundary = "periodic"
    """)
    assert_array_equal(trace["populations/sheet/output"], [np.roll(initial, t, axis=1) for t in range(13)])


def test_graded_units_are_32_bit_floats(run: Run) -> None:
    cells = run("""
        run.steps = 6
        population.cells = { model = "tanh", size = 3, initial = [0.1, -0.5, 0.9], record = ["output", "potential"] }
        projection.loop = { from = "cells", to = "cells", connect = "one_to_one", weight = 1.5 }
    """)["populations/cells"]
    expected = [np.array([0.1, -0.5, 0.9])]
    for _ in range(6):
        expected.append(np.tanh(1.5 * expected[-1]))
    assert (cells["output"].dtype, cells["potential"].dtype) == (np.float32, np.float32)
    assert_allclose(cells["output"], expected, atol=1e-5)
    assert_allclose(cells["potential"][1:], 1.5 * np.array(expected[:-1]), atol=1e-5)
    assert_allclose(cells["activity"], np.mean(expected, axis=1), atol=1e-5)


def test_the_potential_of_a_threshold_unit_is_its_exact_sum(run: Run) -> None:
    network = Recurrent()
    cells = run(network.text('["potential"]'))["populations/cells"]
    assert cells["potential"].dtype == np.float64
    assert_array_equal(cells["potential"][1:], network.output()[:-1] @ network.weights.T)
    assert "output" not in cells


def test_the_potential_of_a_lif_unit_is_taken_after_its_reset(run: Run) -> None:
    network = Driven()
    potential, fired = network.potential_and_fired()
    cells = run(network.text())["populations/cells"]
    assert cells["potential"].dtype == np.float64
    assert_allclose(cells["potential"], potential, atol=1e-9)
    assert_allclose(cells["activity"], fired.mean(axis=1))


def test_every_and_units_thin_a_recording(run: Run) -> None:
    network = Recurrent(size=70)
    record = '[{ what = "output", units = [0, 5, 69], every = 3 }, { what = "potential", units = [2, 64], every = 10 }]'
    cells, output = run(network.text(record))["populations/cells"], network.output()
    assert (cells["output"].attrs["every"], cells["potential"].attrs["every"]) == (3, 10)
    assert_array_equal(cells["output_units"], [0, 5, 69])
    assert_array_equal(cells["output"], output[::3, [0, 5, 69]])
    assert_array_equal(cells["potential_units"], [2, 64])
    assert_array_equal(cells["potential"][1:], output[[9, 19]] @ network.weights[[2, 64]].T)
    # Activity still covers every unit and step.
    assert_allclose(cells["activity"], output.mean(axis=1))


def test_trials_add_a_first_axis(run: Run) -> None:
    trace = run(COINS, "--trials", "3")
    output = trace["populations/coins/output"][:]
    assert output.shape == (3, 31, 10)
    assert_array_equal(output[0], run(COINS)["populations/coins/output"])
    assert len({trial.tobytes() for trial in output}) == 3
    assert_allclose(trace["populations/coins/activity"], output.mean(axis=2))
    assert trace["steps_done"][:].tolist() == [30, 30, 30]


@pytest.mark.skipif(not shutil.which("h5dump"), reason="h5dump is not on PATH")
@pytest.mark.parametrize("model", ["threshold", "sign"])
def test_h5dump_reads_bit_rasters(run: Run, model: str) -> None:
    network = Recurrent(model)
    command = ["h5dump", "--noindex", "--dataset=/populations/cells/output", run(network.text()).filename]
    dump = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    data = dump.partition("DATA {")[2].partition("}")[0]
    assert [int(value) for value in data.split(",")] == network.output().ravel().tolist()
