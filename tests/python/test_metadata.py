"""A trace says what it is, what was run and how far the run got."""

import numpy as np
from numpy.testing import assert_array_equal

from networks import Driven, Recurrent, Run


def test_the_root_names_the_format_and_the_run(run: Run) -> None:
    trace = run(Recurrent().text(), "--seed", "7", "--steps", "9")
    expected = {"format": "rheobase-trace", "format_version": 1, "seed": 7, "steps": 9}
    assert {name: trace.attrs[name] for name in expected} == expected
    assert trace.attrs["version"].count(".") == 2
    assert "dt_ms" not in trace.attrs
    assert np.ravel(trace["steps_done"]).tolist() == [9]


def test_a_run_with_dt_gives_it_in_ms(run: Run) -> None:
    assert run(Driven().text()).attrs["dt_ms"] == 0.1


def test_the_stored_model_repeats_the_run_with_its_overrides(run: Run) -> None:
    network = Recurrent()
    stored = run(network.text(), "--steps", "5", "--set", "population.cells.threshold=3")["model"].asstr()[()]
    network.steps, network.threshold = 5, 3
    assert_array_equal(run(stored)["populations/cells/output"], network.output())


def test_a_population_has_its_model_size_and_any_names(run: Run) -> None:
    populations = run("""
        run.steps = 1
        population.genes = { model = "threshold", units = ["Cln3", "MBF", "Sic1"], threshold = 1 }
        population.spins = { model = "sign", shape = [2, 4] }
    """)["populations"]
    described = {name: (group.attrs["model"], group.attrs["size"]) for name, group in populations.items()}
    assert described == {"genes": ("threshold", 3), "spins": ("sign", 8)}
    assert populations["genes/names"].asstr()[:].tolist() == ["Cln3", "MBF", "Sic1"]
    assert "names" not in populations["spins"]


def test_hebbian_patterns_are_stored(run: Run) -> None:
    patterns = np.array([[1, -1, 1, -1, 1], [1, 1, -1, -1, -1]])
    trace = run(f"""
        run.steps = 1
        population.cells = {{ model = "sign", size = 5 }}
        projection.memory = {{ from = "cells", to = "cells", connect = {{ hebbian = {patterns.tolist()} }} }}
    """)
    assert_array_equal(trace["patterns/memory"][:] > 0, patterns > 0)
