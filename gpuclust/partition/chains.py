"""Trials that build on the best before them, shared out so that threads change no result."""

from collections.abc import Iterator

# Trial t belongs to chain t % CHAINS, and builds on that chain's best.
CHAINS = 2
_WORK_A_TURN = 2**24  # Ctrl-C waits for one turn


def turns(trials: int, work_a_trial: int) -> Iterator[range]:
    step = CHAINS * max(_WORK_A_TURN // work_a_trial, 1)
    return (range(first, min(first + step, trials)) for first in range(0, trials, step))
