"""A sheet is a table as a file stores it, in Arrow columns. Here its cells get their types."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuclust.cli.files import spelling
from gpuclust.cli.files.options import FileOptions, column_title, row_number
from gpuclust.inputs.arrow import as_texts, matches, to_numpy
from gpuclust.jit.decorators import Array

_LONGEST_QUOTED = 40
_SAMPLED_ROWS = 200
_FIRST_LOOK = 10  # rows. These are enough to rule out bits in most columns
_TEXT_TYPES = pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary()
_LIST_TYPES = pa.ListType, pa.LargeListType, pa.FixedSizeListType
_BITS = re.compile("[01]+")
# A leading zero, or more digits than a float64 always holds.
_UNLIKE_A_NUMBER = re.compile("0[0-9]+|[0-9]{16,}")


def _bits_if_most(cells: list[str]) -> list[str]:
    """The strings of bits, or none unless they are most of the cells that are not empty."""
    strings = list(filter(_BITS.fullmatch, cells))
    return strings if 2 * len(strings) > len(cells) - cells.count("") else []


class Sheet(NamedTuple):
    """Its methods take a column by its position, k."""

    headers: list[str]  # empty for a column without a name
    columns: list[Any]  # chunked arrays; from a text file, all are strings
    has_header: bool = True
    row_index: Sequence[int] = ()  # the columns that the file itself marks as naming the rows
    decimal: str = "."
    place: Callable[[int], str] = row_number  # names a row in messages, such as "line 7"
    notes: Sequence[str] = ()
    after_empty: int | None = None  # the first row that had an empty one above it

    @property
    def n(self) -> int:
        return len(self.columns[0])

    def title(self, k: int) -> str:
        return column_title(self.headers, k)

    def is_text(self, k: int) -> bool:
        kind = self.columns[k].type
        return (kind.value_type if pa.types.is_dictionary(kind) else kind) in _TEXT_TYPES

    def texts(self, k: int) -> Any:
        try:
            return pc.utf8_trim_whitespace(as_texts(self.columns[k]))
        except pa.ArrowException:
            kind = self.columns[k].type
            raise ValueError(
                f"{self.title(k)} holds {kind} values: leave it out with --exclude"
            ) from None

    def names(self, k: int) -> Any:
        """The texts, without the apostrophes that keep a spreadsheet from running them."""
        return pc.replace_substring_regex(self.texts(k), spelling.ESCAPED_FORMULA, r"\1")

    def sample(self, k: int, rows: int = _SAMPLED_ROWS) -> list[str]:
        """Enough cells to tell what kind a column is."""
        cells = self.columns[k][:rows].to_pylist()
        texts = (c.decode(errors="replace") if isinstance(c, bytes) else c for c in cells)
        return ["" if text is None else str(text).strip() for text in texts]

    def holds_words(self, k: int) -> bool:
        cells = self.sample(k) if self.is_text(k) else []
        return 2 * sum(map(spelling.is_word, cells)) > len(cells)

    def is_counter(self, k: int) -> bool:
        """Whether it is an index that R or pandas saved for rows that had no names."""
        return k in self.row_index and all(map(str.isdecimal, self.sample(k)))

    def is_unique(self, k: int) -> bool:
        return pc.count_distinct(self.texts(k)).as_py() == self.n

    def could_name_rows(self, k: int) -> bool:
        """Whether it has distinct texts that are mostly not quantities such as "12 kg"."""
        if not self.is_text(k):
            return False
        is_quantity = matches(self.texts(k), f"{spelling.QUANTITY}|{spelling.MISSING}")
        return 2 * is_quantity.sum() < self.n and self.is_unique(k)

    def require(self, is_right: Array, k: int, wanted: str, advice: str = "") -> None:
        """Refuse the first cell that is not right. `wanted` says what it should be."""
        if np.all(is_right):
            return
        row = int(np.argmin(is_right))
        cell = self.texts(k)[row].as_py()
        if not advice and row == 0 and self.has_header:
            advice = (
                "Mend it. If the header has two lines, leave one out with --drop-rows or --skip"
            )
        elif not advice:
            advice = "Mend it, or leave the column out with --exclude, or the row with --drop-rows"
        if wanted == "a number" and spelling.is_number(cell):
            advice = "If that is its decimal mark, pass --decimal; remove any thousands separators"
        shown = cell if len(cell) <= _LONGEST_QUOTED else f"{cell[:_LONGEST_QUOTED]}..."
        raise ValueError(f"{self.place(row)}, {self.title(k)}: {shown!r} is not {wanted}. {advice}")

    def _parsed(self, k: int) -> Array | None:
        """Text as numbers or flags. None if it is neither, and an error if only partly."""
        if self.decimal == "." and not pa.types.is_dictionary(self.columns[k].type):
            with suppress(pa.ArrowException):
                return to_numpy(self.columns[k].cast(pa.float64()))
        texts = self.texts(k)
        is_missing = matches(texts, spelling.MISSING)
        is_readable = is_missing | matches(texts, spelling.number_pattern(self.decimal))
        if is_readable.all() or matches(texts, spelling.number_pattern(".,")).any():
            self.require(is_readable, k, "a number")
            if is_missing.any():
                texts = pc.replace_substring_regex(texts, spelling.MISSING, "nan")
            return to_numpy(pc.replace_substring(texts, ",", ".").cast(pa.float64()))
        if not (is_missing | matches(texts, spelling.FLAG)).all():
            return None
        flags = matches(texts, "(?i)true")
        return np.where(is_missing, np.nan, flags) if is_missing.any() else flags

    def _vectors(self, k: int) -> Array | None:
        """A column of lists, as embeddings are stored."""
        flat = self._replace(columns=[pc.list_flatten(self.columns[k])])
        if flat.is_text(0) or (values := flat.numbers(0)) is None or values.ndim != 1:
            return None
        lengths = to_numpy(pc.list_value_length(self.columns[k]))
        if not (is_even := lengths == lengths[0]).all():
            raise ValueError(
                f"{self.place(int(is_even.argmin()))}, {self.title(k)}: the list is missing, or "
                "differs in length from that of the first row"
            )
        return values.reshape(self.n, int(lengths[0]))

    def numbers(self, k: int) -> Array | None:
        """n numbers or n x m, NaN where missing. None for a column that has no numbers in it."""
        if self.is_text(k):
            return self._parsed(k)
        column, kind = self.columns[k], self.columns[k].type
        if type(kind) in _LIST_TYPES:
            return self._vectors(k)
        if pa.types.is_dictionary(kind):
            column, kind = column.cast(kind.value_type), kind.value_type
        if pa.types.is_decimal(kind) or pa.types.is_null(kind):  # a direct cast would round wrongly
            return to_numpy(column.cast(pa.string()).cast(pa.float64()))
        is_real = pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_()
        return to_numpy(column) if is_real else None

    def holds_bits(self, k: int, options: FileOptions, is_alone: bool) -> bool:
        """Whether its cells are strings of bits. It is an error if they could be numbers as well.

        `is_alone` says that no other column is clustered.
        """
        may_be_digits = self.is_text(k) or pa.types.is_integer(self.columns[k].type)
        if options.bits is False or not may_be_digits:
            return False
        is_wanted, first = options.bits or options.compares_bits, self.sample(k, _FIRST_LOOK)
        if is_wanted and is_alone and any(map(_UNLIKE_A_NUMBER.fullmatch, first)):
            return True  # even with other digits, which `bits` then refuses
        if not any(len(string) > 1 for string in _bits_if_most(first)):
            return False
        cells = list(filter(None, self.sample(k)))
        if not (strings := _bits_if_most(cells)):
            return False
        is_unlike_numbers = any(map(_UNLIKE_A_NUMBER.fullmatch, strings))
        is_even = strings == cells and len(set(map(len, strings))) == 1
        if (is_wanted and (is_alone or is_unlike_numbers)) or (options.bits and is_even):
            return True
        if is_unlike_numbers or (is_wanted and is_even):
            raise ValueError(
                f"{self.title(k)} may hold strings of bits, such as {strings[0][:40]!r}. "
                "Pass --bits if it does, or --no-bits if they are numbers"
            )
        return False

    def bits(self, k: int) -> Array:
        """A column of n strings of m bits, as an n x m boolean array."""
        texts = self.texts(k)
        lengths = to_numpy(pc.binary_length(texts))
        width = int(np.bincount(lengths)[1:].argmax()) + 1
        is_right = matches(texts, "^[01]+$") & (lengths == width)
        advice = "Mend it (a spreadsheet drops leading zeros), or pass --no-bits for numbers"
        self.require(is_right, k, f"a string of {width} bits", advice)
        digits = np.frombuffer(texts.buffers()[2], np.uint8, self.n * width)
        return digits.reshape(-1, width) == ord("1")

    def vector(self, k: int) -> Array:
        """One number for each row, which is NaN where the cell has none."""
        values = self.numbers(k)
        return np.full(self.n, np.nan) if values is None or values.ndim > 1 else values
