"""Guessing a delimited text's separator, header and decimal mark from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from statistics import multimode
from typing import NamedTuple

import numpy as np

from gpuclust.cli.files.options import FileOptions
from gpuclust.cli.files.spelling import FLAG, is_number, is_word

# In order of preference: commas also occur in numbers, and blanks in any text.
_SEPARATORS = "\t;|,"
_SAMPLED_ROWS, _SAMPLED_CELLS, _FEWEST_SAMPLED = 200, 20_000, 12
_QUOTED = re.compile(rb'"[^"]*"')
# In aligned columns: a quoted cell, which is kept, or blanks at a line's ends or after a blank.
_PADDING = re.compile(rb'(?m)("[^"]*")|^[ \t]+|[ \t]+(?=\r?$)|(?<= )[ \t]+')
_YEARS = 1800, 2200
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


class TextRow(NamedTuple):
    """A row of the text. It spans several lines if a quoted cell holds a line break."""

    line: int  # where it starts, from 1
    last_line: int
    cells: list[str]


def lines_of(data: bytes, skip: int = 0) -> Iterator[str]:
    return islice(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), skip, None)


class Text(NamedTuple):
    data: bytes
    separator: str
    skip: int  # how many lines at the top are left out

    def rows(self, strict: bool = False) -> Iterator[TextRow]:
        """Those that are not empty. `strict` refuses a misplaced quote."""
        reader = csv.reader(lines_of(self.data, self.skip), delimiter=self.separator, strict=strict)
        line = self.skip + 1
        try:
            for cells in reader:
                if any(stripped := [cell.strip() for cell in cells]):
                    yield TextRow(line, self.skip + reader.line_num, stripped)
                line = self.skip + reader.line_num + 1
        except csv.Error as error:
            raise ValueError(f"line {line} opens a quote that is not closed ({error})") from None


class Layout(NamedTuple):
    body: Text  # from the first row of data
    decimal: str
    headers: list[str]  # empty for a column without a name
    has_header: bool
    notes: list[str]


def _sample(text: Text) -> list[TextRow]:
    sample, cells = [], 0
    for row in islice(text.rows(), _SAMPLED_ROWS):
        sample.append(row)
        if (cells := cells + len(row.cells)) > _SAMPLED_CELLS and sample[_FEWEST_SAMPLED:]:
            break
    return sample


def _find_separator(data: bytes, skip: int) -> str:
    """The separator that splits the most lines into equally many fields."""
    lines = islice(filter(str.strip, lines_of(data, skip)), _SAMPLED_ROWS)
    bare = [line for line in re.sub(r'"[^"]*"', "q", "".join(lines)).splitlines() if line.strip()]
    scores = {}
    for separator in _SEPARATORS:
        counts = Counter(line.count(separator) for line in bare if separator in line)
        scores[separator] = max(counts.values(), default=0)
    best = max(scores, key=scores.__getitem__)
    # Blanks separate the fields if most lines end in a blank and then a number, flag or quote.
    last_words = [words[-1] for words in map(str.split, bare) if words[1:]]
    spaced = sum(word in ("q", "TRUE", "FALSE") or not is_word(word) for word in last_words)
    return " " if 2 * spaced >= len(bare) > 2 * scores[best] else best if scores[best] else ","


def _is_evenly_spaced(cells: list[str]) -> bool:
    if len(cells) < 2 or not all(map(is_number, cells)):
        return False
    with np.errstate(all="ignore"):
        steps = np.diff([float(cell.replace(",", ".")) for cell in cells])
        return bool(steps[0] != 0 and np.allclose(steps, steps[0], atol=0))


def _look_like_names(first: list[str], second: list[str]) -> bool:
    """Whether numbers look like column names: pandas' 0, 1, 2, or years, or a grid of some unit."""
    if first == [str(k) for k in range(len(first))] and first[1:]:
        return not (first == ["0", "1"] and set(second) <= {"0", "1"})
    are_years = all(cell.isdecimal() and _YEARS[0] <= int(cell) <= _YEARS[1] for cell in first)
    if are_years and len(first) > 1 and not all(map(str.isdecimal, second)):
        return True
    is_grid = _is_evenly_spaced(first) and not (first[2:] and _is_evenly_spaced(second))
    return is_grid and (are_years or len(first) > 3)


