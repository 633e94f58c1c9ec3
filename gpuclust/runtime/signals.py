"""Handling a signal for the length of a block."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def handling(name: str, action: Callable[[int], None]) -> Iterator[Any]:
    """Gives the handler from before. Only the main thread hears signals, and Windows has few."""
    number = getattr(signal, name, None)
    if number is None or threading.current_thread() is not threading.main_thread():
        yield None
        return
    before = signal.signal(number, lambda number, _: action(number)) or signal.SIG_DFL
    try:
        yield before
    finally:
        signal.signal(number, before)
