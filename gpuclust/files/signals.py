"""Handling a signal for the length of a block."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def handling(name: str, action: Callable[[], None]) -> Iterator[None]:
    """Does nothing off the main thread, or where the system has no such signal."""
    number = getattr(signal, name, None)
    if number is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(number, lambda *_: action())
    try:
        yield
    finally:
        signal.signal(number, signal.SIG_DFL if before is None else before)
