"""Candidate lists from `select` and `sweep`, against a sort."""

import numpy as np
import pytest

from gpuclust.clusters.bounds import FarthestKeys
from gpuclust.clusters.centres import lone_centres
from gpuclust.clusters.interface import NOBODY
from gpuclust.clusters.lists import Lists
from gpuclust.clusters.quantised import Filtered, Keyed, Quantised, encode_slot
from gpuclust.clusters.updates import AVERAGE
from gpuclust.pairs.formulas import Squared
from gpuclust.pairs.points import Points
from gpuclust.runtime.progress import Progress
from gpuclust.search.filter import blank_quantised, quantised_rows
from gpuclust.search.lists import LIST_LENGTH
from gpuclust.search.screen import blank_screen, screen_slots
from tests.kernels.sources import SMALL_SWEEPS, as_kind


def _use_small_sweeps(monkeypatch):
    for name, value in SMALL_SWEEPS.items():  # on a card too
        monkeypatch.setattr(f"gpuclust.{name}", value)


def _lists(rng, slots, groups, length=LIST_LENGTH):
    """Full of stale entries, which a refill must not keep."""
    entries = np.zeros((slots, length), np.int32), np.full((slots, length), -1.0)
    return Lists(*entries, np.zeros(slots), rng.permutation(slots) % groups, rng.permutation(slots))


def _assert_first(lists, values, queries, targets):
    length = lists.slot.shape[1]
    for query, row in zip(queries, values, strict=True):
        order = np.lexsort((lists.name[targets], row))
        order = order[lists.group[targets[order]] != lists.group[query]][:length]
        unused = length - len(order)
        assert lists.slot[query].tolist() == targets[order].tolist() + [NOBODY] * unused
        assert lists.bound[query].tolist() == row[order].tolist() + [np.inf] * unused


@pytest.mark.parametrize("length", [1, LIST_LENGTH, 32])
@pytest.mark.parametrize("count", [3, 33, 300, 20011])
def test_select_orders_by_value_and_then_by_name(gpu, count, length):
    rng = np.random.default_rng(count)
    targets, queries = rng.permutation(count + 6)[:count], np.arange(6)
    falling, ties = -np.arange(count, dtype=float), rng.integers(0, 4, count)
    values = np.array([rng.random(count), falling, -falling, ties, 0 * ties, np.inf + ties])
    lists = gpu.put(_lists(rng, count + 6, 5, length))
    gpu.select(*gpu.put((values, queries, targets)), lists)
    _assert_first(gpu.get(lists), values, queries, targets)


def _squares(rows, queries):
    return np.square(rows[queries, None] - rows).sum(axis=2)


@pytest.mark.parametrize("kind", ["plain", "narrow", "opaque"])
@pytest.mark.parametrize("queries", [0, 1, 150])
def test_an_exact_sweep_merges_its_tiles(gpu, small_scratch, kind, queries):
    rng, n = np.random.default_rng(queries), 331
    rows, order = rng.integers(0, 3, (n, 5)).astype(float), rng.permutation(n)
    source = as_kind(kind, Points(rows, Squared(1.0)))
    lists, sides = gpu.put(_lists(rng, n, 40)), (order[:queries], order[queries:])
    gpu.sweep(*gpu.put((source, *sides)), lists, Progress(False))
    _assert_first(gpu.get(lists), _squares(rows, sides[0]), sides[0], np.arange(n))
    assert (gpu.get(lists.bound)[sides[1]] == -1).all()


