"""Running a compiler, which recurses deeply and makes millions of objects, at less cost."""

import gc
from collections.abc import Callable
from functools import wraps


def recurses_deeply[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Run it with a roomy stack, and without garbage collection, which would find little."""

    def run(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return function(*arguments, **keywords)
        finally:
            if was_enabled:
                gc.enable()

    # Python keeps frames in blocks of 16 KB, and asks the system for a new one each time that a
    # call crosses a block's end: a quarter of a compile's time. A frame of just over 1 MB gets a
    # block of 2 MB, and the frames below it fit in the rest.
    run.__code__ = run.__code__.replace(co_stacksize=2**17 + 1)
    return wraps(function)(run)
