"""The checked form of a tree, and the reading of Z and of what users pass with it."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuclust.inputs.table import read_array
from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.hints import natural

_NO_FAULT = -1


class Tree(NamedTuple):
    """Nodes count from 0: the n leaves first, then row i makes node n + i."""

    children: Array  # (n - 1) x 2, int64: the left and the right node of each row
    height: Array  # of each row: not negative, perhaps inf, in any order
    size: Array  # 2n - 1, int64: the leaves under each node

    @property
    def n(self) -> int:
        return len(self.height) + 1

    @property
    def highest(self) -> float:
        return float(self.height.max(initial=0))

    @property
    def node_heights(self) -> Array:
        return np.append(np.zeros(self.n), self.height)


class Format(NamedTuple):
    """A way to write a tree as a matrix, and what to tell a user who passed the other."""

    owner: str
    columns: int
    base: int  # the number of the first leaf
    converter: str  # the function that makes this format from the other


MATLAB, SCIPY = Format("MATLAB", 3, 1, "from_scipy"), Format("SciPy", 4, 0, "to_scipy")
_OTHER = {MATLAB: SCIPY, SCIPY: MATLAB}
_IN_WORDS = {3: "three", 4: "four"}


@formula
def _fill(Z: Array, base: int, tree: Tree, is_used: Array) -> int:
    """Copy Z into the tree. Returns 3 * row + column of its first faulty entry, or _NO_FAULT."""
    n = len(Z) + 1
    for row in range(len(Z)):
        size = 0
        for side in range(2):
            entry = Z[row, side]
            if not base <= entry < n + row + base or int(entry) != entry:
                return 3 * row + side
            node = natural(int(entry) - base)
            if is_used[node]:
                return 3 * row + side
            is_used[node], tree.children[row, side] = True, node
            # Every leaf has size 1, so read the same one and spare the cache.
            size += tree.size[natural(max(node, n - 1))]
        if not Z[row, 2] >= 0:
            return 3 * row + 2
        tree.height[row], tree.size[natural(n + row)] = Z[row, 2] + 0.0, size
    return _NO_FAULT


def _describe_fault(Z: Array, base: int, row: int, column: int) -> str:
    entry, n = float(Z[row, column]), len(Z) + 1
    if math.isnan(entry):
        return f"holds NaN in column {column}"
    if column == 2:
        return f"has a negative height, {entry}"
    if not entry.is_integer():
        return f"merges cluster {entry}, which is not a whole number"
    merges = f"merges cluster {entry:.0f}"
    if entry < base:
        return f"{merges}, but clusters count from {base}"
    if entry >= n + row + base:
        return f"{merges} before it exists: the highest so far is {n + row + base - 1}"
    earlier = int((Z[:, :2] == entry).any(axis=1).argmax())
    return f"{merges} with itself" if earlier == row else f"{merges}, which row {earlier} has used"


def _read_matrix(Z: Any, form: Format, name: str = "Z") -> Array:
    """Z as a float64 matrix with this format's columns. Its entries are not checked yet."""
    if hasattr(Z, "au"):
        raise TypeError(f"{name} is the whole result of bootstrap: pass its .Z")
    values, other = read_array(Z, name).dense(), _OTHER[form]
    if values.ndim == 2 and values.shape[1] == other.columns:
        raise ValueError(
            f"{name} has {_IN_WORDS[other.columns]} columns, as {other.owner}'s trees do, and this "
            f"function takes {form.owner}'s {_IN_WORDS[form.columns]}: pass "
            f"gpuclust.{form.converter}({name}){', or use gpuclust.hierarchy' * (form is MATLAB)}"
        )
    if values.ndim != 2 or values.shape[1] != form.columns:
        raise ValueError(
            f"{name} must be a tree in {form.owner}'s format, (n - 1) x {form.columns}, "
            f"not shape {values.shape}"
        )
    matrix = np.ascontiguousarray(values, np.float64).view()
    matrix.flags.writeable = False  # so that one compiled version serves every Z
    return matrix


