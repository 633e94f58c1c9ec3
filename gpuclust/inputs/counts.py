"""Arguments that count something."""

from typing import Any

import numpy as np


def read_count(count: Any, name: str, least: int = 1) -> int:
    if not isinstance(count, int | np.integer) or isinstance(count, bool):
        raise TypeError(f"{name} must be a whole number, not {count!r}")
    if count < least:
        raise ValueError(f"{name} must be at least {least}, not {count}")
    return int(count)
