"""Refusing, from its shape alone, a job that cannot be done."""

from typing import Any

import numpy as np

from gpuclust.agglomerate.methods import Method
from gpuclust.agglomerate.points_route import MOST_MATRIX_CLUSTERS
from gpuclust.formulas.clusters import MOST_ROWS
from gpuclust.formulas.condensed import pair_count
from gpuclust.formulas.methods import AVERAGE, COMPLETE, SINGLE, WARD, WEIGHTED
from gpuclust.inputs.dissimilarities import Given, identify
from gpuclust.inputs.names import look_up
from gpuclust.inputs.table import Table, is_sparse, outline
from gpuclust.metrics.compact import stays_narrow, stays_sparse
from gpuclust.metrics.counts import is_binary
from gpuclust.runtime.device import WORK_A_DISTANCE
from gpuclust.runtime.limits import require_matrix_memory, require_memory

# Peak memory, from bench/: each row's neighbours, lists and merge, and copies of the prepared rows.
_BYTES_A_ROW = 330
_ROW_COPIES_SINGLE, _ROW_COPIES = 2.5, 3.5
_BYTES_A_SPARSE_ENTRY = 80
_BYTES_A_PAIR = 9  # the matrix, and the ninth of it that it shrinks to


def read_savememory(savememory: Any) -> bool:
    if savememory is None or isinstance(savememory, bool | np.bool_):
        return bool(savememory)
    return look_up(savememory, {"on": True, "off": False}, "value of savememory")


def why_matrix(given: Given, method: Method) -> str | None:
    """Why the job must hold all n (n - 1) / 2 distances, if it must."""
    definition = given.metric.definition
    if given.form == "vector":
        values = given.table.values
        is_streamed = values.dtype in (np.float64, np.float32) and values.flags.c_contiguous
        return None if method.code == SINGLE and is_streamed else "it works on a copy of y"
    if given.form == "square":
        return "it works on a condensed copy of the precomputed matrix"
    if definition is None:
        return f"{given.metric.name} is called once for all pairs"
    if method.code == WARD and not method.on_squares:
        return "that method is defined by updates of the distances alone"
    if method.on_squares and not definition.is_euclidean:
        return f"clusters have no centres under the {given.metric.name} metric"
    return None


def _bytes_of_coordinates(given: Given, method: Method) -> float:
    """For each row: its prepared form, and the searches' copies of it."""
    table, metric, d = given.table, given.metric, given.table.shape[1]
    if stays_sparse([table], metric):
        return _BYTES_A_SPARSE_ENTRY * table.values.nnz / given.n
    counts = metric.definition is not None and metric.definition.family == "counts"
    # If later rows are not bits, preparing them checks the memory again.
    is_bits = counts and (
        not table.is_dense or table.is_on_gpu or is_binary(Table(table.values[:2]))
    )
    copies = _ROW_COPIES_SINGLE if method.code == SINGLE else _ROW_COPIES
    return (
        8
        * (-(-d // 64) if is_bits else d)
        * (copies - stays_narrow(table, metric))
        * (not table.is_on_gpu)
    )


def may_hold_matrix(given: Given, method: Method) -> bool:
    """Whether a job from rows may end on a matrix of some of its clusters."""
    if method.code == SINGLE or is_sparse(given.table.values):
        return method.code != SINGLE
    definition = given.metric.definition
    has_centres = definition is not None and definition.is_squared and not given.metric.skips_gaps
    return method.code == COMPLETE or (method.code in (AVERAGE, WEIGHTED) and not has_centres)


def _bytes_a_row(given: Given, method: Method) -> float:
    return _BYTES_A_ROW + (_bytes_of_coordinates(given, method) if given.form == "rows" else 0)


def memory_needed(given: Given, method: Method) -> float:
    if why_matrix(given, method) is not None:
        return _BYTES_A_PAIR * pair_count(given.n)
    clusters = min(given.n, MOST_MATRIX_CLUSTERS) * may_hold_matrix(given, method)
    return given.n * _bytes_a_row(given, method) + _BYTES_A_PAIR * pair_count(clusters)


def work_of(given: Given) -> float:
    """Coordinates compared. A spatial tree makes few columns much cheaper than their pairs."""
    n, d = given.n, given.table.shape[1] if given.form == "rows" else WORK_A_DISTANCE
    return min(pair_count(n) * d, n * 2e4 * 2.0 ** min(d, 64))


def admit(given: Given, method: Method, savememory: bool) -> None:
    n, job = given.n, f"{method.name} linkage"
    if n > MOST_ROWS:
        raise ValueError(f"linkage takes at most {MOST_ROWS:,} rows, and X has {n:,}")
    if (reason := why_matrix(given, method)) is not None:
        if savememory:
            raise ValueError(
                f'savememory="on" is impossible here: {job} needs the matrix of all distances, '
                f"because {reason}"
            )
        advice = (
            f"It holds all distances because {reason}. From X, with a built-in metric (a Euclidean "
            "one for ward, centroid and median) and any method but ward.D, it would not."
        )
        require_matrix_memory(n, job, advice, _BYTES_A_PAIR)
    elif given.form == "rows":
        each_row, needed = _bytes_a_row(given, method), memory_needed(given, method)
        advice = f"That is {each_row:,.0f} bytes a row; use fewer rows or columns."
        require_memory(needed, f"{job} on {n:,} x {given.table.shape[1]:,}", advice)


def admit_outline(data: Any, metric: Any, method: Method) -> None:
    """`admit`, before an input is converted."""
    if (zeros := outline(data)) is not None:
        admit(identify(zeros, metric), method, savememory=False)