def read_tree(Z: Any, name: str = "Z", form: Format = MATLAB) -> Tree:
    """Check Z, and give it as a `Tree`. Sizes are counted afresh, even if the format has them."""
    matrix = _read_matrix(Z, form, name)
    rows = len(matrix)
    tree = Tree(np.empty((rows, 2), np.int64), np.empty(rows), np.ones(2 * rows + 1, np.int64))
    fault = call(_fill, matrix, form.base, tree, np.zeros(len(tree.size), bool))
    if fault == _NO_FAULT:
        return tree
    (row, column), other = divmod(fault, 3), _OTHER[form]
    message = f"row {row} of {name} {_describe_fault(matrix, form.base, row, column)}"
    if matrix[:, :2].min() == other.base:
        message += (
            f". If it is {other.owner}'s tree, pass its {_IN_WORDS[other.columns]} columns through "
            f"gpuclust.{form.converter}"
        )
    raise ValueError(message)


def require_finite_heights(tree: Tree, job: str) -> Tree:
    if tree.highest == math.inf:
        raise ValueError(
            f"row {tree.height.argmax()} of Z has height inf, which {job} cannot use. If it joins "
            "parts of a graph, set absent to a finite distance, or lower such heights to one"
        )
    return tree


def read_two_trees(Z1: Any, Z2: Any, job: str) -> tuple[Tree, Tree]:
    first, second = read_tree(Z1, "Z1"), read_tree(Z2, "Z2")
    if first.n != second.n:
        raise ValueError(
            f"Z1 is a tree of {first.n:,} rows and Z2 of {second.n:,}: they must match"
        )
    return require_finite_heights(first, job), require_finite_heights(second, job)


def require_same_rows(tree: Tree, n: int) -> None:
    if tree.n != n:
        raise ValueError(f"Z is a tree of {tree.n:,} rows, but the data given with it has {n:,}")


def read_leaf_names(labels: Any, n: int) -> list[Any]:
    """Check that `labels` has a name for each of the n leaves."""
    if isinstance(labels, str | bytes | set | dict) or not hasattr(labels, "__len__"):
        raise TypeError(
            f"labels must be a sequence with a name for each row, not {type(labels).__name__}"
        )
    if getattr(labels, "ndim", 1) != 1:
        raise ValueError(f"labels must be 1-D, not shape {labels.shape}")
    if len(labels) != n:
        raise ValueError(f"labels has {len(labels):,} names, but the tree has {n:,} leaves")
    return list(labels)


def read_order(order: Any, n: int, name: str) -> Array:
    """Check that `order` holds each of the rows 0 to n - 1 once."""
    values = read_array(order, name).dense()
    if values.shape != (n,):
        raise ValueError(f"{name} must list all {n:,} leaves, but its shape is {values.shape}")
    is_leaf = (values >= 0) & (values < n) & (values == np.floor(values))
    if not is_leaf.all():
        hint = ": subtract 1 from an order of MATLAB's" if values.max() == n else ""
        raise ValueError(
            f"{name} holds {values[is_leaf.argmin()]}, but leaves in it count from 0 to "
            f"{n - 1}{hint}"
        )
    leaves = values.astype(np.int64)
    if (counts := np.bincount(leaves)).max() > 1:
        raise ValueError(f"{name} holds leaf {counts.argmax()} more than once")
    return leaves


def read_support(support: Any, tree: Tree) -> Array:
    """A row for each merge: AU and BP from a result of `bootstrap`, or else the one value given."""
    if hasattr(support, "au"):
        if not np.array_equal(np.sort(read_tree(support.Z).children), np.sort(tree.children)):
            raise ValueError("support comes from the bootstrap of another tree: pass its own Z")
        return np.column_stack([support.au, support.bp])
    values = read_array(support, "support").dense().astype(np.float64)
    if values.shape != tree.height.shape:
        raise ValueError(
            f"support must have a value for each of Z's {tree.n - 1:,} rows, not shape "
            f"{values.shape}"
        )
    if not (is_share := (values >= 0) & (values <= 1)).all():
        raise ValueError(f"support runs from 0 to 1, but holds {values[is_share.argmin()]:g}")
    return values[:, None]
