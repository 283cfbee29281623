"""Interval statistics agree with Elephant's on the same spikes."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pytest
from elephant import statistics

MODEL = """
run = { dt = "0.1 ms", duration = "2 s", trials = 2 }
population.cells = { model = "lif", size = 80, tau = "10 ms", threshold = 15, drive = { uniform = [5, 25] } }
stimulus.noise = { to = "cells", apply.noise = 3 }
measure.cv = { of = "cells", what = "cv" }
"""
KEYS = ["interval_ms", "cv", "cv2", "lv"]


def report(*arguments: object) -> Any:
    command = [os.environ["RHEOBASE"], *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def elephant(times: Any) -> list[float]:
    if len(times) < 3:
        return [np.nan] * len(KEYS)
    intervals = statistics.isi(times)
    return [intervals.mean(), statistics.cv(intervals), statistics.cv2(intervals), statistics.lv(intervals)]


def test_intervals_agree_with_elephant(tmp_path: Path) -> None:
    model, trace = tmp_path / "model.toml", tmp_path / "trace.h5"
    model.write_text(MODEL)
    run = report("run", model, "-o", trace)
    with h5py.File(trace) as file:
        times, units, trials = (file["spikes/cells"][name][:] for name in ("timestamps", "node_ids", "trials"))
    expected = np.array([[elephant(times[(units == u) & (trials == t)]) for u in range(80)] for t in range(2)])
    has_intervals = ~np.isnan(expected[:, :, 0])
    assert 0.5 < has_intervals.mean() < 1

    def check(found: dict[str, float], trains: Any) -> None:
        if np.isnan(trains).all():
            assert "cv" not in found
        else:
            assert [found[key] for key in KEYS] == pytest.approx(np.nanmean(trains, axis=0), rel=1e-9, abs=1e-9)

    check(report("show", trace)["populations"]["cells"], expected.reshape(-1, len(KEYS)))
    for unit, found in report("show", trace, "--by=unit")["populations"]["cells"].items():
        check(found, expected[:, int(unit)])
    for trial, found in report("show", trace, "--by=trial")["populations"]["cells"].items():
        check(found, expected[int(trial)])
    assert run["measures_by_trial"]["cv"] == pytest.approx(np.nanmean(expected[:, :, 1], axis=1), rel=1e-9)
