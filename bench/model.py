"""A model of an H100's times, from counts on the mock card. It prints the table of docs/gpu.md.

    python -m bench.model    # about five minutes; it needs a CUDA extra and g++, and no GPU

Each job is counted on a few thousand rows of float32 noise, and each kernel's counts are scaled up
to the full rows. No figure that it prints is a measurement.
"""

import math
import re
from collections import Counter
from contextlib import ExitStack, contextmanager
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

import gpuclust
from bench.counts import count, summary
from tests.mock_card import plug_in

# An H100 SXM, for each second: 132 multiprocessors, at an assumed clock under its boost.
_CYCLES = 132 * 1.755e9
_WARP_INSTRUCTIONS, _FLOAT64_WARP_INSTRUCTIONS = 4 * _CYCLES, 2 * _CYCLES
_MEMORY_BYTES = 3.0e12
# These are assumptions. `mma.sync` gets a share of the rated 2,048 float16 products a cycle.
_FLOAT16_PRODUCTS = 0.6 * 2048 * _CYCLES
_L2_BYTES, _BUS_BYTES = 5e12, 1e10
_SECONDS_A_CALL = 2e-5  # of the host, for a launch or a wait
_SECONDS_AN_INSTRUCTION = 5e-9  # of one thread that nothing else hides

# Kernels that pass over pairs of rows or of clusters. The others work on one at a time.
_ON_PAIRS = re.compile(
    r"mark_(int8|float16)|fold_(greatest|roots)|_tile$|merge_rows|_mark_candidate|_measure"
    r"|_fold_(piece|groups|down|across)$|_fill_value|_finish_centres"
)


class Job(NamedTuple):
    method: str
    metric: str
    rows: int
    columns: int
    target: float  # seconds

    @property
    def name(self):
        on = f" on {self.metric}" if self.method == "average" else ""
        return f"{self.method}{on}; {self.rows:,} x {self.columns}"

    @property
    def counted_rows(self):
        return 16000 if self.columns <= 3 else 2000


_NEAREST = ("ward", "euclidean"), ("single", "euclidean"), ("average", "cosine")
JOBS = [
    Job("ward", "euclidean", 10**7, 3, 1),
    Job("single", "euclidean", 10**7, 3, 0.5),
    Job("complete", "euclidean", 10**6, 2, 0.5),
    Job("average", "euclidean", 10**6, 2, 3),
    Job("ward", "euclidean", 10**6, 32, 1.5),
    *(Job(*how, 10**6, 128, 2) for how in _NEAREST),
    *(Job(*how, 10**6, 768, 8) for how in _NEAREST),
    Job("complete", "euclidean", 10**6, 128, 15),
    Job("average", "euclidean", 10**6, 128, 30),
]
PDIST_METRICS, PDIST_ROWS, PDIST_COLUMNS = ("euclidean", "cityblock"), 512, 128


@contextmanager
def _filled_shares():
    """Gives, for products and for exact tiles, how many pairs were wanted and how many computed.

    Few rows leave tiles part empty, as a million would not.
    """
    from gpuclust.kernels import distances, filtered_sweep, folded_keys
    from gpuclust.kernels.code_products import COLUMNS, ROWS, rounded_up

    wanted, computed = Counter(), Counter()

    def on_marks(marks, queries, targets, *rest):
        return "mark", len(queries) * len(targets), 32 * marks.size

    def on_folds(folded, left, *rest):
        rows, columns = len(folded._right.slot), len(left.slot)
        return "fold", rows * columns, rounded_up(rows, ROWS) * rounded_up(columns, COLUMNS)

    def on_tiles(left, right, patch):
        down, along = patch.bottom - patch.top, patch.end - patch.first
        return "squares", down * along, rounded_up(down, 64) * rounded_up(along, 128)

    def spy(owner, name, measure):
        original = getattr(owner, name)

        def noted(*arguments):
            kind, *pairs = measure(*arguments)
            wanted[kind], computed[kind] = wanted[kind] + pairs[0], computed[kind] + pairs[1]
            return original(*arguments)

        return patch.object(owner, name, noted)

    with ExitStack() as stack:
        stack.enter_context(spy(filtered_sweep, "merge_marked", on_marks))
        stack.enter_context(spy(folded_keys.FoldedKeys, "fill", on_folds))
        stack.enter_context(spy(distances, "fill_patch", on_tiles))
        yield (shares := {})
    shares.update({kind: wanted[kind] / computed[kind] for kind in wanted})


