"""Quantised rows in panels. A word is the four bytes of a row that one instruction multiplies."""

from typing import NamedTuple

import numpy as np

from gpuclust.clusters.quantised import Quantised, key_excess, key_numerator, key_terms
from gpuclust.cpu_fallback.distances import four_places, on_cache_lines
from gpuclust.jit.arithmetic import fma, mul
from gpuclust.jit.decorators import Array, Real, formula
from gpuclust.jit.hints import keep_rolled
from gpuclust.jit.products import BYTE_OFFSET, PANEL_ROWS, add_products
from gpuclust.jit.simd import as_float32, fetch, load, mask_bits
from gpuclust.jit.threads import each


class CodePanels(NamedTuple):
    quantised: Quantised
    row_words: Array  # the copy's codes as int32 words
    codes: Array  # panels x words x (lanes x the codes of a word)
    words: Array  # the same, as panels x words x lanes
    terms: Array  # panels x (scale, term, divisor) x lanes
    first_totals: Array  # panels x lanes: where the dot products start, to undo BYTE_OFFSET


@formula
def put_in_panel(panels: CodePanels, place: int, slot: int) -> None:
    panel, lane = divmod(place, panels.words.shape[2])
    for k in range(panels.words.shape[1]):
        panels.words[panel, k, lane] = panels.row_words[slot, k]
    for k in range(3):
        panels.terms[panel, k, lane] = key_terms(panels.quantised, slot)[k]
    codes, total = panels.quantised.codes[slot], np.int32(0)
    for k in range(len(codes) if codes.itemsize == 1 else 0):
        total = np.int32(total - codes[k])
    panels.first_totals[panel, lane] = total * BYTE_OFFSET


@formula
def _fill_panel(panel: int, panels: CodePanels, slots: Array) -> None:
    lanes = panels.words.shape[2]
    for place in range(panel * lanes, (panel + 1) * lanes):
        put_in_panel(panels, place, slots[min(place, len(slots) - 1)])


def code_panels(quantised: Quantised, slots: Array, lanes: int = PANEL_ROWS) -> CodePanels:
    """The last panel is filled up with the last slot."""
    row_words, count = quantised.codes.view(np.int32), -(-len(slots) // lanes)
    words = on_cache_lines((count, row_words.shape[1], lanes), np.int32)
    terms = on_cache_lines((count, 3, lanes), np.float32), on_cache_lines((count, lanes), np.int32)
    panels = CodePanels(quantised, row_words, words.view(quantised.codes.dtype), words, *terms)
    each(_fill_panel, count, panels, slots)
    return panels


@formula
def write_excess(j: int, quantised: Quantised, slots: Array, excess: Array) -> None:
    excess[j] = key_excess(quantised, slots[j])


def key_excesses(quantised: Quantised, slots: Array) -> Array:
    each(write_excess, len(slots), quantised, slots, excess := np.empty(len(slots)))
    return excess


@formula
def first_totals(panels: CodePanels, panel: int) -> Real:
    return load(panels.first_totals, panel * PANEL_ROWS, PANEL_ROWS)


@formula
def one_dot(panels: CodePanels, panel: int, slot: int) -> Real:
    (_, width, step), dots = panels.codes.shape, first_totals(panels, panel)
    for k in range(width):
        word = fetch(panels.row_words, slot * width + k)
        dots = add_products(panels.codes, (panel * width + k) * step, word, dots)
    return dots


@formula
def four_from(slots: Array, first: int, last: int) -> tuple[int, ...]:
    a, b, c, d = four_places(first, last)
    return fetch(slots, a), fetch(slots, b), fetch(slots, c), fetch(slots, d)


@formula
def four_dots(
    panels: CodePanels, panel: int, slots: tuple[int, ...], totals: Real
) -> tuple[Real, ...]:
    """The dot products of a panel's rows with four slots, starting from its `first_totals`."""
    words, codes, (_, width, step) = panels.row_words, panels.codes, panels.codes.shape
    a = b = c = d = totals
    for k in range(width):
        keep_rolled()
        place = (panel * width + k) * step
        a = add_products(codes, place, fetch(words, slots[0] * width + k), a)
        b = add_products(codes, place, fetch(words, slots[1] * width + k), b)
        c = add_products(codes, place, fetch(words, slots[2] * width + k), c)
        d = add_products(codes, place, fetch(words, slots[3] * width + k), d)
    return a, b, c, d


@formula
def _panel_terms(panels: CodePanels, panel: int, like: Real) -> tuple[Real, Real, Real]:
    terms, lanes = panels.terms, panels.terms.shape[2]
    first = panel * 3 * lanes
    return (
        load(terms, first, like),
        load(terms, first + lanes, like),
        load(terms, first + 2 * lanes, like),
    )


@formula
def panel_squares(panels: CodePanels, panel: int, dots: Real, slot: int) -> Real:
    """The keys of plain rows, whose divisors add up to 1."""
    own = _panel_terms(panels, panel, dots)
    return key_numerator(as_float32(dots), own, key_terms(panels.quantised, slot))


@formula
def keys_within(panels: CodePanels, panel: int, dots: Real, slot: int, limits: Real) -> int:
    """A bit for each key that is at most its limit. An fma has the sign of its exact result."""
    own, other = _panel_terms(panels, panel, dots), key_terms(panels.quantised, slot)
    product = mul(as_float32(dots), own[0])
    under = fma(product, other[0], (0.0 - other[1]) - own[1])  # minus `key_numerator`
    return mask_bits(fma(own[2] + other[2], limits, under) >= 0.0)
