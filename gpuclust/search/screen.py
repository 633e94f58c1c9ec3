"""A shorter, coarser form of a quantised copy, which rules out most pairs cheaply.

With u = scale * codes / sqrt(2), a key's numerator is |u_a - u_b|^2 plus term - |u|^2 for each
side. So any map f that shortens distances gives a lower bound, and f(u) is coded like any centre.

Here f keeps the leading principal components B u, and the length t of the rest. If B has a norm of
at most 1, then u -> (B u, t) with t^2 = |u|^2 - |B u|^2 shortens distances, whatever else B is.
B's rows are mixed at random and t is spread over all of them, since equal columns code best.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuclust.clusters.quantised import CODE_LENGTH, Quantised, encode
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.cpu_fallback.code_panels import (
    CodePanels,
    code_panels,
    first_totals,
    four_dots,
    four_from,
)
from gpuclust.cpu_fallback.distances import on_cache_lines
from gpuclust.inputs.table import home_of
from gpuclust.jit.arithmetic import fma, larger, loose_add, mul, sqrt
from gpuclust.jit.code_dot import code_dot
from gpuclust.jit.decorators import Array, Record, formula, generic
from gpuclust.jit.hints import natural
from gpuclust.jit.products import PANEL_ROWS
from gpuclust.jit.simd import store

# D, by the codes' type. Each is about twice a row's relative error, which gives up the least.
LOOSENESS: dict[type, float] = {np.int8: 2.0**-6, np.int16: 2.0**-9}
# Covers the root in t, which turns an error of 2^-44 into one of 2^-22.
_ROUNDING = 2.0**-16
_ROWS_A_TASK = 128


class Projection(NamedTuple):
    basis: CodePanels  # of int16 rows, against the quantised copy's. With none, f is the identity
    norm: float  # at least that of the basis: B is their ratio
    shrink: float  # makes up for t's direction not being quite at right angles to B's range


class _Projected(NamedTuple):
    """One f(u), as the cluster that `encode` reads."""

    row: Array
    added: float
    factor: float
    rest: float
    divisor: float

    def position(self, slot: int, k: int, origin: float) -> float:
        return mul(self.row[natural(k)] + self.added, self.factor)

    def square_terms(self, slot: int) -> tuple[float, float]:
        return self.rest, self.divisor


@generic
def screen_four(screen: Record, quantised: Quantised, slots: tuple[int, ...], rows: Array) -> None:
    """Follow changes to four entries of `quantised`, of which the last may repeat.

    `rows` is from `scratch_for`. A quantised copy that is its own screen has nothing to do.
    """


class Screen(NamedTuple):
    copy: Quantised
    projection: Projection

    def screen_four(self, quantised: Quantised, slots: tuple[int, ...], rows: Array) -> None:
        basis = self.projection.basis
        for panel in range(len(basis.codes)):
            dots = four_dots(basis, panel, slots, first_totals(basis, panel))
            for r in range(4):
                store(rows[r], panel * PANEL_ROWS, dots[r])
        for r in range(4):
            if r == 0 or slots[r] != slots[r - 1]:
                _code_projected(self, quantised, slots[r], rows[r])


@formula
def _code_projected(screen: Screen, quantised: Quantised, slot: int, row: Array) -> None:
    """`row` has the slot's dot products with the basis."""
    (basis, norm, shrink), codes = screen.projection, quantised.codes[slot]
    width, square, kept = len(screen.copy.origin), float(code_dot(codes, codes)), 0.0
    for k in range(width if len(basis.codes) else 0):
        kept = loose_add(kept, mul(float(row[k]), float(row[k])))
    for k in range(0 if len(basis.codes) else width):
        row[k] = codes[k]
    rest = (
        sqrt(larger(mul(square, mul(norm, norm)) - kept, 0.0) / width) if len(basis.codes) else 0.0
    )
    step = mul(np.float64(quantised.scale[slot]), sqrt(0.5))
    term = fma(mul(step, -step), square, np.float64(quantised.term[slot]))
    projected = _Projected(
        row, rest, mul(step, shrink) / norm, term, np.float64(quantised.divisor[slot])
    )
    encode(screen.copy, slot, projected, slot)


def scratch_for(copy: Quantised, count: int) -> Array:
    """For that many calls of `screen_four` at once."""
    return np.empty((count, 4, len(copy.origin) + PANEL_ROWS), np.int32)


