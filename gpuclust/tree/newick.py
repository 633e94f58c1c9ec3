"""A tree as Newick text, for phylogenetics software and tree viewers."""

import re
from typing import Any

import numpy as np

from gpuclust.tree.leaf_names import read_leaf_names
from gpuclust.tree.record import read_tree, require_finite_heights

# Newick reads a bare underscore as a blank, so that needs quotes too.
_NEEDS_NO_QUOTES = re.compile(r"[A-Za-z0-9.\-]+")


def _quoted(label: Any) -> str:
    text = str(label)
    return text if _NEEDS_NO_QUOTES.fullmatch(text) else "'" + text.replace("'", "''") + "'"


def to_newick(Z: Any, labels: Any = None) -> str:
    """A tree in Newick format.

    A branch's length is its upper height less its lower one, which is negative where heights fall.

    Parameters
    ----------
    Z : (n - 1) x 3 array
        A tree as `linkage` returns it.
    labels : n names, optional
        Quoted where Newick needs it. By default the leaves have their numbers in Z, 1 to n.

    Returns
    -------
    str

    Examples
    --------
    >>> print(to_newick([[1, 2, 0.5], [3, 4, 2.0]], ["cat", "lynx", "dog (wild)"]))
    ('dog (wild)':2.0,(cat:0.5,lynx:0.5):1.5);
    """
    tree = require_finite_heights(read_tree(Z), "to_newick")
    n = tree.n
    names = list(map(_quoted, range(1, n + 1) if labels is None else read_leaf_names(labels, n)))
    lengths = tree.height[:, None] - np.append(np.zeros(n), tree.height)[tree.children]
    (left, right), (left_length, right_length) = tree.children.T.tolist(), lengths.T.tolist()
    parts: list[str] = []
    pending: list[int | str] = [";", 2 * n - 2]  # nodes, and the text that follows them
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            parts.append(item)
        elif item < n:
            parts.append(names[item])
        else:
            row = item - n
            parts.append("(")
            pending += f":{right_length[row]})", right[row], f":{left_length[row]},", left[row]
    return "".join(parts)
