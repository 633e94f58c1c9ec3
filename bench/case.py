"""One benchmark case, and how it is measured."""

import resource
import sys
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

from bench.scaling import AS_AT_ROWS, as_at_a_million
from bench.timing import SLOW_SECONDS, median_seconds
from gpuclust.device.choice import read_device

_FEWEST_SCALED_ROWS = 200
USUAL_SPEEDUP = 2
# Nobody waits for a peer that takes under 50 ms, and nobody notices 5 ms more.
_WAIT_SECONDS, _UNNOTICED_SECONDS = 0.05, 0.005


@dataclass(frozen=True)
class Case:
    """Our function and its peers all take what `make` returns."""

    name: str
    make: Callable[[], Any]
    ours: Callable[[Any], Any]
    # Takes the data, our result and the first peer's (None without peers); says if ours is right.
    check: Callable[[Any, Any, Any], bool]
    peers: dict[str, Callable[[Any], Any]] = field(default_factory=dict)
    speedup: float | None = None  # the target, against the fastest peer
    seconds: float | None = None  # with `speedup`, meeting either is enough
    gigabytes: float | None = None  # the most that the whole process may hold
    # Also "quick", "hard", and for a card "headline" (its largest trees) and "gpu" (the rest).
    modes: tuple[str, ...] = ("full",)
    # (another case's name, a factor): ours may take that many times as long, or else `seconds`.
    relative: tuple[str, float] | None = None
    added: float | None = None  # the most seconds that ours may take beyond the fastest peer
    slow_seconds: float = SLOW_SECONDS  # a call that takes longer is timed once, with no warm-up


def _peak_gigabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e9 * (1 if sys.platform == "darwin" else 1024)


def cases_of(module: str) -> list[Case]:
    return getattr(import_module(f"bench.{module}"), "CASES", [])


def _scaled(make: Callable[[], Any], scale: float) -> Callable[[], Any]:
    """The first whole number that `make` was given is its rows. Without one it stays as it is."""
    given = [*getattr(make, "args", ())]
    for place, rows in enumerate(given):
        if isinstance(rows, int):
            given[place] = max(round(rows * scale), min(rows, _FEWEST_SCALED_ROWS))
            return partial(make.func, *given, **make.keywords)
    return make


def measure(module: str, name: str, scale: float = 1) -> dict[str, Any]:
    """Call this in a fresh process, since peak memory is the process's."""
    warnings.simplefilter("ignore")
    case = next(case for case in cases_of(module) if case.name == name)
    data = _scaled(case.make, scale)()
    # A scaled job still takes the routes of the full one.
    with nullcontext() if scale == 1 else as_at_a_million(round(AS_AT_ROWS * scale)):
        seconds, result = median_seconds(case.ours, data, warm_up=True, slow=case.slow_seconds)
    gigabytes = _peak_gigabytes()
    timed = {name: median_seconds(peer, data, warm_up=False) for name, peer in case.peers.items()}
    reference = next((found for _, found in timed.values()), None)
    return {
        "name": case.name,
        "seconds": seconds,
        "gigabytes": gigabytes,
        "peers": {name: taken for name, (taken, _) in timed.items()},
        "correct": bool(case.check(data, result, reference)),
    }


def is_quick_enough(seconds: float, peer_seconds: float) -> bool:
    """The usual target: twice as fast where people wait, and else within 5 ms or twice the time."""
    if peer_seconds > _WAIT_SECONDS:
        return peer_seconds >= USUAL_SPEEDUP * seconds
    return seconds <= max(peer_seconds + _UNNOTICED_SECONDS, 2 * peer_seconds)


def judge(case: Case, row: dict[str, Any], rows: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Add the ratios, the targets, and whether they were met."""
    fast: dict[str, bool] = {}
    if row["peers"]:
        row["speedup"] = min(row["peers"].values()) / row["seconds"]
    if case.speedup == USUAL_SPEEDUP and read_device(None) != "gpu":
        fast[f"{USUAL_SPEEDUP}x"] = is_quick_enough(row["seconds"], min(row["peers"].values()))
    elif case.speedup is not None:
        fast[f"{case.speedup:.3g}x"] = row["speedup"] >= case.speedup
    if case.relative is not None and "seconds" in rows.get(case.relative[0], ()):
        row["relative"] = row["seconds"] / rows[case.relative[0]]["seconds"]
        fast[f"{case.relative[1]:g} times {case.relative[0]}"] = row["relative"] <= case.relative[1]
    if case.added is not None:
        row["added"] = row["seconds"] - min(row["peers"].values())
        fast[f"{case.added:g} s more"] = row["added"] < case.added
    if case.seconds is not None:
        fast[f"{case.seconds:g} s"] = row["seconds"] <= case.seconds
    targets = [" or ".join(fast)] if fast else []
    targets += [f"{case.gigabytes:g} GB"] if case.gigabytes else []
    is_small = case.gigabytes is None or row["gigabytes"] <= case.gigabytes
    return {**row, "target": ", ".join(targets), "met": is_small and any(fast.values() or [True])}
