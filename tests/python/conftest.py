"""Runs the program that the environment variable RHEOBASE names."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

import h5py
import pytest


@pytest.fixture
def run(tmp_path: Path) -> Iterator[Callable[..., h5py.File]]:
    """Gives a function that runs a model's text, with any more arguments, and opens the trace."""
    program = os.environ.get("RHEOBASE") or pytest.fail("set RHEOBASE to the program's path, or use `make test`")
    numbers = count()
    with ExitStack() as traces:

        def run_model(text: str, *arguments: str) -> h5py.File:
            model = tmp_path / f"model-{next(numbers)}.toml"
            model.write_text(text)
            trace = model.with_suffix(".h5")
            done = subprocess.run([program, "run", model, "-o", trace, *arguments], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            return traces.enter_context(h5py.File(trace))

        yield run_model


@pytest.fixture
def command(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Callable[..., Any]:
    """Moves into an empty folder, and gives a function that returns what the program prints there with --json."""
    monkeypatch.chdir(tmp_path)

    def report(*arguments: object) -> Any:
        done = subprocess.run([os.environ["RHEOBASE"], *map(str, arguments), "--json"], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return report
