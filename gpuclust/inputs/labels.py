"""A label for each row, as users pass them, read as numbered clusters."""

from typing import Any, NamedTuple

import numpy as np

from gpuclust.inputs.table import Table, read_array
from gpuclust.jit.decorators import Array
from gpuclust.runtime.warn import warn_caller

NO_CLUSTER = -1
# The labels of rows in no cluster, as gpuclust's cuts and as scikit-learn give them.
USUAL_NOISE = 0, -1


class Partition(NamedTuple):
    cluster: Array  # of each row, from 0, or NO_CLUSTER
    members: Array  # the rows of the first cluster, ascending, then of the second, and so on
    start: Array  # each cluster's first place in `members`, and then the number of members


def _is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas' NA is neither true nor false
        return True


def _as_array(labels: Any) -> Array:
    if isinstance(labels, np.ma.MaskedArray) and np.ma.is_masked(labels):
        return np.where(np.ma.getmaskarray(labels), np.array(None), labels.data)
    if hasattr(labels, "__cuda_array_interface__"):
        return read_array(labels, "labels").values
    values = np.asarray(labels)
    # NumPy would turn a NaN or a number in a list of strings into a string.
    is_converted = values.dtype.kind in "US" and not isinstance(labels, np.ndarray)
    return np.array(labels, object) if is_converted else values


def _number_objects(values: Array) -> tuple[Array, Array]:
    distinct = list(dict.fromkeys(values))
    try:
        distinct.sort()
    except TypeError:
        distinct.sort(key=repr)
    number = {label: k for k, label in enumerate(distinct)}
    return np.fromiter(distinct, object), np.fromiter(map(number.get, values), np.int64)


def has_names(index: Any) -> bool:
    """Whether it is a pandas index, other than the default one that counts the rows."""
    return hasattr(index, "difference") and not hasattr(index, "step")


def in_order_of(labels: Any, table: Table) -> Any:
    """A pandas Series that has the table's row names, in the table's order. Others are kept."""
    ours: Any = table.row_labels
    theirs: Any = getattr(labels, "index", None)
    are_named = has_names(ours) and has_names(theirs) and ours.is_unique and theirs.is_unique
    is_same_rows = are_named and len(ours) == len(theirs) and ours.isin(theirs).all()
    return labels.reindex(ours) if is_same_rows else labels


def read_labels(
    labels: Any,
    n: int,
    noise: Any = None,
    name: str = "labels",
    unit: str = "row",
    are_optional: bool = False,
) -> tuple[Partition, Array]:
    """The clusters, and the label of each, ascending. Labels may be numbers or text.

    `noise` is None, or the label or labels that mark a row as being in no cluster. If labels
    `are_optional`, a missing one means that too, and there may be no cluster at all.
    """
    values = _as_array(labels)
    if values.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"{name} must have one entry for each of {n:,} {unit}s, not shape {values.shape}"
        )
    values = values.reshape(n)
    is_object = values.dtype == object
    is_missing = np.fromiter(map(_is_missing, values), bool) if is_object else values != values
    if is_missing.any() and not are_optional:
        raise ValueError(f"the label of {unit} {is_missing.argmax()} is missing: drop the {unit}")
    known = values[~is_missing]
    names, numbers = _number_objects(known) if is_object else np.unique(known, False, True)
    if noise is not None:
        marks = set(noise if np.iterable(noise) and not isinstance(noise, str | bytes) else [noise])
        is_cluster = np.array([label not in marks for label in names.tolist()], bool)
        if not is_cluster.any() and not are_optional:
            raise ValueError(f"no row is in a cluster: every label is one of noise={noise!r}")
        if noise is USUAL_NOISE and np.count_nonzero(~is_cluster) > 1:
            advice = "If 0 is a cluster, as in scikit-learn's labels, pass noise=-1"
            warn_caller(f"both 0 and -1 are taken to mean no cluster. {advice}", UserWarning)
        numbers = np.where(is_cluster, np.cumsum(is_cluster) - 1, NO_CLUSTER)[numbers]
        names = names[is_cluster]
    cluster = np.full(n, NO_CLUSTER)
    cluster[~is_missing] = numbers
    ends = np.cumsum(np.bincount(cluster - NO_CLUSTER))  # rows in no cluster sort first
    return Partition(cluster, np.argsort(cluster, kind="stable")[ends[0] :], ends - ends[0]), names
