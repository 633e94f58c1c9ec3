"""What the user said about a file. None stands for what was left unsaid."""

from collections.abc import Sequence
from typing import NamedTuple


class Storage(NamedTuple):
    """How the table is stored."""

    variable: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip: int | None = None
    encoding: str | None = None


class Choice(NamedTuple):
    """Which of its columns serve for what."""

    columns: str | None = None
    exclude: str | None = None
    names: str | None = None
    weights: str | None = None
    # These hold (column, value) pairs, and only the Gower metric takes them.
    type: Sequence[tuple[str, str]] = ()
    ordered: Sequence[tuple[str, str]] = ()
    column_weight: Sequence[tuple[str, str]] = ()
    is_mixed: bool = False  # whether columns may hold text and dates
    may_hold_ids: bool = False  # as distances and trees may seem to