@formula
def _screen_some(
    task: int, slots: Array, screen: Screen, quantised: Quantised, scratch: Array
) -> None:
    last = (task + 1) * len(slots) // len(scratch) - 1
    for i in range(task * len(slots) // len(scratch), last + 1, 4):
        screen_four(screen, quantised, four_from(slots, i, last), scratch[task])


@formula
def _project(i: int, k: int, slots: Array, basis: CodePanels, codes: Array, rows: Array) -> None:
    """One of `screen_four`'s dot products. A GPU's neighbouring threads read along a panel."""
    (panel, lane), own, dot = divmod(k, PANEL_ROWS), codes[slots[i]], np.int32(0)
    for word in range(basis.codes.shape[1]):
        for half in range(2):
            other = basis.codes[natural(panel), word, natural(2 * lane + half)]
            dot = np.int32(dot + own[2 * word + half] * other)
    rows[i, k] = dot


@formula
def _screen_one(i: int, slots: Array, screen: Screen, quantised: Quantised, rows: Array) -> None:
    _code_projected(screen, quantised, slots[i], rows[i])


def screen_slots(screen: Screen, quantised: Quantised, slots: Array) -> None:
    if (backend := home_of(slots)) is CPU:
        tasks = -(-len(slots) // _ROWS_A_TASK)
        CPU.each(_screen_some, tasks, slots, screen, quantised, scratch_for(screen.copy, tasks))
        return
    basis, width = screen.projection.basis, len(screen.copy.origin)
    for first in range(0, len(slots), height := backend.band_rows(width)):
        some = slots[first : first + height]
        rows = backend.xp.empty((len(some), width), np.int32)
        if len(basis.codes):
            backend.each_pair(_project, *rows.shape, some, basis, quantised.codes, rows)
        backend.each(_screen_one, len(some), some, screen, quantised, rows)


def _in_panels(quantised: Quantised, basis: Array) -> CodePanels:
    scale = np.zeros(len(basis), np.float32)
    rows = Quantised(basis.astype(np.int16), scale, scale, scale, np.zeros(0), *quantised[5:])
    return code_panels(rows, np.arange(len(basis)))._replace(
        row_words=quantised.codes.view(np.int32)
    )


def _projection(quantised: Quantised, components: Array) -> Projection:
    """One column wider than the number of `components`, which are about orthonormal rows."""
    width = len(components) + 1
    directions = np.random.default_rng(0).standard_normal((width, width))
    directions[:, 0] = 1.0  # that of t
    mixing = np.linalg.qr(directions).Q[:, 1:]
    basis = mixing @ components
    basis = np.rint(basis * (CODE_LENGTH / np.linalg.norm(basis, axis=1).max()))
    # Sums of these whole numbers are exact. With t's direction filled in, the Gram matrix is
    # nearly diagonal, and its largest absolute row sum bounds its eigenvalues (Gershgorin).
    gram = basis @ basis.T + round(CODE_LENGTH**2 / (width - 1))
    norm = math.sqrt(np.abs(gram).sum(axis=1).max())
    skew = np.linalg.norm(basis.sum(axis=0)) / math.sqrt(width) / norm
    return Projection(_in_panels(quantised, basis), norm, 1 / math.sqrt(1 + 2 * skew))


def blank_copy(xp: Any, count: int, columns: int, dtype: type) -> tuple[Array, Array, Array, Array]:
    """The codes, scale, term and divisor of a `Quantised`."""
    per_word = 4 // np.dtype(dtype).itemsize
    zeros = on_cache_lines if xp is np else xp.zeros
    codes = zeros((count, -(-columns // per_word) * per_word), dtype)
    scale, term, divisor = (xp.ones(count, np.float32) for _ in range(3))
    return codes, scale, term, divisor


def blank_screen(quantised: Quantised, dtype: type, components: Array | None) -> Screen:
    """For the entries of `quantised`, on these components or else on all columns."""
    count, width = quantised.codes.shape
    projection = Projection(_in_panels(quantised, np.empty((0, width))), 1.0, 1.0)
    if components is not None:
        projection, width = _projection(quantised, components), len(components) + 1
    largest = min(float(np.iinfo(dtype).max), quantised.largest_code)
    backend, rounding = home_of(quantised.codes), _ROUNDING + quantised.rounding
    arrays = blank_copy(backend.xp, count, width, dtype)
    copy = Quantised(*arrays, backend.xp.zeros(width), 1.0, largest, rounding, LOOSENESS[dtype])
    return Screen(copy, backend.put(projection))
