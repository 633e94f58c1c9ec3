"""Looking up the names of methods, metrics and options."""

import difflib
from collections.abc import Mapping
from typing import Any


def choose_by_name[Entry](name: Any, entries: Mapping[str, Entry], what: str) -> Entry:
    """The entry of that name, in any letter case. An error names the nearest right one."""
    if not isinstance(name, str):
        raise TypeError(f"{what} must be a name, not {name!r}")
    key = name.strip().lower()
    if key not in entries:
        nearest = difflib.get_close_matches(key, entries, n=1, cutoff=0.5)
        hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
        raise ValueError(f"unknown {what} {name!r}. {hint}The choices are: {', '.join(entries)}")
    return entries[key]
