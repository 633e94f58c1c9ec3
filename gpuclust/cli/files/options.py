"""The options about a file, and finding the rows and columns that they name."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

STANDARD_STREAM = Path("-")
_MOST_LISTED = 12
_MOST_COMPARED = 50_000  # names, with a misspelt one. These take difflib about a second


class FileOptions(NamedTuple):
    """How to read a file. Fields are named as the command's options, and None is "not given"."""

    data: Path
    variable: str | None = None
    usual_variable: str | None = None  # taken from a file of several, unless `variable` is given
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip: int | None = None
    comment: str | None = None
    encoding: str | None = None
    columns: str | None = None
    exclude: str | None = None
    names: str | None = None
    weights: str | None = None
    drop_rows: str | None = None
    keep_rows: str | None = None
    bits: bool | None = None
    pairs: bool | None = None
    names_file: Path | None = None
    # These hold (column, value) pairs, and only the Gower metric takes them.
    type: Sequence[tuple[str, str]] = ()
    ordered: Sequence[tuple[str, str]] = ()
    column_weight: Sequence[tuple[str, str]] = ()
    is_mixed: bool = False  # whether columns may hold text and dates
    compares_bits: bool = False  # whether the metric is one for bits
    # What the caller expects. "either" is observations or distances, as when no metric is named.
    # "numbers" are taken unchecked, as for a tree, and "names" asks for the row names alone.
    holds: Literal["observations", "distances", "either", "numbers", "names"] = "observations"

    @property
    def file_name(self) -> str:
        return "the input" if self.data == STANDARD_STREAM else str(self.data)

    @property
    def names_a_column(self) -> bool:
        roles = self.columns, self.exclude, self.names, self.weights
        return any(role is not None for role in roles) or bool(self.type or self.column_weight)


def refuse_options(given: Any, options: Iterable[str], reason: str) -> None:
    """Raise an error if any of these options is set among the attributes of `given`."""
    for option in options:
        if (value := getattr(given, option, None)) is not None:
            name = f"no-{option}" if value is False else option.replace("_", "-")
            raise ValueError(f"--{name} {reason}")


def row_number(row: int) -> str:
    return f"row {row + 1}"


def column_title(headers: Sequence[str], k: int) -> str:
    return f"column {headers[k]!r}" if headers[k] else f"column {k + 1}"


def listing(words: Iterable[str], most: int = _MOST_LISTED) -> str:
    first = list(islice(words, most + 1))
    return ", ".join(first[:most]) + (", ..." if first[most:] else "")


def normalised_name(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _positions_of(word: str, names: Sequence[str]) -> list[int]:
    """Match a word as an exact name, or else in any letter case, or else as a number from 1."""
    if not (key := normalised_name(word)):
        return []
    return (
        [k for k, name in enumerate(names) if name == word]
        or [k for k, name in enumerate(names) if name and normalised_name(name) == key]
        or ([int(key) - 1] if key.isdecimal() and 1 <= int(key) <= len(names) else [])
    )


def find_all(word: str, names: Sequence[str], option: str, unit: str) -> list[int]:
    """The rows or the columns that a word stands for. There must be one at least."""
    if found := _positions_of(word, names):
        return found
    named = list(filter(None, names))
    nearest = difflib.get_close_matches(word, named[:_MOST_COMPARED], n=1)
    raise ValueError(
        f"{option}: there is no {unit} {word!r}. "
        + (f"Did you mean {nearest[0]!r}? " if nearest else "")
        + f"The {unit}s are numbered 1 to {len(names):,}"
        + (f" and named {listing(map(repr, named))}" if named else "")
    )


def find_column(word: str, headers: Sequence[str], option: str) -> int:
    if len(found := find_all(word, headers, option, "column")) > 1:
        numbers = " and ".join(str(k + 1) for k in found)
        raise ValueError(f"{option} {word}: columns {numbers} have that name. Give a number")
    return found[0]


def _find_columns(words: str, headers: Sequence[str], option: str) -> list[int]:
    """From a list with commas, in which FIRST:LAST is a range and either end may be left out."""
    found: list[int] = []
    for word in [words] if _positions_of(words, headers) else words.split(","):
        if ":" not in word or _positions_of(word, headers):
            found.append(find_column(word, headers, option))
            continue
        start, end = word.split(":", 1)
        first = find_column(start, headers, option) if start.strip() else 0
        last = find_column(end, headers, option) if end.strip() else len(headers) - 1
        if first > last:
            raise ValueError(f"{option}: the range {word} runs backwards")
        found += range(first, last + 1)
    return list(dict.fromkeys(found))


class Roles(NamedTuple):
    """What each of a file's columns is for, by its position."""

    headers: Sequence[str]
    data: list[int]  # those that are clustered
    names: int | None = None
    weights: int | None = None

    @property
    def unclustered(self) -> list[int]:
        return sorted(set(range(len(self.headers))) - set(self.data))

    def title(self, k: int) -> str:
        return column_title(self.headers, k)

    def clustered(self) -> str:
        """For the log. The last is always shown, since identifiers and classes often come last."""
        if len(self.data) == len(self.headers) and not any(self.headers):
            return "all"
        words = [self.headers[k] or str(k + 1) for k in self.data]
        return f"{listing(words)}, {words[-1]}" if words[_MOST_LISTED:] else listing(words)

    def by_column(self, pairs: Sequence[tuple[str, str]], option: str) -> dict[int, str]:
        """The values of a COLUMN=VALUE option."""
        found = {find_column(word, self.headers, option): value for word, value in pairs}
        for k in found.keys() - set(self.data):
            raise ValueError(f"{option} names {self.title(k)}, which is not clustered")
        return found

    def gower_options(self, options: FileOptions, labels: Sequence[Any]) -> dict[str, Any]:
        """The Gower metric's parameter. `labels` are those of the clustered columns in X."""
        label = dict(zip(self.data, labels, strict=True))
        types = self.by_column(options.type, "--type")
        weights = self.by_column(options.column_weight, "--column-weight")
        return {
            "types": {label[k]: kind for k, kind in types.items()},
            "weights": {label[k]: float(weight) for k, weight in weights.items()},
        }


def assign_roles(headers: Sequence[str], options: FileOptions, index: Sequence[int] = ()) -> Roles:
    """The `index` columns name the rows, unless the user says otherwise."""
    names, weights = (
        None if word is None else find_column(word, headers, option)
        for option, word in (("--names", options.names), ("--weights", options.weights))
    )
    others = {names, weights}
    if options.exclude is not None:
        others.update(_find_columns(options.exclude, headers, "--exclude"))
    if options.columns is None:
        wanted = [k for k in range(len(headers)) if k not in index]
    else:
        wanted = _find_columns(options.columns, headers, "--columns")
    if not (data := [k for k in wanted if k not in others]):
        raise ValueError("no column is left to cluster")
    if names is None:
        names = next((k for k in index if k not in data and k not in others), None)
    return Roles(headers, data, names, weights)
