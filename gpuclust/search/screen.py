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
from gpuclust.jit.decorators import Array, Record, formula, generic
from gpuclust.jit.hints import natural
from gpuclust.jit.products import PANEL_ROWS, code_dot
from gpuclust.jit.simd import store

# D, by the codes' type. Each is about twice a row's relative error, which gives up the least.
LOOSENESS: dict[type, float] = {np.int8: 2.0**-6, np.int16: 2.0**-9}
# Covers the root in t, which turns an error of 2^-44 into one of 2^-22.
_ROUNDING = 2.0**-16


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
def screen_one(screen: Record, quantised: Quantised, slots: Array, rows: Array) -> None:
    """Follow a change to the one entry of `quantised` in `slots`. `rows` is from `room_for`.

    A quantised copy that is its own screen has nothing to do.
    """


class Screen(NamedTuple):
    copy: Quantised
    basis: CodePanels  # of int16 rows, against the quantised copy's. With none, f is the identity
    norm: float  # at least that of the basis: B is their ratio
    shrink: float  # makes up for t's direction not being quite at right angles to B's range

    def screen_one(self, quantised: Quantised, slots: Array, rows: Array) -> None:
        _project_four(0, slots, self.basis, rows)
        _code_projected(0, slots, self, quantised, rows)


def room_for(xp: Any, copy: Quantised, count: int) -> Array:
    """For that many slots' dot products with a basis, which a CPU writes in whole blocks."""
    return xp.empty((count + 3, len(copy.origin) + PANEL_ROWS), np.int32)


@formula
def _code_projected(
    i: int, slots: Array, screen: Screen, quantised: Quantised, rows: Array
) -> None:
    """`rows[i]` has the slot's dot products with the basis."""
    slot, row, norm, width = slots[i], rows[i], screen.norm, len(screen.copy.origin)
    codes = quantised.codes[slot]
    square, kept, rest = float(code_dot(codes, codes)), 0.0, 0.0
    if len(screen.basis.codes):
        for k in range(width):
            kept = loose_add(kept, mul(float(row[k]), float(row[k])))
        rest = sqrt(larger(mul(square, mul(norm, norm)) - kept, 0.0) / width)
    else:
        for k in range(width):
            row[k] = codes[k]
    step = mul(np.float64(quantised.scale[slot]), sqrt(0.5))
    term = fma(mul(step, -step), square, np.float64(quantised.term[slot]))
    factor, divisor = mul(step, screen.shrink) / norm, np.float64(quantised.divisor[slot])
    encode(screen.copy, slot, _Projected(row, rest, factor, term, divisor), slot)


@formula
def _project_four(i: int, slots: Array, basis: CodePanels, rows: Array) -> None:
    """Four slots' dot products with the basis, on a CPU."""
    four = four_from(slots, 4 * i, len(slots) - 1)
    for panel in range(len(basis.codes)):
        dots = four_dots(basis, panel, four, first_totals(basis, panel))
        for r in range(4):
            store(rows[4 * i + r], panel * PANEL_ROWS, dots[r])


@formula
def _project(i: int, k: int, slots: Array, basis: CodePanels, codes: Array, rows: Array) -> None:
    """One such dot product. A GPU's neighbouring threads read along a panel."""
    (panel, lane), own, dot = divmod(k, PANEL_ROWS), codes[slots[i]], np.int32(0)
    for word in range(basis.codes.shape[1]):
        for half in range(2):
            other = basis.codes[natural(panel), word, natural(2 * lane + half)]
            dot = np.int32(dot + own[2 * word + half] * other)
    rows[i, k] = dot


def screen_slots(screen: Screen, quantised: Quantised, slots: Array) -> None:
    backend, basis, width = home_of(slots), screen.basis, len(screen.copy.origin)
    height = backend.band_rows(width)
    rows = room_for(backend.xp, screen.copy, min(height, len(slots)))
    for first in range(0, len(slots), height):
        some = slots[first : first + height]
        if backend.xp is np:
            backend.each(_project_four, -(-len(some) // 4), some, basis, rows)
        elif len(basis.codes):
            backend.each_pair(_project, len(some), width, some, basis, quantised.codes, rows)
        backend.each(_code_projected, len(some), some, screen, quantised, rows)


def _projection(components: Array) -> tuple[Array, float, float]:
    """A screen's basis, norm and shrink. It has one row more than the near-orthonormal input."""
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
    return basis, norm, 1 / math.sqrt(1 + 2 * skew)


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
    basis, norm, shrink = np.empty((0, width)), 1.0, 1.0
    if components is not None:
        basis, norm, shrink = _projection(components)
        width = len(basis)
    unused = np.zeros(len(basis), np.float32)
    rows = Quantised(basis.astype(np.int16), unused, unused, unused, np.zeros(0), *quantised[5:])
    panels = code_panels(rows, np.arange(len(basis)))
    panels = panels._replace(row_words=quantised.codes.view(np.int32))
    largest = min(float(np.iinfo(dtype).max), quantised.largest_code)
    backend, rounding = home_of(quantised.codes), _ROUNDING + quantised.rounding
    arrays = blank_copy(backend.xp, count, width, dtype)
    copy = Quantised(*arrays, backend.xp.zeros(width), 1.0, largest, rounding, LOOSENESS[dtype])
    return Screen(copy, backend.put(panels), norm, shrink)
