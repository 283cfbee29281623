"""Models from dicts and data in memory mean what the same lists and files mean."""

import multiprocessing
import pickle
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from rheobase import InputError, Model, Trace

RANDOM = np.random.default_rng(1)
# Rows are targets.
W = RANDOM.integers(-3, 4, (40, 40)) * (RANDOM.random((40, 40)) < 0.3)
START = RANDOM.integers(0, 2, 40)


def net(connect: Any, projection: dict[str, Any] | None = None, **cells: Any) -> dict[str, Any]:
    usual = {"model": "threshold", "threshold": 1} | ({} if "units" in cells else {"size": 40})
    projection = {"from": "cells", "to": "cells", "connect": connect} | (projection or {})
    return {"run": {"steps": 12}, "population": {"cells": usual | cells}, "projection": {"w": projection}}


def matrix(values: Any, rows: str = "target") -> dict[str, Any]:
    return {"matrix": {"rows": rows, "values": values}}


def synapses(model: Model) -> list[tuple[Any, ...]]:
    return sorted(zip(*(column.tolist() for column in model.synapses("w").values()), strict=True))


def edges() -> pd.DataFrame:
    target, source = np.nonzero(W)
    return pd.DataFrame({"source": source, "target": target, "weight": W[target, source]})


def halves() -> Any:
    """Each entry twice, shuffled."""
    twice = pd.concat([edges(), edges()]).sample(frac=1, random_state=0)
    return sparse.coo_array((twice.weight / 2, (twice.target, twice.source)), shape=W.shape)


