"""Dropping a sheet's rows, and refusing stray ones: a second header, or a summary of the others.

`checked_numbers` applies these checks of rows, and those of columns in identifiers.py.
"""

import re
import shlex
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from gpuclust.cli.files import identifiers
from gpuclust.cli.files.options import FileOptions, Roles, find_all, find_column, listing
from gpuclust.cli.files.sheet import Sheet
from gpuclust.inputs.arrow import from_numpy, matches
from gpuclust.jit.decorators import Array
from gpuclust.runtime.limits import require_memory

# Cluster 3.0 and TreeView keep each column's weight and place in rows of these names.
_SETTING = r"(?i)^\s*e(weight|order)\s*$"
_COLUMN_TRAIT = re.compile(
    r"(condition|day|dose|hour|minute|month|replicate|time ?(point)?|unit|wavelength|week|year)s?"
)
_SUMMARIES: dict[str, tuple[str, Any]] = {
    "totals": (r"(?i)^\s*((grand |column )?(totals?|sum)\b|all$)", np.nansum),
    "means": (r"(?i)^\s*(overall |grand |column )?(means?|averages?|avg)\b", np.nanmean),
    "medians": (r"(?i)^\s*medians?\b", np.nanmedian),
}
_ROUNDED_TOTAL = 1e-3  # the relative error that rounding may leave in a summary
_MOST_SUMMARIES = 20  # if more rows have such names, they are taken for observations
_SAMPLED_ROWS = 1000
# A first row is refused if a row of the data would look as odd less often than this.
_BY_CHANCE = 1e-3

Strays = Iterator[tuple[int | np.integer, str]]  # rows, each with what is odd about it


def _row_names(sheet: Sheet, options: FileOptions) -> list[str]:
    """The names by which options find rows: --names, the first column of words, or the index."""
    if options.names is not None:
        return sheet.names(find_column(options.names, sheet.headers, "--names")).to_pylist()
    k = next(chain(filter(sheet.holds_words, range(len(sheet.headers))), sheet.row_index), None)
    return [""] * sheet.n if k is None else sheet.names(k).to_pylist()


def _find_rows(sheet: Sheet, options: FileOptions, words: str, option: str) -> set[int]:
    """From a list with commas. A name stands for every row that has it, and may be empty."""
    names = _row_names(sheet, options)
    unnamed = [row for row, name in enumerate(names) if not name] if any(names) else []
    found: set[int] = set()
    for word in [words] if words in names else words.split(","):
        is_empty = unnamed and not word.strip()
        found.update(unnamed if is_empty else find_all(word, names, option, "row"))
    return found


def without_dropped_rows(sheet: Sheet, options: FileOptions) -> Sheet:
    if options.drop_rows is None:
        return sheet
    dropped = sorted(_find_rows(sheet, options, options.drop_rows, "--drop-rows"))
    if not len(kept := np.delete(np.arange(sheet.n), dropped)):
        raise ValueError("--drop-rows leaves no row")
    note = f"dropped {len(dropped):,} row(s): {listing(map(sheet.place, dropped))}"
    return sheet._replace(
        columns=[column.take(from_numpy(kept)) for column in sheet.columns],
        place=lambda row: sheet.place(int(kept[row])),
        notes=[*sheet.notes, note],
    )


def _is_first_alone(is_odd: Array) -> bool:
    """Whether the first row, and no other, is odd in each of several columns."""
    return is_odd.shape[1] > 1 and np.flatnonzero(is_odd.all(axis=1)).tolist() == [0]


def _is_improbable(is_odd: Array) -> bool:
    return _is_first_alone(is_odd) and bool(is_odd.mean(axis=0).prod() < _BY_CHANCE)


def _summaries(names: Any, X: Array) -> Strays:
    named = {kind: matches(names, pattern) for kind, (pattern, _) in _SUMMARIES.items()}
    is_named = np.any(list(named.values()), axis=0)
    if not 0 < is_named.sum() <= min(_MOST_SUMMARIES, len(X) - 2):
        return
    others = X[~is_named].astype(np.float64, copy=False)
    is_filled = ~np.isnan(others).all(axis=0)
    for kind, (_, summarise) in _SUMMARIES.items():
        for row in np.flatnonzero(named[kind]):
            expected = summarise(others[:, is_filled], axis=0)
            is_close = np.isclose(X[row, is_filled], expected, _ROUNDED_TOTAL, 0)
            if (is_close & (expected != 0)).any():
                yield row, f"holds the columns' {kind}"


