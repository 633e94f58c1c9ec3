"""The text of `to_newick`, compiled, since Python takes seconds a million rows."""

from typing import Any, BinaryIO, NamedTuple

import numpy as np

from gpuclust.cpu_fallback.compiler import call
from gpuclust.files.arrow import as_texts, from_numpy, from_texts, matches
from gpuclust.formulas.jit import Array, formula
from gpuclust.tree.newick import _NEEDS_NO_QUOTES
from gpuclust.tree.record import Tree, read_tree, require_finite_heights

_OPENING, _COLON, _COMMA, _CLOSING = b"(:,)"


class Texts(NamedTuple):
    ends: Array  # text i is data[ends[i] : ends[i + 1]]
    data: Array


def _quoted(names: Any) -> Any:
    import pyarrow.compute as pc

    bare = f"^{_NEEDS_NO_QUOTES.pattern}$"
    if matches(names, bare).all():
        return names
    quote, nothing = from_texts(["'", ""])
    quoted = pc.binary_join_element_wise(
        quote, pc.replace_substring(names, "'", "''"), quote, nothing
    )
    return pc.if_else(pc.match_substring_regex(names, bare), names, quoted)


def _bytes_of(texts: Any) -> Texts:
    _, ends, data = texts.buffers()
    bounds = np.frombuffer(ends, np.int64, len(texts) + 1, 8 * texts.offset)
    return Texts(bounds, np.frombuffer(data, np.uint8))


@formula
def _measure(tree: Tree, lengths: Texts, size: Array) -> None:
    """Each subtree's bytes, given the leaves'. A row adds "(", ":", ",", ":" and ")"."""
    n = len(tree.height) + 1
    for row in range(n - 1):
        below = size[tree.children[row, 0]] + size[tree.children[row, 1]]
        size[n + row] = below + lengths.ends[2 * row + 2] - lengths.ends[2 * row] + 5


@formula
def _copy(texts: Texts, index: int, out: Array, at: int) -> int:
    for k in range(texts.ends[index], texts.ends[index + 1]):
        out[at] = texts.data[k]
        at += 1
    return at


@formula
def _write(tree: Tree, names: Texts, lengths: Texts, size: Array, start: Array, out: Array) -> None:
    n = len(tree.height) + 1
    for row in range(n - 2, -1, -1):
        at = start[n + row]
        out[at] = _OPENING
        for side in range(2):
            child = tree.children[row, side]
            start[child] = at + 1
            at += 1 + size[child]
            out[at] = _COLON
            at = _copy(lengths, 2 * row + side, out, at + 1)
            out[at] = _CLOSING if side else _COMMA
    for leaf in range(n):
        _copy(names, leaf, out, start[leaf])


def write_newick(file: BinaryIO, Z: Array, names: Any) -> None:
    tree = require_finite_heights(read_tree(Z), "Newick")
    n = tree.n
    leaves = _bytes_of(
        as_texts(from_numpy(np.arange(1, n + 1))) if names is None else _quoted(names)
    )
    drops = tree.height[:, None] - np.append(np.zeros(n), tree.height)[tree.children]
    lengths = _bytes_of(as_texts(from_numpy(drops.ravel())))
    size, start = np.zeros((2, 2 * n - 1), np.int64)
    size[:n] = np.diff(leaves.ends)
    call(_measure, tree, lengths, size)
    text = np.empty(size[-1], np.uint8)
    call(_write, tree, leaves, lengths, size, start, text)
    file.writelines([text.data, b";\n"])
