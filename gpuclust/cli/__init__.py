"""The `gpuclust` command.

A subcommand is a row of `COMMANDS` and a module of that name, with `run(arguments) -> int` and,
if it takes any, `add_arguments(parser)`. The module's docstring is its line of usage, and then the
end of its help. Only the chosen module is imported, so `--help` is quick.
"""

import argparse
import atexit
import errno
import gc
import os
import re
import sys
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

from gpuclust import __version__
from gpuclust.runtime.launcher import launched_ranks

COMMANDS = {
    "linkage": "build the hierarchical tree of a file's rows",
    "cluster": "label each row with its cluster, from data or from a saved tree",
    "pdist": "write the distance between each pair of rows",
    "kmeans": "split the rows into k clusters around their centres",
    "kmedoids": "split the rows into k clusters around k of the rows",
    "heatmap": "draw a file's values as colours, with a tree of the rows and of the columns",
    "demo": "cluster built-in data, and show how long that takes",
    "info": "say which device is used, and why",
    "compile": "compile the kernels for this machine now, on all its cores",
    "check": "compare this machine's GPU with its CPU, bit for bit",
}

# A shell reports a process that a signal stopped as 128 plus the signal's number.
_FAILED, _MISUSED, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141
# Most errors strike every MPI rank. The others wait this long for rank 0 to report and end them.
_FIRST_RANKS_TURN_SECONDS = 2.0
# The library's messages name Python arguments. These patterns reword them as options.
_AS_OPTIONS = {
    r'\b(metric|missing|device|criterion)="(\w+)"': r"--\1 \2",
    r"pass height= ": "pass --height ",
    r"Pass out= a np.memmap to write to disk": "A .npy --output may be larger than memory",
    r"make it an ordered pandas Categorical": "list its levels with --ordered",
    r"convert them first, such as by 1 - S": "pass a row's similarity to itself as --similarity",
    r"\b([Ss]et|exceed) absent[ =]": r"\1 --absent ",
    r", or pass the rows with connectivity=": "",
    r"\bmax_iter\b": "--max-iter",
    r"^every must": "--checkpoint-every must",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        ranks = None
        with suppress(ValueError):  # a fault of MPI can wait until the command line is right
            ranks = launched_ranks()
        self.exit(_fail(f"error: {message} (see {self.prog} --help)", _MISUSED, ranks))


def one_line(message: object) -> str:
    text = " ".join(str(message).split())
    for pattern, option in _AS_OPTIONS.items():
        text = re.sub(pattern, option, text)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)  # a file may hold any


def _parse(words: Sequence[str], arguments: argparse.Namespace) -> None:
    parser = _Parser("gpuclust", description="Exact hierarchical clustering on GPUs and CPUs.")
    parser.add_argument("--version", action="version", version=f"gpuclust {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        # With abbreviations, a job script could break when an option is added.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in words[:1]:
            module = import_module(f"{__name__}.{name}")
            if module.__doc__:  # `python -OO` drops it, and argparse then makes up the usage
                command.usage, _, command.epilog = module.__doc__.partition("\n\n")
            command.formatter_class = argparse.RawDescriptionHelpFormatter
            if hasattr(module, "add_arguments"):
                module.add_arguments(command)
            command.set_defaults(run=module.run)
    parser.parse_args(words, arguments)


def _fail(message: str | None, status: int, ranks: Any) -> int:
    if ranks is not None and ranks.Get_rank():
        time.sleep(_FIRST_RANKS_TURN_SECONDS)
        message = message and f"rank {ranks.Get_rank()}: {message}"
    if message:
        print(f"gpuclust: {message}", file=sys.stderr, flush=True)
    if ranks is not None:
        ranks.Abort(status)
    return status


def _is_closed_pipe(error: Exception) -> bool:
    """Windows reports one as an invalid argument, with no file's name."""
    is_invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or (is_invalid and sys.platform == "win32")


def main(words: Sequence[str] | None = None) -> int:
    """Run a command line, and give its exit status."""
    arguments = argparse.Namespace(started=time.monotonic(), ranks=None)
    if words is None:  # the process ends with the command, and need not collect Numba's objects
        atexit.register(gc.freeze)
    try:
        _parse(sys.argv[1:] if words is None else words, arguments)
        status = arguments.run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _fail("interrupted", _INTERRUPTED, arguments.ranks)
    except (ValueError, TypeError, MemoryError, OSError) as error:
        if _is_closed_pipe(error):  # as after `| head`; Python's own last flush must not fail too
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return _fail(None, _PIPE_CLOSED, arguments.ranks)
        return _fail(f"error: {one_line(error) or type(error).__name__}", _FAILED, arguments.ranks)
    except ModuleNotFoundError as error:  # pyarrow, on Windows for ARM
        return _fail(f"error: this needs the package {error.name}", _FAILED, arguments.ranks)
    except Exception:
        if arguments.ranks is not None:  # or the other ranks would wait for this one for ever
            _fail(traceback.format_exc(), _FAILED, arguments.ranks)
        raise
    return status
