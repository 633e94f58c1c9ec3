"""A checked tree, and the one way that a Z of either format becomes one."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuclust.cpu_fallback.compiler import call
from gpuclust.formulas.hints import natural
from gpuclust.formulas.jit import Array, formula
from gpuclust.inputs.table import read_array

_SOUND = -1


class Tree(NamedTuple):
    """Nodes count from 0: the n leaves first, then row i makes node n + i."""

    children: Array  # (n - 1) x 2, int64: the left and the right node of each row
    height: Array  # of each row: not negative, perhaps inf, in any order
    size: Array  # 2n - 1, int64: the leaves under each node

    @property
    def n(self) -> int:
        return len(self.height) + 1


@formula
def _fill(Z: Array, base: int, tree: Tree, is_used: Array) -> int:
    """Returns the place of the first fault in the (n - 1) x 3 entries, or _SOUND."""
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
            size += tree.size[natural(max(node, n - 1))]  # any leaf has 1, and this one is cached
        if not Z[row, 2] >= 0:
            return 3 * row + 2
        tree.height[row], tree.size[natural(n + row)] = Z[row, 2] + 0.0, size
    return _SOUND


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


def _converter_hint(Z: Array, base: int) -> str:
    """For a Z that has this format's columns and the other's numbers."""
    if Z[:, :2].min() != 1 - base:
        return ""
    if base == 1:
        return ". If it is SciPy's tree, pass all four columns through gpuclust.from_scipy"
    return ". If it is in MATLAB's format, pass its three columns through gpuclust.to_scipy"


def _checked(Z: Array, base: int, name: str, is_wide: bool = False) -> Tree:
    Z, n = np.ascontiguousarray(Z, np.float64).view(), len(Z) + 1
    Z.flags.writeable = False  # so that one compiled version serves every Z
    if is_wide:
        wide = np.empty((n - 1, 4))
        tree = Tree(wide[:, :2], wide[:, 2], np.ones(2 * n - 1, np.int32))
    else:
        tree = Tree(np.empty((n - 1, 2), np.int64), np.empty(n - 1), np.ones(2 * n - 1, np.int64))
    fault = call(_fill, Z, base, tree, np.zeros(2 * n - 1, bool))
    if fault != _SOUND:
        row, column = divmod(fault, 3)
        raise ValueError(
            f"row {row} of {name} {_describe_fault(Z, base, row, column)}{_converter_hint(Z, base)}"
        )
    return tree


def read_tree(Z: Any, name: str = "Z", is_wide: bool = False) -> Tree:
    """From MATLAB's format: three columns, clusters from 1.

    With `is_wide`, children and heights are float views of one matrix in SciPy's layout.
    """
    values = read_array(Z, name).dense()
    if values.ndim == 2 and values.shape[1] == 4:
        raise ValueError(
            f"{name} has four columns, as SciPy's trees do, and this function takes MATLAB's "
            f"three: pass gpuclust.from_scipy({name}), or use gpuclust.hierarchy"
        )
    if values.ndim != 2 or values.shape[1] != 3:
        raise ValueError(
            f"{name} must be a tree as linkage returns it, (n - 1) x 3, not shape {values.shape}"
        )
    return _checked(values, 1, name, is_wide)


def read_scipy_tree(Z: Any, name: str = "Z") -> Tree:
    """From SciPy's format: four columns, clusters from 0. Sizes are counted afresh."""
    values = read_array(Z, name).dense()
    if values.ndim == 2 and values.shape[1] == 3:
        raise ValueError(
            f"{name} has three columns, as MATLAB's trees do, and this function takes SciPy's "
            f"four: pass gpuclust.to_scipy({name})"
        )
    if values.ndim != 2 or values.shape[1] != 4:
        raise ValueError(
            f"{name} must be a tree in SciPy's format, (n - 1) x 4, not shape {values.shape}"
        )
    return _checked(values, 0, name)


def require_finite_heights(tree: Tree, job: str) -> Tree:
    if tree.height.max(initial=0) == math.inf:
        raise ValueError(f"row {tree.height.argmax()} of Z has height inf, which {job} cannot use")
    return tree


def require_same_rows(tree: Tree, n: int) -> None:
    if tree.n != n:
        raise ValueError(f"Z is a tree of {tree.n:,} rows, but the data given with it has {n:,}")
