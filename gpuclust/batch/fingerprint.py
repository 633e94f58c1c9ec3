"""Telling one job from another, for checkpoints and for ranks that must hold the same input."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from gpuclust.inputs.packed import PackedBits
from gpuclust.inputs.table import Table, home_of, is_sparse
from gpuclust.metrics.counts import first_count
from gpuclust.metrics.dissimilarities import Given
from gpuclust.metrics.distfun import call_distfun
from gpuclust.runtime.progress import Progress
from gpuclust.runtime.slices import row_slices

_SAMPLED_ROWS = 16

# This entry of a fingerprint says which of the job's values differ from those of gpuclust 0.1.0,
# whose own fingerprints lack it.
_CHANGE = "change"
_CHANGES = {
    "tanimoto": 'gpuclust 0.1.0 took "tanimoto" for "jaccard", which agrees only on 0 and 1',
    "estimates": "gpuclust 0.1.0 estimated seuclidean and mahalanobis without the weights",
}
_CHANGED_READING = (
    "gpuclust 0.1.0 saved it: that version standardised without the weights, and read polars "
    "tables, Arrow tables and some files otherwise"
)


def _feed(digest: Any, value: Any) -> None:
    if isinstance(value, PackedBits):
        _feed(digest, (value.nbits, value.rows))
    elif is_sparse(value):
        indices = value.indptr.astype(np.int64), value.indices.astype(np.int64)
        _feed(digest, (value.shape, *indices, value.data))
    elif isinstance(value, tuple):
        digest.update(b"(%d" % len(value))
        for part in value:
            _feed(digest, part)
    elif value is None or isinstance(value, str):
        digest.update(ascii(value).encode())
    else:
        array = value if hasattr(value, "__cuda_array_interface__") else np.atleast_1d(value)
        array = array.astype(np.float64) if array.dtype == object else array
        array = array[0] if array.ndim == 2 and len(array) == 1 else array  # a y, as in MATLAB
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        for rows in row_slices(len(array), array.size // max(len(array), 1)):
            part = home_of(array).get(array[rows])
            digest.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8))


def digest_of(*values: Any) -> str:
    digest = xxhash.xxh3_128()
    _feed(digest, values)
    return digest.hexdigest()


def _sampled_distances(given: Given) -> Any:
    """A user's metric is recognised by its results, rounded since another CPU may run it next."""
    if given.metric.function is None or given.form != "rows":
        return None
    sample = Table(given.table.dense_rows(slice(None, None, 1 + given.n // _SAMPLED_ROWS)))
    y = np.empty(len(sample.values) * (len(sample.values) - 1) // 2)
    call_distfun(given.metric.function, sample, None, y, Progress(False))
    return y.astype(np.float32)


def _change(given: Given) -> str:
    """The key in `_CHANGES` of the job, if it has one."""
    metric, counts = given.metric, given.table.counts
    if metric.name == "tanimoto" and first_count(given.table) is not None:
        return "tanimoto"
    is_estimated = metric.name in ("seuclidean", "mahalanobis") and metric.parameter is None
    return "estimates" if is_estimated and counts is not None and counts.max() > 1 else ""


def fingerprint(given: Given, **options: Any) -> dict[str, str]:
    """A digest of each thing that the result depends on, under the name that errors give it."""
    metric = given.metric
    name = "jaccard" if metric.name == "tanimoto" else metric.name  # `_change` tells them apart
    return {
        "data": digest_of(given.form, given.table.values),
        "metric": digest_of(name, metric.parameter, _sampled_distances(given)),
        **{option: digest_of(value) for option, value in options.items()},
        _CHANGE: _change(given),
    }


def input_bytes(given: Given) -> int:
    """About how much a fingerprint reads."""
    values = given.table.values
    stored = values.data if is_sparse(values) else getattr(values, "rows", values)
    return stored.nbytes


def differences(own: dict[str, str], other: dict[str, str]) -> str:
    """What differs, in words that follow "different". Empty for the same job."""
    change, other_change = own[_CHANGE], other.get(_CHANGE)
    names = [name for name in own if name != _CHANGE and own[name] != other.get(name)]
    if other_change is not None:
        return " and ".join(names) or ("metric" if change != other_change else "")
    if names and set(names) <= {"data", "metric"}:  # Gower's types are part of its metric
        return f"{' and '.join(names)} ({_CHANGED_READING})"
    return " and ".join(names) or (change and f"distances ({_CHANGES[change]})")


@cache
def source_digest(folder: Path) -> str:
    digest = xxhash.xxh3_128()
    for name in sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.py")):
        digest.update((folder / name).read_bytes())
    return digest.hexdigest()


def schedule_tag(thresholds: object) -> str:
    """Changes whenever the schedule can, so that nobody has to remember to change it.

    It covers all the source: a false alarm costs one search, and a missed one a wrong tree.
    """
    return digest_of(source_digest(Path(__file__).parents[1]), repr(thresholds))