def _has_header(first: TextRow, below: list[TextRow]) -> bool:
    """Whether the first row names the columns. It is an error if that cannot be told."""
    cells = first.cells
    columns = list(zip(*(r.cells for r in below if len(r.cells) == len(cells)), strict=True))
    if not columns:
        return not any(map(is_number, cells))
    is_square = len(columns) == len(columns[0]) + 1
    if is_square and cells[0] == "0" and all(c[k] == "0" for k, c in enumerate(columns[1:])):
        return False  # a matrix of distances
    numeric = [k for k, column in enumerate(columns) if any(map(is_number, column))]
    words, numbers = (
        [cells[k] for k in numeric if test(cells[k])] for test in (is_word, is_number)
    )
    top = list(columns[0][:3])
    is_index = 0 not in numeric or top in (["0", "1", "2"][: len(top)], cells[1:4])
    could_be_names = _look_like_names(
        numbers, [columns[k][0] for k in numeric if is_number(cells[k])]
    )
    if not cells[0] and all(columns[0]) and (is_index or could_be_names) and all(cells[1:]):
        return True  # R and pandas leave the corner above their row names empty
    if not numeric:
        if all(re.match(FLAG, cell) for cell in cells):
            return False
        if not any(cell and cell in column for cell, column in zip(cells, columns, strict=True)):
            return True
        doubt = "has values that recur below it"
    elif words and numbers:
        doubt = f"has both numbers and text ({words[0]!r}) above columns of numbers"
    elif could_be_names:
        doubt = f"holds numbers that look like names ({', '.join(numbers[:4])})"
    else:
        return bool(words)
    raise ValueError(
        f"line {first.line} {doubt}, so it may be a header or data: pass --header or --no-header"
    )


def _first_of_table(sample: list[TextRow], width: int, separator: str) -> int:
    """The index of the first row after any title, notes and comments."""

    def is_title(cells: list[str]) -> bool:
        is_short = len(cells) < width - 1 or (width > 1 and not any(cells[1:]))
        return is_word(cells[0]) and (is_short or (len(cells) != width and not cells[-1]))

    start = 0
    while start < len(sample) - 1:
        cells, following = sample[start].cells, sample[start + 1].cells
        is_above_header = len(following) == width and not any(map(is_number, following))
        if separator.isspace() and len(cells) == width - 1 > 1:  # the header of R's write.table
            is_above_header = False
        is_remark = cells[0].startswith("#") and (len(cells) != width or following[0][:1] == "#")
        if not (is_title(cells) or is_remark or (is_above_header and len(cells) != width)):
            break
        start += 1
    # Without a header below them, short lines may as well be damaged rows.
    is_clear = sum(map(is_word, sample[start].cells)) > sum(map(is_number, sample[start].cells))
    return start if is_clear or all(r.cells[0].startswith("#") for r in sample[:start]) else 0


def _find_decimal(rows: list[TextRow]) -> str:
    cells = [cell for row in rows for cell in row.cells]
    with_comma = [cell for cell in cells if "," in cell and is_number(cell)]
    if all(map(_COULD_BE_THOUSANDS.fullmatch, with_comma)):
        return "."
    return "." if sum("." in cell and is_number(cell) for cell in cells) > len(with_comma) else ","