def count_job(job):
    """As at the full rows, bands are low, sweeps have many queries, and few pairs pass screens."""
    from gpuclust.kernels import filtered_sweep, memory
    from gpuclust.kernels.backend import GpuBackend

    share = job.counted_rows / job.rows
    speeds = {dtype: speed * share for dtype, speed in GpuBackend().screening().items()}
    with (
        _filled_shares() as shares,
        patch.object(filtered_sweep, "FEW_QUERIES", 0),
        patch.object(memory, "MOST_SCRATCH_BYTES", int(memory.MOST_SCRATCH_BYTES * share)),
        patch.object(GpuBackend, "screening", lambda backend: speeds),
    ):
        counts = count(job.method, job.counted_rows, job.columns, job.metric, dtype="float32")
    assert counts["same_bits"], job.name
    return {**counts, "filled": shares}


def _count_pdist(metric):
    """What the tile's kernel executes on full tiles."""
    X = np.random.default_rng(0).standard_normal((PDIST_ROWS, PDIST_COLUMNS))
    with plug_in().recording() as events:
        gpuclust.pdist2(X, X + 1, metric, device="gpu", progress=False)
    return next(work for name, work in summary(events)["kernels"].items() if name.endswith("_tile"))


def _busy_seconds(work, hits_l1):
    """If the kernel fills the card: the time of its slowest resource.

    The counts cannot tell which loads the L1 cache serves. None of the tensor cores' are.
    """
    issuing = work["warp_instructions"] / _WARP_INSTRUCTIONS
    products = work["mma_float16_products"] + work["mma_int8_products"] / 2
    loading = 0 if hits_l1 and not products else 32 * work["sectors"] / _L2_BYTES
    traffic = max(loading, 2 * work["bytes_stored"] / _MEMORY_BYTES)  # it is read again
    in_float64 = work["float64_warp_instructions"] / _FLOAT64_WARP_INSTRUCTIONS
    # A block's warps multiply and then reduce together, so the two do not overlap.
    return max(issuing + products / _FLOAT16_PRODUCTS, in_float64, traffic)


def seconds_of(job, counts, hits_l1):
    """The modelled seconds of each kernel, and of the host."""
    more = job.rows / counts["rows"]
    deeper = math.log(job.rows) / math.log(counts["rows"])
    more_rounds, seconds = deeper**2, Counter()
    for name, work in counts["kernels"].items():
        if _ON_PAIRS.search(name):
            growth = more**2 * counts["filled"].get(name.split("_")[0], 1)
        else:  # more rows bring more strips, and in each more pairs pass the screen
            growth = more * deeper ** (2 if name == "merge_marked" else 1)
        waiting = work["longest_threads"] * more_rounds * _SECONDS_AN_INSTRUCTION
        seconds[name] = max(_busy_seconds(work, hits_l1) * growth, waiting)
    calls = counts["launches"] + counts["synchronisations"]
    seconds["launches"] = calls * more_rounds * _SECONDS_A_CALL
    seconds["copies"] = (counts["bytes_up"] + counts["bytes_down"]) * more / _BUS_BYTES
    return seconds


def pdist_row(metric):
    """The limit is two float64 operations for each coordinate of each pair."""
    least = 2 * PDIST_ROWS**2 * PDIST_COLUMNS / 32 / _FLOAT64_WARP_INSTRUCTIONS
    share = least / _busy_seconds(_count_pdist(metric), hits_l1=False)
    return f"| `pdist`, {metric}; {PDIST_COLUMNS} columns | 70% of the limit | {share:.0%} | |"


def linkage_row(job, counts):
    least, most = (seconds_of(job, counts, hits_l1) for hits_l1 in (True, False))
    span = "-".join(f"{float(f'{seconds.total():.2g}'):g}" for seconds in (least, most))
    parts = ", ".join(f"{name.strip('_')} {part:.2g}" for name, part in most.most_common(3))
    return f"| {job.name} | {job.target:g} s | {span} s | {parts} |"


def main():
    plug_in()
    print("| job | target | model | its largest parts, in seconds |\n|---|---|---|---|")
    for metric in PDIST_METRICS:
        print(pdist_row(metric), flush=True)
    for job in JOBS:
        print(linkage_row(job, count_job(job)), flush=True)


if __name__ == "__main__":
    main()
