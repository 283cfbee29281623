"""BoolNet's exhaustive attractor search (needs Rscript and BoolNet; serial)."""

import itertools
import subprocess
from collections.abc import Iterator
from typing import Any

import numpy as np

import workloads
from workloads import Net, Run

SEARCH = """
rows <- as.matrix(read.table(file("stdin")))
genes <- paste0("g", seq_len(nrow(rows)))
rules <- lapply(seq_along(genes), function(i)
  list(input = as.integer(rows[i, 1:4]), func = as.integer(rows[i, -(1:4)]), expression = ""))
net <- structure(class = "BooleanNetwork", list(
  genes = genes, interactions = setNames(rules, genes), fixed = setNames(rep(-1, length(genes)), genes)))
library(BoolNet)
cat(system.time(found <- getAttractors(net, method = "exhaustive", returnTable = FALSE))[["elapsed"]], "")
for (a in found$attractors) cat(ncol(a$involvedStates), sprintf("%.0f", a$basinSize), "")
"""


def rscript(code: str, text: str = "") -> str:
    return subprocess.run(
        ["Rscript", "-e", code.replace("\n  ", " ").strip().replace("\n", ";")],
        input=text,
        text=True,
        stdout=subprocess.PIPE,
        check=True,
    ).stdout


def exhaustive(net: Net, threads: int) -> Run:
    inputs = np.array(list(itertools.product([0, 1], repeat=4)))  # the first input is the top bit
    tables = net.w @ inputs.T >= net.theta[:, None]
    text = "".join(" ".join(map(str, row)) + "\n" for row in np.hstack([net.src + 1, tables]))

    def run(steps: int) -> Iterator[Any]:
        seconds, *pairs = rscript(SEARCH, text).split()
        vars(run)["own_time"] = float(seconds)  # leaves out R's start-up
        yield np.array(pairs, int).reshape(-1, 2)

    vars(run)["warm_up"] = False
    return run


if __name__ == "__main__":
    workloads.main("boolnet", rscript('cat(format(packageVersion("BoolNet")))'), {"attractors": [exhaustive]})