def _are_row_names(text: Text, rows: list[TextRow]) -> bool:
    """Whether the first fields are as R writes them, below a header that is one field short."""
    cells = [row.cells[0] for row in rows]
    if not cells or len(set(cells)) < len(cells):
        return False
    if next(lines_of(text.data, rows[0].line - 1)).startswith('"'):
        return True
    are_whole = all(map(str.isdecimal, cells))
    if text.separator == ",":  # a field too many may also be half of a number, as in 1,5 or 45,000
        are_whole = are_whole and sorted(cells, key=int) == cells
        return len(rows[0].cells) > 2 and (are_whole or any(map(is_word, cells)))
    return are_whole or any(map(is_word, cells))


def _squared_off(data: bytes, skip: int, separators: str) -> bytes:
    """If each line has one field more than the last, give them all as many as a square has."""
    lines = data.splitlines()
    filled = [k for k in range(skip, len(lines)) if lines[k].strip()]
    if len(filled) < 3:
        return data
    last = _QUOTED.sub(b"q", lines[filled[-1]])
    mark = next((mark for mark in map(str.encode, separators) if mark in last), b" ")

    def width(k: int) -> int:
        return len(_QUOTED.sub(b"q", lines[k]).split(None if mark == b" " else mark))

    if any(width(k) + 1 != width(after) for k, after in pairwise(filled[1:])):
        return data
    rows = filled[1:] if width(filled[0]) >= width(filled[1]) else filled
    has_names = is_word(last.split(mark)[0].decode())
    widest = max(width(filled[0]), width(filled[-1]), len(rows) + has_names)
    for k in rows:
        lines[k] += (mark + b"NA") * (widest - width(k))
    return b"\n".join(lines)


def _heads_matrix(text: Text, sample: list[TextRow]) -> bool:
    """Whether a square matrix has a header, even of numbers, which look like data.

    A header makes one line more than there are columns, or else it repeats the first column after
    a corner that is no number.
    """
    first, *below = (row.cells for row in sample[:_FEWEST_SAMPLED])
    is_repeated = is_word(first[0]) and [cells[0] for cells in below] == first[1:_FEWEST_SAMPLED]
    count = sum(not line.isspace() for line in lines_of(text.data, text.skip))
    return count > 2 and (is_repeated or count == len(first) + 1)


def find_layout(data: bytes, options: FileOptions) -> Layout:
    skip, is_matrix = options.skip or 0, options.holds == "distances" and not options.pairs
    if is_matrix:
        data = _squared_off(data, skip, options.separator or _SEPARATORS)
    separator = options.separator or _find_separator(data, skip)
    if options.separator is None and options.decimal == separator == "," and b'"' not in data:
        separator = ";"  # one column of numbers with decimal commas
    text = Text(_PADDING.sub(rb"\1", data) if separator == " " else data, separator, skip)
    if not (sample := _sample(text)):
        raise ValueError("there are no rows" if data.strip() else "the file is empty")
    has_header, notes = options.header, []
    if has_header is None and is_matrix and _heads_matrix(text, sample):
        has_header = True
    width = max(multimode(len(row.cells) for row in sample))
    if options.skip is None and (start := _first_of_table(sample, width, separator)):
        notes.append(f"skipped the text above line {sample[start].line}")
        sample = sample[start:]
    first, *below = sample
    cells = [first.cells[0].removeprefix("#").strip(), *first.cells[1:]]  # as np.savetxt writes
    if separator == " " and first.cells[0] == "#":
        cells = cells[1:]
    is_named = has_header or not any(map(is_number, cells))
    if len(cells) == width - 1 and is_named and _are_row_names(text, below):
        cells = ["", *cells]  # R's write.table
    first = first._replace(cells=cells if any(cells) else first.cells)
    if has_header or (has_header is None and _has_header(first, below)):
        decimal = options.decimal or _find_decimal(below)
        return Layout(text._replace(skip=first.last_line), decimal, first.cells, True, notes)
    if has_header is None:
        notes.append(f"found no header, so line {first.line} is the first row")
    decimal, headers = options.decimal or _find_decimal(sample), [""] * len(sample[0].cells)
    return Layout(text._replace(skip=first.line - 1), decimal, headers, False, notes)
