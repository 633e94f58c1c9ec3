"""A tree as Newick text, for phylogenetics software and tree viewers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuclust.aliases import Support, Values
from gpuclust.inputs.arrow import from_numpy, from_texts, matches, printed
from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.hints import natural
from gpuclust.jit.threads import each
from gpuclust.tree.record import (
    Tree,
    read_leaf_names,
    read_support,
    read_tree,
    require_finite_heights,
)

_OPENING, _COLON, _COMMA, _CLOSING, _SEMICOLON = b"(:,);"
# Blanks, control characters, and what some usual reader takes for punctuation need quotes. An
# underscore gets none: R's ape would keep them, and most readers leave it as it is.
_NEEDS_NO_QUOTES = r"""^[^\pZ\pC()\[\]{}:;,='"\\]+$"""
_LEAST_WITH_EXPONENT = 1e10  # as Arrow prints numbers


class _Texts(NamedTuple):
    ends: Array  # text i is data[ends[i] : ends[i + 1]]
    data: Array


def _quoted(names: Any) -> Any:
    if matches(names, _NEEDS_NO_QUOTES).all():
        return names
    quote, nothing = from_texts(["'", ""])
    quoted = pc.binary_join_element_wise(
        quote, pc.replace_substring(names, "'", "''"), quote, nothing
    )
    return pc.if_else(pc.match_substring_regex(names, _NEEDS_NO_QUOTES), names, quoted)


def _with_points(values: Array) -> Any:
    """A whole number ends in .0, as in Python."""
    is_whole = (values == np.floor(values)) & (np.abs(values) < _LEAST_WITH_EXPONENT)
    endings = from_texts(["", ".0"])
    return pc.binary_join_element_wise(
        printed(values), endings.take(from_numpy(is_whole.view(np.uint8))), endings[0]
    )


def _bytes_of(texts: Any) -> _Texts:
    _, ends, data = texts.buffers()
    bounds = np.frombuffer(ends, np.int64, len(texts) + 1, 8 * texts.offset)
    return _Texts(bounds, np.frombuffer(data, np.uint8))


@formula
def _lay_out(tree: Tree, lengths: _Texts, size: Array, start: Array) -> None:
    """Find each subtree's size in bytes, and where it starts. A merge reads (a:x,b:y)name."""
    n, ends = len(tree.height) + 1, lengths.ends
    for row in range(n - 1):
        below = size[tree.children[row, 0]] + size[tree.children[row, 1]]
        size[n + row] += below + ends[2 * row + 2] - ends[2 * row] + 5
    for row in range(n - 2, -1, -1):
        left, right = tree.children[row, 0], tree.children[row, 1]
        start[left] = start[n + row] + 1
        start[right] = start[n + row] + size[left] + ends[2 * row + 1] - ends[2 * row] + 3


@formula
def _copy(texts: _Texts, index: int, out: Array, at: int) -> int:
    first, count = texts.ends[index], texts.ends[index + 1] - texts.ends[index]
    for k in range(count):
        out[natural(at + k)] = texts.data[natural(first + k)]
    return at + count


@formula
def _write_row(
    row: int, tree: Tree, names: _Texts, lengths: _Texts, size: Array, start: Array, out: Array
) -> None:
    out[start[tree.children[row, 0]] - 1] = _OPENING
    for side in range(2):
        child = tree.children[row, side]
        at = start[child] + size[child]
        _copy(names, child, out, at - (names.ends[child + 1] - names.ends[child]))
        out[at] = _COLON
        out[_copy(lengths, 2 * row + side, out, at + 1)] = _CLOSING if side else _COMMA


def newick_bytes(tree: Tree, names: Any, support: Sequence[str] = ()) -> memoryview:
    """The tree as UTF-8 Newick text. `names` are Arrow strings, or None. `support` names merges."""
    require_finite_heights(tree, "Newick")
    n = tree.n
    texts = printed(np.arange(1, n + 1)) if names is None else _quoted(names)
    nodes = _bytes_of(pa.concat_arrays([texts, from_texts(support)]) if support else texts)
    nodes = nodes._replace(ends=np.pad(nodes.ends, (0, 2 * n - len(nodes.ends)), "edge"))
    drops = tree.height[:, None] - tree.node_heights[tree.children]
    lengths = _bytes_of(_with_points(drops.ravel()))
    size, start = np.diff(nodes.ends), np.zeros(2 * n - 1, np.int64)
    call(_lay_out, tree, lengths, size, start)
    text = np.empty(size[-1] + 1, np.uint8)
    text[: size[0]], text[-1] = nodes.data[: size[0]], _SEMICOLON  # all there is to a lone leaf
    each(_write_row, n - 1, tree, nodes, lengths, size, start, text)
    return text.data


def to_newick(Z: Values, labels: Values | None = None, support: Support | None = None) -> str:
    """A tree in Newick format.

    A branch's length is its upper height less its lower one, which is negative where heights fall.

    Parameters
    ----------
    Z : (n - 1) x 3 array
        A tree as `linkage` returns it.
    labels : n names, optional
        Quoted where Newick needs it. By default the leaves have their numbers in Z, 1 to n.
    support : the result of `bootstrap`, or a value from 0 to 1 for each row of Z, optional
        It labels each merge below the root, as "AU/BP" or as the one value.

    Raises
    ------
    ValueError
        If Z is malformed or has an infinite height, or the labels or the support do not fit it.

    See Also
    --------
    bootstrap
    to_scipy

    Examples
    --------
    >>> print(to_newick([[1, 2, 0.5], [3, 4, 2.0]], ["cat", "lynx", "dog (wild)"]))
    ('dog (wild)':2.0,(cat:0.5,lynx:0.5):1.5);
    """
    tree = read_tree(Z)
    if labels is not None:
        labels = from_texts(list(map(str, read_leaf_names(labels, tree.n))))
    shares = [] if support is None else read_support(support, tree)[:-1]
    texts = ["/".join(f"{share:.3f}" for share in own) for own in shares]
    return str(newick_bytes(tree, labels, texts), "utf-8")