def _by_name(sheet: Sheet, k: int, roles: Roles, X: Array) -> Strays:
    """The rows whose text in column k, which is not clustered, gives them away."""
    names = sheet.columns[k].cast(pa.large_binary())  # an unused column need not be valid text
    for row in np.flatnonzero(matches(names, _SETTING)):
        yield row, "holds settings of Cluster 3.0"
    yield from _summaries(names, X)
    first, *others = sheet.sample(k)
    if not sheet.has_header or not others or first in others:
        return
    if k == roles.names and not first:
        yield 0, "has no name, as a second header would"
    words = identifiers.words_of(first.partition("(")[0])  # without a unit
    if _COLUMN_TRAIT.fullmatch(words) or identifiers.CLASS_NAME.fullmatch(words):
        yield 0, "is named like a second header"


def _by_numbers(sheet: Sheet, roles: Roles, X: Array) -> Strays:
    top = X[:_SAMPLED_ROWS]
    if sheet.has_header and (top[0] != top[0, 0]).any():  # equal values may start a series
        is_whole, headers = top == np.floor(top), [sheet.headers[k] for k in roles.data]
        spans_columns = len(set(headers)) < len(headers)  # as the upper of two headers does
        if _is_improbable(is_whole) or (spans_columns and _is_first_alone(is_whole)):
            yield 0, "is the only row of whole numbers, as a second header would be"


def _by_categories(sheet: Sheet, roles: Roles) -> Strays:
    """Header rows in a table that is all text, where their words do not stand out as words."""
    if not sheet.has_header or not all(map(sheet.is_text, roles.data)):
        return
    is_header = [sheet.texts(k).to_numpy(False) == sheet.headers[k] for k in roles.data]
    yield from ((row, "repeats the header") for row in np.flatnonzero(np.all(is_header, axis=0)))
    columns = map(sheet.sample, roles.data)
    if _is_improbable(np.array([[cells.count(c) == 1 for c in cells] for cells in columns]).T):
        yield 0, "shares no value with another row, as a second header would"


def _refuse_stray_rows(sheet: Sheet, roles: Roles, options: FileOptions, X: Array) -> None:
    words = options.keep_rows
    kept = set() if words is None else _find_rows(sheet, options, words, "--keep-rows")
    by_name = (_by_name(sheet, k, roles, X) for k in roles.unclustered if sheet.is_text(k))
    by_value = _by_numbers(sheet, roles, X) if X.size else _by_categories(sheet, roles)
    for row, oddity in chain(*by_name, by_value):
        if row not in kept:
            names = _row_names(sheet, options)
            word = names[row] if names.count(names[row]) == 1 else str(row + 1)
            raise ValueError(
                f"{sheet.place(int(row))} {oddity}. Add {shlex.quote(word)} to --drop-rows, or to "
                "--keep-rows if it is an observation"
            )


def checked_numbers(
    sheet: Sheet, roles: Roles, options: FileOptions, numbers: dict[int, Array]
) -> Array:
    """The clustered columns of numbers side by side, unless a row or column seems to be no data."""
    size = sum(values.nbytes for values in numbers.values())
    require_memory(size, f"Reading {options.file_name}")
    X = np.column_stack(list(numbers.values())) if numbers else np.empty((sheet.n, 0))
    if not identifiers.holds_observations(X, options):
        return X
    _refuse_stray_rows(sheet, roles, options, X)
    if options.columns is None and len(sheet.headers) > 1:
        typed = roles.by_column(options.type, "--type")
        first = next((k for k in range(len(sheet.headers)) if not sheet.is_counter(k)), None)
        for k in sorted(numbers.keys() - typed.keys()):
            identifiers.refuse_identifier(numbers[k], sheet.headers, k, k in (0, first))
    return X
