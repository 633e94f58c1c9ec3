"""The `gpuclust` command.

A subcommand is a row of `COMMANDS` and a module of that name, with `run(arguments) -> int` and,
if it takes any, `add_arguments(parser)`. Only the chosen one is imported, so `--help` is quick.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from gpuclust import __version__

COMMANDS = {
    "demo": "cluster built-in data, and show how long that takes",
    "info": "say which device is used, and why",
    "check": "compare this machine's GPU with its CPU, bit for bit",
}

# A shell reports a process that a signal stopped as 128 plus the signal's number.
_FAILED, _MISUSED, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(_MISUSED, f"gpuclust: error: {message} (see {self.prog} --help)\n")


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = _Parser("gpuclust", description="Exact hierarchical clustering on GPUs and CPUs.")
    parser.add_argument("--version", action="version", version=f"gpuclust {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in words[:1]:
            module = import_module(f"{__name__}.{name}")
            if hasattr(module, "add_arguments"):
                module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(words)


def main(words: Sequence[str] | None = None) -> int:
    """Run a command line, and give its exit status."""
    try:
        arguments = _parse(sys.argv[1:] if words is None else words)
        status = arguments.run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("gpuclust: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:  # as after `| head`; Python's own last flush must not fail too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (ValueError, TypeError, MemoryError, OSError) as error:
        message = " ".join(str(error).split()) or type(error).__name__
        print(f"gpuclust: error: {message}", file=sys.stderr)
        return _FAILED
    return status
