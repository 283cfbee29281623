"""A table gives the same synapses however pandas or NumPy saves it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest

from rheobase import InputError, Model

EDGES = [(2, 3, 0.5), (0, 3, -1200.25), (1, 2, 950.0), (3, 0, 4.0)]
FRAME = pd.DataFrame(EDGES, columns=["source", "target", "weight"])


def read_edges(file: Any, **keys: Any) -> list[tuple[Any, ...]]:
    projection = {"from": "p", "to": "p", "connect": {"edges": {"file": file, **keys}}}
    model = Model({"population": {"p": {"model": "relu", "size": 4}}, "projection": {"w": projection}})
    synapses = model.synapses("w")
    return sorted(zip(*(synapses[name].tolist() for name in FRAME.columns), strict=True))


@pytest.mark.parametrize(
    "options",
    [{}, {"index": False}, {"sep": "\t"}, {"sep": ";", "decimal": ","}, {"encoding": "utf-16"}, {"quoting": 1}],
)
@pytest.mark.parametrize("frame", [FRAME, FRAME.astype(float), FRAME.sort_values("weight")])
def test_to_csv_keeps_the_edges(tmp_path: Path, frame: pd.DataFrame, options: dict[str, Any]) -> None:
    frame.to_csv(tmp_path / "edges.csv", **options)
    assert read_edges(tmp_path / "edges.csv") == sorted(EDGES)


def test_savetxt_keeps_the_edges(tmp_path: Path) -> None:
    np.savetxt(tmp_path / "edges", np.array(EDGES), header="i j weight")
    assert read_edges(tmp_path / "edges") == sorted(EDGES)


def test_an_ambiguous_file_names_its_key(tmp_path: Path) -> None:
    pd.DataFrame(EDGES).to_csv(tmp_path / "header.csv", index=False)
    FRAME.to_csv(tmp_path / "index.csv", header=False)
    for key in ("header", "index"):
        with pytest.raises(InputError, match=f"`{key} = true`"):
            read_edges(tmp_path / f"{key}.csv")
        assert read_edges(tmp_path / f"{key}.csv", **{key: True}) == sorted(EDGES)


def test_a_frame_in_memory_accounts_for_its_columns() -> None:
    frame = FRAME.assign(delay_steps=2)
    with pytest.raises(InputError, match='`delay = "delay_steps"`'):
        read_edges(frame)
    assert read_edges(frame, ignore=["delay_steps"]) == sorted(EDGES)
