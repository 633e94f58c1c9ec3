"""python -m bench.sweep [--only PATTERN] [--output FILE]"""

import argparse
import gc
import json
import multiprocessing
import os
import re
import statistics
import sys
import time
import warnings
from functools import cache
from importlib import import_module
from pathlib import Path

for _name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":  # they slow the peers' BLAS
    os.environ.pop(_name, None)

import numpy as np  # noqa: E402
from numba.core import event  # noqa: E402
from sklearn import datasets  # noqa: E402

from bench.__main__ import describe_machine  # noqa: E402
from bench.case import is_quick_enough  # noqa: E402

JOBS = "linkage", "distances", "trees", "partitions", "plots", "faces", "command"
ROWS, COLUMNS = (103, 3011, 20_021), (2, 8, 16, 64, 768)
REAL = "wine", "breast_cancer", "digits"
# A call is repeated for this long, and at least three times if any run is quick.
_ENOUGH_SECONDS, _QUICK_SECONDS = 0.15, 0.3
# A first run under this is left out: memory that a virtual machine has not used lately is slow.
_WARM_UP_SECONDS = 3.0
# A peer is stopped at this many times our time, since the question is whether it is under 2.
_PATIENCE = 2.2


@cache
def table(name):
    """A real table, or groups of heavy-tailed rows whose columns vary ever less."""
    if name in REAL:
        return np.ascontiguousarray(getattr(datasets, f"load_{name}")().data)
    n, d = (int(part.replace(",", "")) for part in name.split(" x "))
    rng = np.random.default_rng([n, d])
    rows = 2 * rng.normal(size=(23, d))[rng.integers(23, size=n)] + rng.standard_t(5, (n, d))
    return rows / np.sqrt(1 + np.arange(d) / 4)


def _tables(function):
    shapes = {
        "all": [(n, d) for n in ROWS for d in COLUMNS],
        "rows": [(n, 8) for n in ROWS],
        "ends": [(ROWS[0], 8), (ROWS[1], 64)],
    }[function.shapes]
    names = [f"{n:,} x {d}" for n, d in shapes if n * n * d <= function.most_work]
    return names + list(REAL if function.shapes == "all" else ())


def _timed(function, hear=lambda: None):
    """The median seconds and the result. A run that compiles, or only warms up, is left out."""
    times, is_first, is_quick = [], True, False
    while sum(times) < _ENOUGH_SECONDS or (len(times) < 3 and is_quick):
        result = None
        with event.install_recorder("numba:compile") as compiles:
            started = time.perf_counter()
            result = function()
            seconds = time.perf_counter() - started
        hear()
        if not (compiles.buffer or (is_first and seconds < _WARM_UP_SECONDS)):
            times.append(seconds)
        is_first, is_quick = False, is_quick or seconds < _QUICK_SECONDS
    return statistics.median(times), result


def _peer_seconds(peer, patience):
    """None if it is stopped. It runs in a fork, so that it can be."""
    context = multiprocessing.get_context("fork")
    here, there = context.Pipe()
    child = context.Process(target=lambda: there.send([_timed(peer, lambda: there.send(0))[0]]))
    child.start()
    there.close()  # so that a peer that fails is an EOFError here
    try:
        if not here.poll(patience):
            return None
        while not (message := here.recv()):
            pass
        return message[0]
    finally:
        child.kill()
        child.join()


def _compared(peers, seconds, least_patience):
    if not peers:
        return {"peer": None, "was_stopped": False, "speedup": None, "met": None}
    patience = max(_PATIENCE * seconds, least_patience)
    found = {label: _peer_seconds(peer, patience) for label, peer in peers.items()}
    peer = min(found, key=lambda label: found[label] or np.inf)
    speedup = (found[peer] or patience) / seconds
    return {
        "peer": peer,
        "was_stopped": found[peer] is None,
        "speedup": float(f"{speedup:.3g}"),
        "met": is_quick_enough(seconds, found[peer] or patience),
    }


def measure(function, name):
    ours, peers, check, patience = function.cell(table(name))
    seconds, result = _timed(ours)
    is_correct, result = bool(check(result)), None
    return {
        "function": function.name,
        "table": name,
        "seconds": float(f"{seconds:.4g}"),
        **_compared(peers, seconds, patience),
        "correct": is_correct,
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.sweep", description=__doc__)
    parser.add_argument("--only", default="", help="the cells whose 'function: table' matches this")
    parser.add_argument("--output", type=Path, help="a JSON file; its other cells are kept")
    options, cells, wrong = parser.parse_args(), {}, 0
    os.environ["GPUCLUST_DEVICE"] = "cpu"
    warnings.simplefilter("ignore")
    if options.output and options.output.exists():
        old = json.loads(options.output.read_text())["cells"]
        cells = {(cell["function"], cell["table"]): cell for cell in old}
    machine = json.dumps(describe_machine("cpu"))
    functions = [f for job in JOBS for f in import_module(f"bench.sweep.{job}").FUNCTIONS]
    gc.freeze()  # or a full collection of all these modules would land in some call's time
    for function in functions:
        for name in _tables(function):
            if not re.search(options.only, label := f"{function.name}: {name}"):
                continue
            try:
                cell = cells[function.name, name] = measure(function, name)
            except EOFError:
                print(f"{label:<45} left out: a peer failed", flush=True)
                continue
            ratio = (
                f"{'>' * cell['was_stopped']}{cell['speedup']:.1f}x" if cell["peer"] else "no peer"
            )
            verdict = "MISSED" * (cell["met"] is False) + " WRONG" * (not cell["correct"])
            print(f"{label:<45} {cell['seconds']:9.5f} s {ratio:>8} {verdict}", flush=True)
            wrong += not cell["correct"]
            if options.output:
                body = ",\n".join(map(json.dumps, cells.values()))
                options.output.write_text(f'{{"machine": {machine}, "cells": [\n{body}\n]}}\n')
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
