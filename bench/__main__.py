"""python -m bench [--full | --hard] [--device gpu] [--only PATTERN] [--output FILE]"""

import argparse
import datetime
import json
import multiprocessing
import os
import platform
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from pathlib import Path
from typing import Any

from bench.case import cases_of, judge, measure

PACKAGES = "numpy", "scipy", "numba", "fastcluster", "kmedoids", "quitefastmst", "scikit-learn"


def describe_machine(device: str) -> dict[str, Any]:
    from llvmlite import binding

    from gpuclust.runtime.limits import thread_count

    machine = {
        "date": datetime.date.today().isoformat(),
        "cpu": binding.get_host_cpu_name(),
        "threads": thread_count(),
        "python": platform.python_version(),
        **{d.name: d.version for d in metadata.distributions() if d.name in PACKAGES},
    }
    if device == "gpu":
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        machine["gpu"] = subprocess.check_output(query, text=True).splitlines()[0]
    return machine


def line(row: dict[str, Any]) -> str:
    parts = [f"{row['name']:<52} {row['seconds']:9.4f} s {row['gigabytes']:5.2f} GB"]
    if row["peers"]:
        peer = min(row["peers"], key=row["peers"].get)
        parts.append(f"{row['speedup']:6.1f}x {peer} ({row['peers'][peer]:.4g} s)")
    if "added" in row:
        parts.append(f"adds {row['added']:.2f} s")
    if "relative" in row:
        parts.append(f"{row['relative']:.1f} times")
    parts += [] if row["met"] else [f"MISSED {row['target']}"]
    return "  ".join(parts + ([] if row["correct"] else ["WRONG"]))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description="Time gpuclust.")
    parser.add_argument("--full", action="store_true", help="every CPU case, not the quick ones")
    parser.add_argument("--hard", action="store_true", help="the hard inputs; run --full first")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--only", help="the cases, of any mode, whose 'module: name' matches this")
    parser.add_argument("--output", type=Path, help="a JSON file; its other cases are kept")
    options = parser.parse_args()
    os.environ["GPUCLUST_DEVICE"] = options.device
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":  # they slow the peers' BLAS
        os.environ.pop(name, None)
    asked = {"gpu": options.device == "gpu", "hard": options.hard, "full": options.full}
    mode = next((mode for mode, is_asked in asked.items() if is_asked), "quick")
    modules = sorted(p.stem for p in Path(__file__).parent.glob("[a-z]*.py"))
    chosen = [
        (module, case)
        for module in modules
        for case in cases_of(module)
        if (
            re.search(options.only, f"{module}: {case.name}")
            if options.only
            else mode in case.modes
        )
    ]
    rows = {}
    if options.output and options.output.exists():
        rows = {row["name"]: row for row in json.loads(options.output.read_text())["cases"]}
    machine = json.dumps(describe_machine(options.device))
    print(machine)
    for module, case in chosen:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            row = process.submit(measure, module, case.name)
            rows[case.name] = judge(case, row.result(), rows)
        print(line(rows[case.name]), flush=True)
        if options.output:
            body = ",\n".join(map(json.dumps, rows.values()))
            options.output.write_text(f'{{"machine": {machine}, "cases": [\n{body}\n]}}\n')
    return 0 if all(rows[case.name]["correct"] for _, case in chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
