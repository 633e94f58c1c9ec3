"""Telling what is no data: a column that identifies the rows, or a row of totals."""

import re
from collections.abc import Sequence

import numpy as np

from gpuclust.files.selection import column_title
from gpuclust.formulas.jit import Array

_ID_HEADER = re.compile(r"(?i:(^|[\W_])(id|uid|rowid)($|[\W_]))|[a-z]I[Dd]$")
_SERIAL_HEADER = re.compile(r"(?i)(^|[\W_])(index|idx|key|no|nr|row|rownames|serial)\.?$|^#$")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum)\b")
# Fewer rows than these show the patterns by chance.
_FEWEST_COUNTED, _FEWEST_SHUFFLED, _FEWEST_RISING = 4, 10, 20
_FIRST_LOOK = 1000  # rows, which spare most columns a pass over the rest
_ROUNDED_TOTAL = 1e-3


def _why_identifier(values: Array, header: str, is_first: bool) -> str | None:
    """What makes a column of numbers look like an identifier, if anything does."""
    n = len(values)
    if values.ndim != 1 or values.dtype == bool or float(values[0]) % 1 > 0:
        return None
    is_named, top = bool(_ID_HEADER.search(header)), values[:_FIRST_LOOK]
    if not is_named and len(np.unique(top)) < len(top):
        return None
    if not ((values == np.floor(values)) | (values != values)).all():
        return None
    if is_named:
        return "it is named like one"
    is_rising = bool((values[1:] > values[:-1]).all())
    if not is_rising and len(np.unique(values)) < n:
        return None
    if _SERIAL_HEADER.search(header):
        return "it is named like one"
    fewest = _FEWEST_COUNTED if is_rising and is_first else _FEWEST_SHUFFLED
    if (
        (is_rising or is_first)
        and n >= fewest
        and float(values.max()) - float(values.min()) == n - 1
    ):
        return "it numbers the rows"
    if is_rising and is_first and n >= _FEWEST_RISING:
        return "its whole numbers rise from row to row"
    return None


def refuse_identifier(values: Array, headers: Sequence[str], k: int) -> None:
    """`values` are the numbers in column `k`."""
    if reason := _why_identifier(values, headers[k], k == 0):
        raise ValueError(
            f"{column_title(headers, k)} looks like an identifier: {reason}. Pass it as "
            "--names or to --exclude; to cluster it, list it in --columns (: lists all)"
        )


def ends_in_totals(name: str, values: Array) -> bool:
    """`name` is any text in the last row."""
    if not _TOTAL.match(name) or len(values) < 3:
        return False
    sums = np.nansum(values[:-1], axis=0, dtype=np.float64)
    return bool((np.isclose(values[-1], sums, _ROUNDED_TOTAL, 0) & (sums != 0)).any())
