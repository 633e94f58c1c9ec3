"""Cutting one long pass over rows into steps, between which Ctrl-C is heard."""

from collections.abc import Iterator

# The slowest passes, NumPy's sorts and its float16 arithmetic, take about 0.1 s for this many.
ENTRIES_A_STEP = 2**22
# A compiled loop makes this many multiplications in the time that those take for an entry.
PRODUCTS_AN_ENTRY = 256


def row_slices(n: int, entries_a_row: int) -> Iterator[slice]:
    size = 1 + ENTRIES_A_STEP // max(entries_a_row, 1)
    return (slice(first, min(first + size, n)) for first in range(0, n, size))


def product_slices(n: int, d: int) -> Iterator[slice]:
    """For rows that each meet a d x d matrix."""
    return row_slices(n, d * d // PRODUCTS_AN_ENTRY)