FORMS = {
    "list": lambda: matrix(W.tolist()),
    "array": lambda: matrix(W),
    "transposed": lambda: matrix(W.T, "source"),
    "strided": lambda: matrix(np.repeat(W, 2, axis=1)[:, ::2]),
    "big-endian": lambda: matrix(W.astype(">f4")),
    "half": lambda: matrix(W.astype(np.float16)),
    "objects": lambda: matrix(W.astype(object)),
    "rows": lambda: matrix(list(W)),
    "csr": lambda: matrix(sparse.csr_array(W)),
    "csr by source": lambda: matrix(sparse.csr_matrix(W.T), "source"),
    "csc": lambda: matrix(sparse.csc_array(W.astype(np.int8))),
    "lil": lambda: matrix(sparse.lil_array(W)),
    "coo with repeats": lambda: matrix(halves()),
    "frame": lambda: matrix(pd.DataFrame(W)),
    "shuffled frame": lambda: matrix(pd.DataFrame(W).iloc[::-1, RANDOM.permutation(40)]),
    "edge array": lambda: {"edges": edges().to_numpy(float)},
    "edge records": lambda: {"edges": edges().iloc[:, ::-1].to_records(index=False)},
    "edge frame": lambda: {"edges": edges().sample(frac=1, random_state=0).assign(when=pd.Timestamp(0))},
    "indexed edges": lambda: {"edges": edges().convert_dtypes().set_index(["source", "target"])},
    "renamed edges": lambda: {"edges": {"file": edges().rename(columns={"source": "pre"}), "source": "pre"}},
    "graph": lambda: {"edges": nx.from_numpy_array(W.T, create_using=nx.DiGraph)},
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_weights_steps_as_numpy_does(form: str) -> None:
    model, expected = Model(net(FORMS[form](), initial=START)), [START]
    for _ in range(12):
        expected.append((W @ expected[-1] >= 1).astype(int))
    assert np.array_equal(model.run()["cells"].output, expected)
    assert model.check().synapses == np.count_nonzero(W)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_float_is_its_shortest_decimal(dtype: type) -> None:
    weights = np.array([[0, 0.7, 0.1], [0, 0, 0], [0, 0, 0]], dtype)
    for values in (weights, sparse.csr_array(weights), list(weights)):
        model = Model(net(matrix(values), size=3, threshold=dtype(0.8), initial=[0, 1, 1]))
        assert model.run(steps=1)["cells"].output[1].tolist() == [1, 0, 0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_full_floats_give_the_digest_of_the_same_files(command: Callable[..., Any], dtype: type) -> None:
    weights = sparse.random_array((40, 40), density=0.5, random_state=0, dtype=dtype)
    weights.data -= 0.5
    model = Model(net(matrix(weights), initial=START, threshold=0.01))
    np.savetxt("w.csv", weights.toarray().astype(str), "%s", ",")
    sparse.save_npz("w.npz", weights.tocsc())
    for file in ["w.csv", "w.npz"]:
        from_file = Model(net({"matrix": {"rows": "target", "file": Path(file)}}, initial=START, threshold=0.01))
        assert synapses(from_file) == synapses(model)
        assert command("run", from_file.save(file + ".d"))["digest"] == model.run().digest


def test_values_for_each_unit() -> None:
    def thresholds(threshold: Any, **layout: Any) -> list[float]:
        return Model(net("one_to_one", threshold=threshold, **layout)).thresholds("cells").tolist()

    names = np.array(["a", "b", "c"])
    assert thresholds(np.array([3, 1, 2]), units=names) == [3, 1, 2]
    assert thresholds(pd.Series({"c": 2, "a": 3, "b": 1}), units=pd.Series(names, [7, 8, 9])) == [3, 1, 2]
    assert thresholds(pd.Series([3, 1, 2], np.arange(3)), units=[2, 0, 1]) == [2, 3, 1]
    assert thresholds(pd.Series([3, 1, 2]).sort_values(), size=3) == [3, 1, 2]
    assert thresholds({"file": pd.Series({"b": 1}), "default": 5}, units=names) == [5, 1, 5]
    assert thresholds({"file": pd.DataFrame({"t": [2, 3, 1]}, ["c", "a", "b"]), "column": "t"}, units=names) == [
        3,
        1,
        2,
    ]
    assert thresholds(np.arange(6).reshape(2, 3), size=None, shape=np.array([2, 3])) == [0, 1, 2, 3, 4, 5]
    assert thresholds([Fraction(1, 4), np.int8(2), "1 + 2"], size=3) == [0.25, 2, 3]


def test_inputs_and_times() -> None:
    spikes = pd.DataFrame({"unit": [1, 0], "time": [0.1 + 0.2, 0.1]})
    rows = np.array([[True, False], [False, True]])
    inputs = {
        "framed": {"spikes": {"file": spikes, "time_unit": "ms"}},
        "bare": {"spikes": {"file": spikes.to_numpy(), "time_unit": "ms"}},
        "rows": {"values": pd.DataFrame(rows, [5, 9]), "then": "repeat"},
        "none": {"spikes": np.empty((0, 2))},
    }
    populations = {name: {"model": "input", "size": 2} | keys for name, keys in inputs.items()}
    trace = Model({"run": {"dt": "0.1 ms", "steps": 3}, "population": populations}).run()
    assert trace["framed"].output.tolist() == trace["bare"].output.tolist() == [[0, 0], [1, 0], [0, 0], [0, 1]]
    assert np.array_equal(trace["rows"].output, np.tile(rows, (2, 1)))
    assert not trace["none"].output.any()


def test_graphs() -> None:
    graph = nx.Graph([("a", "b", {"weight": 2.5, "lag": 3, "other": 9}), ("b", "c", {"lag": 1})])
    graph.add_node("alone")
    model = Model(net({"edges": {"file": graph, "delay": "lag"}}, units=graph))
    assert model.names("cells") == ["a", "b", "c", "alone"]
    assert synapses(model) == [(0, 1, 2.5, 3), (1, 0, 2.5, 3), (1, 2, 1, 1), (2, 1, 1, 1)]
    assert synapses(Model(net({"edges": nx.MultiDiGraph([(0, 1), (0, 1)])}))) == [(0, 1, 1, 1)] * 2
    assert synapses(Model(net({"edges": nx.empty_graph(40)}))) == []


def test_sparse_matrices_keep_their_stored_entries_and_no_zeros() -> None:
    size = 1_000_000
    stored = sparse.coo_array(([0, 2], ([0, size - 1], [1, 5])), shape=(size, size))
    assert synapses(Model(net(matrix(stored), size=size))) == [(1, 0, 0, 1), (5, size - 1, 2, 1)]
    assert synapses(Model(net(matrix(sparse.csr_array((40, 40)))))) == []
    twice = sparse.coo_array(([True, True], ([0, 0], [1, 1])), shape=(40, 40))
    assert synapses(Model(net(matrix(twice)))) == [(1, 0, 1, 1)]
    # The sum has no room on the grid of its terms.
    crowded = sparse.coo_array(([9, 9, 9, 1e-20], ([0, 0, 0, 1], [1, 1, 1, 1])), shape=(40, 40))
    assert synapses(Model(net(matrix(crowded))))[0] == (1, 0, 27, 1)


def test_long_ids_keep_their_digits() -> None:
    ids = [720575940621039145, 720575940621039146]
    frame = pd.DataFrame({"source": ids, "target": ids[::-1], "weight": [0.5, 2]})
    model = Model(net({"edges": frame}, units={"file": frame, "columns": ["source", "target"]}))
    assert model.names("cells") == [str(id) for id in ids]


def with_nan(values: Any) -> Any:
    values = values.astype(float)
    values[2, 3] = np.nan
    return values


def out_of_bounds() -> Any:
    broken = sparse.csr_array(W)
    broken.indices[0] = 40
    return broken


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        (net(matrix(with_nan(W))), "row 3, column 4: `NaN`"),
        (net(matrix(sparse.csr_array(with_nan(W)))), "row 3, column 4: `NaN`"),
        (net(matrix(np.full((40, 40), np.inf))), "`inf` is not a number"),
        (net(matrix(W * 1e20)), "too large"),
        (net(matrix(W[:5])), r"shape \[5, 40\], but needs \[40, 40\]"),
        (net(matrix(sparse.csr_array(W[:5]))), r"shape \[5, 40\], but needs \[40, 40\]"),
        (net(matrix(out_of_bounds())), "its indices do not fit it"),
        (net(matrix(W * 1j)), "complex128"),
        (net(matrix(np.ma.masked_equal(W, 0))), "masked"),
        (net({"matrix": {"values": W}}), 'rows = "target"'),
        (net({"matrix": W}), '"rows": "target"'),
        (net(sparse.csr_array(W)), '"rows": "target"'),
        (net({"edges": sparse.csr_array(W)}), "cannot be this sparse matrix"),
        (net({"edges": edges().assign(target=40)}), "has no unit `40`"),
        (net({"edges": edges().rename(columns={"target": "source"})}), "two columns of one name"),
        (net({"edges": edges().convert_dtypes().shift()}), "row 1, column `source`: the cell is empty"),
        (net("one_to_one", threshold=np.ones(7)), r"shape \[7\] do not fit"),
        (net("one_to_one", threshold=pd.Series([1, 2], [3, 3])), "in an earlier row too"),
        (net("one_to_one", threshold=pd.Series([1], [3])), "no row gives a value for unit `0`"),
        (net("one_to_one", threshold=float("nan")), "must be finite"),
        (net("one_to_one", threshold={1, 2}), "`population.cells.threshold` cannot be a set"),
        (net("one_to_one", treshold=1), "(?s)unknown key `treshold`.*treshold = 1.*did you mean `threshold`"),
        ("net.toml", "Model.load"),
    ],
)
def test_bad_data_is_refused(tables: Any, words: str) -> None:
    with pytest.raises(InputError, match=words):
        Model(tables)


