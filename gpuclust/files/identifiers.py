"""Telling what is no data: a column that identifies the rows, or a row of totals."""

import re
from typing import Any

import numpy as np
import pyarrow.compute as pc

from gpuclust.files.spelling import MISSING, QUANTITY
from gpuclust.formulas.jit import Array
from gpuclust.runtime.arrow import matches

_ID_HEADER = re.compile(r"(?i:(^|[\W_])(id|uid|rowid)($|[\W_]))|[a-z]I[Dd]$")
_SERIAL_HEADER = re.compile(r"(?i)(^|[\W_])(index|idx|key|no|nr|row|rownames|serial)\.?$|^#$")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum)\b")
# Fewer rows than these show the patterns by chance.
_FEWEST_COUNTED, _FEWEST_SHUFFLED, _FEWEST_RISING = 4, 10, 20
_ROUNDED_TOTAL = 1e-3


def why_identifier(values: Array, header: str, is_first: bool) -> str | None:
    """What makes a column of numbers look like an identifier, if anything does."""
    n = len(values)
    if values.ndim != 1 or values.dtype == bool or float(values[0]) % 1 > 0:
        return None
    if not ((values == np.floor(values)) | (values != values)).all():
        return None
    if _ID_HEADER.search(header):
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


def is_unique(texts: Any) -> bool:
    return pc.count_distinct(texts).as_py() == len(texts)


def could_be_names(texts: Any) -> bool:
    """Distinct, and unlike quantities, which may have been meant as data."""
    is_quantity = matches(texts, QUANTITY) | matches(texts, MISSING)
    return 2 * is_quantity.sum() < len(texts) and is_unique(texts)


def ends_in_totals(name: str, values: Array) -> bool:
    """`name` is any text in the last row."""
    if not _TOTAL.match(name) or len(values) < 3:
        return False
    sums = np.nansum(values[:-1], axis=0, dtype=np.float64)
    return bool((np.isclose(values[-1], sums, _ROUNDED_TOTAL, 0) & (sums != 0)).any())
