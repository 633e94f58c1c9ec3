"""Warnings that point at the user's own line, by whichever public function it came."""

import inspect
import warnings


def warn_caller(message: str, category: type[Warning]) -> None:
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").split(".")[0] == "gpuclust":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
