"""A fork and Ctrl-C while a job is under way."""

import os
import signal
import threading
from itertools import count

import pytest

from rheobase import Model


def create_model(population_count):
    cells = {"model": "threshold", "size": 10, "threshold": 0.5, "temperature": 1}
    return Model({"run": {"steps": 20}, "population": {f"p{index}": cells for index in range(population_count)}})


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_other_runs_can_run_a_model(tmp_path):
    # Runs of many populations spend most of their time inside HDF5.
    small, busy, is_finished = create_model(1), create_model(50), threading.Event()
    expected = small.run().digest

    def run_repeatedly(name):
        for index in count():
            busy.run(tmp_path / f"{name}-{index}.h5" if name == "file" else None)
            if is_finished.is_set():
                return

    threads = [threading.Thread(target=run_repeatedly, args=[name]) for name in ["file", "memory", "memory"]]
    for thread in threads:
        thread.start()
    try:
        for _ in range(20):
            if (child := os.fork()) == 0:
                try:
                    signal.signal(signal.SIGALRM, signal.SIG_DFL)
                    signal.alarm(30)
                    os._exit(small.run().digest != expected)
                finally:
                    os._exit(2)
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0
    finally:
        is_finished.set()
        for thread in threads:
            thread.join()


@pytest.mark.parametrize("job", [Model.run, Model.simulation])
@pytest.mark.parametrize("rule", ["fixed_indegree", "fixed_outdegree"])
def test_ctrl_c_interrupts_building(job, rule):
    # Many seconds of drawing, of which the first pass only counts and so takes no memory.
    cells = {"model": "threshold", "size": 1_000_000, "threshold": 1}
    loop = {"from": "cells", "to": "cells", "connect": {rule: 200}}
    model = Model({"run": {"steps": 1}, "population": {"cells": cells}, "projection": {"loop": loop}})
    timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt, match="stopped while building"):
        job(model)
    timer.join()