def test_any_text_passes_through() -> None:
    text = 'a "b" \\ \n\t\x7f\x01 é 🧠 [population.x]'
    model = Model(net("one_to_one", units=[text, "b"]) | {"description": text})
    assert model.names("cells") == [text, "b"]


def test_a_dict_becomes_toml_with_one_key_per_line() -> None:
    cells = {"model": "threshold", "size": 2, "threshold": {"uniform": [1e-7, 2.0]}}
    model = Model({"run": {"seed": 2**64 - 1}, "population": {"cells": cells}, "description": "a\nb"})
    assert model.text == (
        'description = "a\\nb"\n\n[run]\nseed = "18446744073709551615"\n\n'
        '[population.cells]\nmodel = "threshold"\nsize = 2\nthreshold = { uniform = [1e-07, 2.0] }\n'
    )
    assert model.run(steps=1).seed == 2**64 - 1


def test_data_is_copied_and_changes_make_a_new_model() -> None:
    thresholds = np.ones(40)
    model = Model(net(matrix(W), threshold=thresholds, initial=START))
    thresholds[:] = 2
    changed = model.changed({"population.cells.threshold": thresholds}, seed=5)
    assert (model.thresholds("cells") == 1).all() and (changed.thresholds("cells") == 2).all()
    assert np.array_equal(changed.run()["cells"].output[1], W @ START >= 2)


def test_a_trace_holds_the_data_that_it_needs(command: Callable[..., Any]) -> None:
    model = Model(net(matrix(sparse.csr_array(W)), initial=START, temperature=1))
    whole = model.run(steps=30)
    model.run("file.h5").close()
    model.run().save("memory.h5")
    for path in ["file.h5", "memory.h5"]:
        assert command("resume", path, "--steps=30")["digest"] == whole.digest
        with Trace.open(path) as trace:
            assert np.array_equal(trace["cells"].output, whole["cells"].output)
            assert synapses(trace.model()) == synapses(model)
    assert command("run", model.export("spelled"), "--steps=30")["digest"] == whole.digest


def digest(model: Model) -> str | None:
    return model.run().digest


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_models_go_to_forked_processes() -> None:
    size = 300
    model = Model(net(matrix(sparse.csc_array(np.ones((size, size)))), size=size, initial={"bernoulli": 0.5}))
    assert digest(pickle.loads(pickle.dumps(model))) == digest(model)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(digest, [model]).get(120) == digest(model)