@pytest.mark.parametrize("kind", ["rows", "centres"])
def test_a_keyed_sweep_skips_far_groups_and_gives_exact_values(gpu, monkeypatch, kind):
    """Whole numbers and halves make every value exact, in NumPy's order of operations too."""
    from gpuclust.kernels import sweep

    _use_small_sweeps(monkeypatch)
    rng, n = np.random.default_rng(0), 384
    rows = rng.integers(0, 5, (n, 11)) + 1e6 * (np.arange(n) // 128)[:, None]
    source, where, slots = Points(rows, Squared(1.0)), rows, np.arange(n)
    spread = np.zeros(n)
    if kind == "centres":
        source = lone_centres(np, source, np.ones(n), slots, AVERAGE)
        source.offset[1:], source.spread[:] = rng.integers(-3, 4, (n // 2, 11)) / 2, slots % 3
        source.offset_row[:n:2] = 1 + np.arange(n // 2)
        where, spread = rows + source.offset[source.offset_row[:n]], source.spread
    source, on_card, lists = gpu.put((source, slots, _lists(rng, n, n)))
    quantised = blank_quantised(gpu, getattr(source, "points", source), n)
    gpu.each(encode_slot, n, on_card, quantised, source)
    merge, exact = sweep.merge_into_lists, []
    monkeypatch.setattr(sweep, "merge_into_lists", lambda *a: exact.append(a[0].size) or merge(*a))
    keyed = Keyed(source, quantised, Squared(1.0))
    gpu.sweep(keyed, on_card[:150], on_card[150:], lists, Progress(False))
    values = _squares(where, slots[:150]) + np.add.outer(spread[:150], spread)
    _assert_first(gpu.get(lists), values, slots[:150], slots)
    assert sum(exact) < 0.6 * values.size


@pytest.mark.parametrize(
    ("columns", "dtype", "components"),
    [(7, None, 0), (768, None, 0), (70, np.int8, 0), (70, np.int8, 40), (70, np.int16, 20)],
)
def test_a_filtered_sweep_gives_close_lower_bounds(gpu, small_scratch, columns, dtype, components):
    rng, n = np.random.default_rng(columns), 403
    rows = rng.standard_normal((n, columns)) * rng.uniform(0.5, 2, (n, 1))
    rows *= np.geomspace(1, 0.1, columns)
    slots, lists = gpu.put(np.arange(n)), gpu.put(_lists(rng, n, n))
    copy = quantised = quantised_rows(gpu, gpu.put(Points(rows, Squared(1.0))))
    if dtype is not None:
        screen = blank_screen(quantised, dtype, np.eye(components, columns) if components else None)
        screen_slots(screen, quantised, slots)
        copy = screen.copy
    gpu.sweep(Filtered(copy, quantised, np.inf), slots[:90], slots[90:], lists, Progress(False))
    found, bounds = gpu.get(lists.slot)[:90], gpu.get(lists.bound)[:90] / quantised.zoom**2
    squares = _squares(rows, np.arange(90))
    listed = np.take_along_axis(squares, found.astype(int), axis=1)
    assert (bounds <= listed).all()
    assert (bounds >= 0.9 * listed).all()
    np.put_along_axis(squares, found.astype(int), np.inf, axis=1)
    np.fill_diagonal(squares, np.inf)
    assert (bounds[:, -1] <= squares.min(axis=1)).all()


def _quantised_of(codes, scale=1.0, term=0.0, divisor=0.5, dtype=np.int16):
    terms = (np.full(len(codes), part, np.float32) for part in (scale, term, divisor))
    return Quantised(codes.astype(dtype), *terms, np.zeros(codes.shape[1]), 1.0, 2048.0, 0.0, 0.0)


def _exact_keys(rng, slots, columns):
    """The parts of a quantised copy, and its keys. Only their last division rounds. Many tie."""
    codes, scale = rng.integers(-9, 10, (slots, columns)), 2.0 ** rng.integers(-1, 2, slots)
    term, divisor = rng.integers(0, 999, slots), rng.integers(1, 4, slots) / 4
    numerators = np.add.outer(term, term) - np.outer(scale, scale) * (codes @ codes.T)
    keys = (numerators / np.add.outer(divisor, divisor)).astype(np.float32)
    return (codes, scale, term, divisor), keys


def _assert_least(lists, keys, queries, targets, limit=np.inf):
    """Ties may go either way."""
    length = lists.slot.shape[1]
    for query in queries:
        allowed = targets[lists.group[targets] != lists.group[query]]
        allowed = allowed[keys[query, allowed] < limit]
        least, found = np.sort(keys[query, allowed])[:length].tolist(), lists.slot[query].tolist()
        assert lists.bound[query].tolist() == least + [limit] * (length - len(least))
        assert found[len(least) :] == [NOBODY] * (length - len(least))
        assert len(set(found) & set(allowed)) == len(least)
        assert keys[query, found[: len(least)]].tolist() == least
    assert (np.delete(lists.bound, queries, axis=0) == -1).all()


@pytest.mark.parametrize(
    ("n", "queries", "columns", "groups", "length", "limit", "dtype"),
    [
        (1, 1, 4, 1, 16, np.inf, np.int8),
        (9, 4, 2, 9, 16, np.inf, np.int16),
        (128, 128, 64, 2, 32, np.inf, np.int8),
        (2500, 3, 200, 3, 1, np.inf, np.int8),
        (700, 33, 50, 700, 5, np.inf, np.int16),
        (700, 545, 8, 4, 16, -99.1, np.int8),
    ],
)
def test_a_filtered_sweep_finds_the_least_keys(
    gpu, monkeypatch, n, queries, columns, groups, length, limit, dtype
):
    _use_small_sweeps(monkeypatch)
    rng, slots = np.random.default_rng(n), n + 5
    parts, keys = _exact_keys(rng, slots, columns)
    source = Filtered(_quantised_of(*parts, dtype), _quantised_of(*parts), limit)
    order, lists = rng.permutation(slots)[:n], gpu.put(_lists(rng, slots, groups, length))
    gpu.sweep(*gpu.put((source, order[:queries], order[queries:])), lists, Progress(False))
    _assert_least(gpu.get(lists), keys, order[:queries], order, limit)


@pytest.mark.parametrize("model", ["H100", "T4"])
@pytest.mark.parametrize(("dtype", "columns"), [(np.int8, 260), (np.int16, 24)])
def test_each_card_marks_just_the_pairs_under_the_limits(
    emulator, mock_card, model, dtype, columns
):
    """Five steps go round the stages, and nine tiles leave the last blocks across with none."""
    from gpuclust.kernels.code_products import marks_under, packed
    from gpuclust.kernels.memory import get, put

    mock_card.plug_in(model)
    rng, n = np.random.default_rng(0), 1100
    parts, keys = _exact_keys(rng, n, columns)
    queries, limits = rng.permutation(n)[:300], np.median(keys, axis=1, keepdims=True) // 1 + 1 / 64
    copy, limits = put(_quantised_of(*parts, dtype)), limits.astype(float)
    rows = packed(copy, put(queries), as_rows=True)
    marks = marks_under(put(limits), rows, packed(copy, emulator.arange(n), as_rows=False))
    found = np.unpackbits(get(marks).view(np.uint8), axis=1, bitorder="little")
    assert np.array_equal(found[:300, :n], (keys < limits)[queries])


def test_a_sweep_of_members_finds_the_least_greatest_keys(gpu, small_scratch, monkeypatch):
    """Clusters of up to three rows are screened, and larger ones span runs, pieces and bands."""
    _use_small_sweeps(monkeypatch)
    rng, sizes = np.random.default_rng(0), [1, 2, 3] * 50 + [4, 7, 33, 140] + [5] * 10
    members = np.split(rng.permutation(n := sum(sizes)), np.cumsum(sizes)[:-1])
    (codes, scale, term, _), _ = _exact_keys(rng, n, 6)
    quantised, following = _quantised_of(codes, scale, term + 999), np.full(n, NOBODY)
    keys = np.add.outer(term, term) + 2 * 999 - np.outer(scale, scale) * (codes @ codes.T)
    for rows in members:
        following[rows[:-1]] = rows[1:]
        keys[rows[0]] = keys[rows].max(axis=0)
    for rows in members:
        keys[:, rows[0]] = keys[:, rows].max(axis=1)
    slots, lists = np.array([rows[0] for rows in members]), gpu.put(_lists(rng, n, n))
    source = Filtered(quantised, FarthestKeys(quantised, following), np.inf)
    gpu.sweep(*gpu.put((source, slots[100:], slots[:100])), lists, Progress(False))
    _assert_least(gpu.get(lists), keys, slots[100:], slots)


@pytest.mark.parametrize("both_ways", [False, True])
@pytest.mark.parametrize("kind", ["exact", "quantised"])
def test_a_sweep_across_adds_to_the_lists(gpu, kind, both_ways):
    """Rows lie on a line at powers of two less one, so that all of a row's squares differ."""
    rng, n = np.random.default_rng(0), 11
    rows, order = np.outer(2.0 ** np.arange(n) - 1, [1, 0]), rng.permutation(n)
    quantised = _quantised_of(rows, term=rows[:, 0] ** 2 / 2, divisor=0.25)
    source = Filtered(quantised, quantised, np.inf)
    source = gpu.put(source if kind == "quantised" else Points(rows, Squared(1.0)))
    lists, (left, right) = gpu.put(_lists(rng, n, n, 5)), gpu.put((order[:4], order[4:]))
    for side in left, right:
        gpu.sweep(source, side, side[:0], lists, Progress(False))
    gpu.sweep_across(source, left, right, both_ways, lists, Progress(False))
    for queries, targets in (order[:4], order), (order[4:], order if both_ways else order[4:]):
        _assert_first(gpu.get(lists), _squares(rows, queries)[:, targets], queries, targets)


def _assert_products_within(gpu, left, right, error):
    """A limit just above a pair's exact key marks it, and one just under does not."""
    from gpuclust.kernels.code_products import marks_under, packed

    copy, slots = gpu.put((_quantised_of(np.vstack([left, right])), np.arange(2 * len(left))))
    rows = packed(copy, slots[: len(left)], as_rows=True)
    columns = packed(copy, slots[len(left) :], as_rows=False)
    for sign in 1, -1:
        limits = -(left * right).sum(axis=1) + sign * (error + 0.5)
        marks = gpu.get(marks_under(gpu.put(limits[:, None]), rows, columns))
        found = np.unpackbits(marks.view(np.uint8), axis=1, bitorder="little")
        assert (found.diagonal()[: len(left)] == (sign > 0)).all()


def test_every_code_is_held_exactly(gpu):
    largest = int(gpu.filter_precision(2).largest_code)
    every = np.resize(np.arange(-largest, largest + 1), (17, 256))
    weights = np.resize([1, -1, 2], every.shape)  # small enough that no sum rounds
    _assert_products_within(gpu, every, weights, 0)
    _assert_products_within(gpu, weights, every, 0)


@pytest.mark.parametrize("columns", [8, 2048])
def test_products_are_within_the_stated_error(gpu, columns):
    """Codes of one sign make the largest partial sums, and so the worst truncation."""
    largest, error = gpu.filter_precision(columns)
    sides = np.random.default_rng(0).integers(largest // 2, largest + 1, (2, 17, columns))
    _assert_products_within(gpu, *sides, error * np.linalg.norm(sides, axis=2).prod(axis=0))
