"""The merges that the drivers find, and how they become MATLAB's Z."""

from typing import NamedTuple

import numpy as np

from gpuclust.agglomerate.dendrogram import dendrogram
from gpuclust.agglomerate.methods import Method
from gpuclust.backend.links import link_equal_keys, stable_order
from gpuclust.backend.protocol import Backend
from gpuclust.clusters.interface import NOBODY, tie_orders
from gpuclust.clusters.updates import SINGLE
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.inputs.table import home_of
from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.hints import prefetch

_PREFETCH = 16


class MergeList(NamedTuple):
    """Each merge joins the clusters that hold two named rows.

    Merges stay on the device that found them, and are ordered and numbered there.
    """

    first: Array
    second: Array
    value: Array


NO_MERGES = MergeList(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


def on_host(merges: MergeList) -> MergeList:
    return home_of(merges.value).get(merges)


def copies_merged(first_equal: Array) -> MergeList:
    """In order, the merges of each name with the first one whose row is equal."""
    xp = (backend := home_of(first_equal)).xp
    copies = xp.flatnonzero(first_equal != xp.arange(len(first_equal)))
    copies = copies[stable_order(backend, first_equal[copies])]
    return MergeList(first_equal[copies], copies, xp.zeros(len(copies)))


def concatenated(*parts: MergeList) -> MergeList:
    """On the device that holds the longest part."""
    longest = max(parts, key=lambda part: len(part.value))
    if all(part is longest or not len(part.value) for part in parts):
        return longest
    backend = home_of(longest.value)
    if backend is CPU:
        parts = tuple(map(on_host, parts))
    return MergeList(*map(backend.xp.concatenate, zip(*backend.put(parts), strict=True)))


def _order_of_pairs(backend: Backend, merges: MergeList) -> tuple[Array, Array]:
    """The order by value and then by names, and the values in it. Only ties need the slow sort."""
    xp = backend.xp
    order = xp.argsort(merges.value)
    value = merges.value.take(order)
    is_tied = xp.zeros(len(value) + 1, bool)
    xp.equal(value[1:], value[:-1], out=is_tied[1:-1])
    if len(places := xp.flatnonzero(is_tied[1:] | is_tied[:-1])):
        tied = order[places]
        tied = tied[xp.argsort(tie_orders(merges.first[tied], merges.second[tied]))]
        order[places] = tied[xp.argsort(merges.value[tied], kind="stable")]
    return order, value


@formula
def _adopt_children(i: int, gone: Array, previous: Array, last: Array, parent: Array) -> None:
    """Make merge i the parent of the merges that formed its two clusters."""
    for child in previous[i], last[gone[i]]:
        if child != NOBODY:
            parent[child] = i


def _parents(backend: Backend, merges: MergeList) -> Array:
    """Each merge's parent, or itself. Merges come children first, and `first` is the name kept."""
    links = link_equal_keys(backend, merges.first, 1 + int(merges.second.max()))
    parent = backend.xp.arange(len(merges.value), dtype=np.int32)
    backend.each(_adopt_children, len(parent), merges.second, *links, parent)
    return parent


def _after_children(
    backend: Backend, parent: Array, order: Array, value: Array
) -> tuple[Array, Array]:
    """The order and its values, with no merge before a descendant: it takes that one's value."""
    xp, ancestor = backend.xp, parent
    place = xp.empty(len(order), np.int32)
    place[order] = xp.arange(len(order), dtype=np.int32)
    while bool((place.take(parent) < place).any()):  # each pass reaches twice as far up
        xp.maximum.at(place, ancestor, place.copy())
        ancestor = ancestor.take(ancestor)
    if ancestor is parent:
        return order, value
    order = stable_order(backend, place)
    return order, value.take(place.take(order))


def in_order(method: Method, merges: MergeList) -> MergeList:
    """Merges, given children first, in the order that the textbook algorithm makes them.

    Where rounding has put a parent an ulp before its child, the parent takes the child's place.
    """
    if not method.is_reducible or not len(merges.value):
        return merges
    backend = home_of(merges.value)
    order, value = _order_of_pairs(backend, merges)
    if method.code != SINGLE:
        order, value = _after_children(backend, _parents(backend, merges), order, value)
    return MergeList(merges.first.take(order), merges.second.take(order), value)


@formula
def find_root(parent: Array, node: int) -> int:
    """Halves the path as it goes. A root holds a negative number."""
    while parent[node] >= 0:
        above = parent[node]
        if parent[above] < 0:
            return above
        parent[node] = parent[above]
        node = parent[above]
    return node


@formula
def _number_clusters(merges: MergeList, parent: Array, Z: Array) -> None:
    """A union-find whose roots hold minus their clusters' numbers."""
    for i in range(len(Z)):
        ahead = min(i + _PREFETCH, len(Z) - 1)
        prefetch(parent, merges.first[ahead])
        prefetch(parent, merges.second[ahead])
        a, b = find_root(parent, merges.first[i]), find_root(parent, merges.second[i])
        older, newer = (a, b) if parent[a] > parent[b] else (b, a)
        Z[i, 0], Z[i, 1], Z[i, 2] = -parent[older], -parent[newer], merges.value[i]
        parent[older], parent[newer] = newer, -(len(parent) + i + 1)


def assemble(merges: MergeList, leaves: Array) -> Array:
    """Z, on the host, from ordered merges. `leaves` has the leaf number, from 1, of each name.

    A GPU contracts the tree in parallel. That is six times the work of one pass of union-find,
    which a CPU makes instead.
    """
    if (backend := home_of(merges.value)) is not CPU:
        return backend.get(dendrogram(backend, *merges, backend.put(leaves)))
    Z = np.empty((len(merges.value), 3))
    call(_number_clusters, merges, -leaves, Z)
    return Z


@formula
def _find_least_names(merges: MergeList, parent: Array, kept: Array, gone: Array) -> None:
    for i in range(len(kept)):
        a, b = find_root(parent, merges.first[i]), find_root(parent, merges.second[i])
        kept[i], gone[i] = min(a, b), max(a, b)
        if a != b:
            parent[gone[i]] = kept[i]


def by_least_names(merges: MergeList, n: int) -> MergeList:
    """Merges on the host, renamed by each cluster's least name, the lower first. It is under n."""
    kept, gone = np.empty((2, len(merges.value)), np.int64)
    call(_find_least_names, merges, np.full(n, -1), kept, gone)
    return MergeList(kept, gone, merges.value)


def completed_above(merges: MergeList, height: float, n: int) -> MergeList:
    """The merges up to `height`, on the host, and then merges at inf that join what is left."""
    merges = on_host(merges)
    count = np.argmax(np.append(merges.value, np.inf) > height)
    low = MergeList(*(column[:count] for column in merges))
    roots = np.delete(np.arange(n), by_least_names(low, n).second)[1:]
    return concatenated(low, MergeList(np.zeros_like(roots), roots, np.full(len(roots), np.inf)))


def between_slots(merges: MergeList, name: Array) -> MergeList:
    """The same merges, with each name replaced by its slot, which is its index in `name`."""
    slot = np.empty(name.max() + 1, np.int64)
    slot[name] = np.arange(len(name))
    return MergeList(slot[merges.first], slot[merges.second], merges.value)
