"""Which screen makes a sweep cheapest, by a trial on a sample. It changes no result."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpuclust.backend.protocol import Screening
from gpuclust.clusters.quantised import Quantised
from gpuclust.inputs.table import home_of
from gpuclust.jit.decorators import Array
from gpuclust.runtime.blas import blas_threads_for
from gpuclust.runtime.slices import PRODUCTS_AN_ENTRY, interruptibly
from gpuclust.search.screen import LOOSENESS, Screen, blank_screen

# Under this many products, a sweep takes about as long as the trial and the coding would.
FEWEST_PRODUCTS = 2**31
# Finding the components takes a tenth of a sweep that has this many rows for each column.
ROWS_A_COLUMN = 32
_FEWEST_SAMPLED, _MOST_SAMPLED, _SAMPLED_SHARE = 1024, 2**15, 16
# From a GPU, the sample is this many codes for each row. The host's trial on a larger one would
# take longer than a good screen saves.
_CODES_FETCHED_A_ROW = 1.5
_TRIAL_QUERIES = 32
_WIDTH_STEP = 16
# A pair that passes the screen costs these cycles, and one more for every so many columns.
_SURVIVOR_CYCLES, _COLUMNS_A_CYCLE = 50, 8


class Demand(NamedTuple):
    """What a search asks of a screen."""

    neighbour: int  # k, if it passes as many pairs as a limit fixed at the kth neighbour would
    slowdown: int  # of its products, against a sweep's tiles


SWEEP = Demand(neighbour=40, slowdown=1)


class Choice(NamedTuple):
    cycles: float  # for a pair
    dtype: type
    components: Array | None


def _components(rows: Array) -> Array:
    """As rows, the leading one first. Each row counts the same, so no outlier decides."""
    directions = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
    return np.linalg.eigh(directions.T @ directions).eigenvectors.T[::-1].copy()


def _best_products(rows: Array, queries: int, widths: list[int]) -> Iterator[Array]:
    """For each width: the most that the first rows' dot products with all of them can be."""
    dots, rest = np.zeros((queries, len(rows)), np.float32), np.einsum("ij,ij->i", rows, rows)
    for first, end in pairwise([0, *widths]):
        part = rows[:, first:end]
        dots += part[:queries] @ part.T
        rest = np.maximum(rest - np.einsum("ij,ij->i", part, part), 0)
        yield dots + np.outer(np.sqrt(rest[:queries]), np.sqrt(rest))


def _least_passing(squares: Array, limits: Array, dtype: type) -> Array:
    """The dot product from which a pair passes a screen with this type of codes."""
    looseness, largest = LOOSENESS[dtype], np.iinfo(dtype).max
    # Columns of equal size peak at about 3.5 times their root mean square.
    terms = squares * (1 - looseness - 2 / looseness * (3.5 / largest) ** 2 / 12)
    least = ((terms[: len(limits)] - limits)[:, None] + terms) / (2 * (1 - looseness))
    np.fill_diagonal(least, np.inf)
    return least


def sample_of(n: int, most: int = _MOST_SAMPLED) -> Array:
    """Some of that many places, in a random order."""
    count = min(max(n // _SAMPLED_SHARE, _FEWEST_SAMPLED), _MOST_SAMPLED, most, n)
    return np.random.default_rng(0).choice(n, count, replace=False)


def try_screens(
    rows: Array, n: int, queries: int, limit: float, demand: Demand, screening: Screening
) -> Choice:
    """`rows` are a float32 sample of n rows, about their middle. `limit` is on their squares."""
    count, d = rows.shape
    squares, tried = np.einsum("ij,ij->i", rows, rows), rows[:_TRIAL_QUERIES]
    rank = min(-(-demand.neighbour * count // n), count - 1)
    nearest = np.partition(squares[: len(tried), None] + squares - 2 * tried @ rows.T, rank)
    limits, components, widths = np.minimum(nearest[:, rank], limit), rows[:0], [d]
    if min(n, 2 * queries, _SAMPLED_SHARE * count) >= ROWS_A_COLUMN * d and d > 2 * _WIDTH_STEP:
        step = _WIDTH_STEP * (1 + d // 256)
        widths = sorted({_WIDTH_STEP, *range(step, d - step // 2, step), d})
        components = _components(rows)
        rows = rows @ components.T
    # The sample's neighbour may be a later one than is wanted, and let more pairs pass.
    fewer = min(demand.neighbour * count / n / rank, 1)
    survivor = fewer * (_SURVIVOR_CYCLES + d / _COLUMNS_A_CYCLE)
    least, choices = {dtype: _least_passing(squares, limits, dtype) for dtype in screening}, []
    for width, products in zip(widths, _best_products(rows, len(tried), widths), strict=True):
        for dtype, products_a_cycle in screening.items():
            passing = np.count_nonzero(products >= least[dtype]) / products.size
            cycles = width * demand.slowdown / products_a_cycle + passing * survivor
            choices.append(Choice(cycles, dtype, components[: width - 1] if width < d else None))
    return min(choices, key=lambda choice: choice.cycles)


def choose_screen(
    quantised: Quantised, slots: Array, queries: int, limit: float, demand: Demand
) -> Screen | None:
    """For that many queries among the coded `slots`, which want no key above `limit`.

    None if the quantised copy is its own best screen.
    """
    d = quantised.codes.shape[1]
    if queries * len(slots) * d < FEWEST_PRODUCTS:
        return None
    backend, n = home_of(slots), len(slots)
    fetched = max(int(_CODES_FETCHED_A_ROW * n / d), _TRIAL_QUERIES)
    sample = slots[backend.put(sample_of(n, n if backend.xp is np else fetched))]
    codes, scale = backend.get((quantised.codes[sample], quantised.scale[sample]))
    rows = codes * (scale * np.float32(0.5**0.5))[:, None]
    trial = rows, n, queries, limit, demand, backend.screening()
    with blas_threads_for(products := rows.size * d):
        _, dtype, components = interruptibly(products // PRODUCTS_AN_ENTRY, try_screens, *trial)
        is_itself = dtype is np.int16 and components is None
        return None if is_itself else blank_screen(quantised, dtype, components)
