"""What the commands on files share: ranks, checks before the work, its plan, and the last line."""

import argparse
import logging
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from gpuclust.batch.ranks import joined
from gpuclust.cli import log
from gpuclust.cli.arguments import PLOT_FORMATS
from gpuclust.cli.files.formats import require_package
from gpuclust.cli.files.options import STANDARD_STREAM
from gpuclust.cli.files.writing import AN_INPUT, ARRAY_FORMATS, check_destinations, check_size
from gpuclust.cli.source import Source, read_source
from gpuclust.device import choice
from gpuclust.runtime import limits
from gpuclust.runtime.launcher import launched_ranks
from gpuclust.runtime.progress import duration, is_silenced
from gpuclust.runtime.signals import handling

_INPUTS = "data", "tree", "start", "parameter", "names_file", "row_classes", "column_classes"
_OTHER_PATHS = {**dict.fromkeys(_INPUTS, AN_INPUT), "checkpoint": "the --checkpoint"}
_OTHER_OUTPUTS = {"centers": ARRAY_FORMATS, "medoids": ARRAY_FORMATS, "plot": PLOT_FORMATS}


class _NothingMoreToDo(Exception):
    """Ends a command's work early, and without an error."""


def _check_outputs(arguments: argparse.Namespace) -> None:
    given = {k: v for k, v in vars(arguments).items() if v is not None}
    if "plot" in given or arguments.formats == PLOT_FORMATS:
        require_package("matplotlib", "--plot" if "plot" in given else "heatmap", "plots")
    wanted = {"output": arguments.formats, **_OTHER_OUTPUTS}
    check_destinations(
        {f"--{name}": (given[name], kinds) for name, kinds in wanted.items() if name in given},
        {Path(given[name]): role for name, role in _OTHER_PATHS.items() if name in given},
    )


class Job:
    """One run of a command on one MPI rank. Only the first rank reports and writes."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.ranks = arguments.ranks = launched_ranks()  # those that share the work, or None
        self.is_first = self.ranks is None or self.ranks.Get_rank() == 0
        self.is_silent = arguments.quiet or not self.is_first
        self._threads, self._memory = limits.thread_count(), limits.available_memory()

    def leave_to_first_rank(self) -> None:
        """For work that ranks cannot share. It ends here on the others."""
        self.ranks = None
        if not self.is_first:
            raise _NothingMoreToDo

    def keywords(self, *options: str) -> dict[str, Any]:
        """These options, with `device` and `progress`, for a call of the library."""
        chosen = {option: getattr(self.arguments, option) for option in (*options, "device")}
        return {**chosen, "progress": False if self.is_silent else None}

    def read(self, takes_distances: bool = True) -> Source:
        if self.ranks is not None and self.arguments.data == STANDARD_STREAM:
            raise ValueError("only one rank gets standard input: pass DATA as a file")
        with joined(self.ranks):  # which divides a node among its ranks
            self._threads, self._memory = limits.thread_count(), limits.available_memory()
        source = read_source(self.arguments, takes_distances)
        check_size(self.arguments.output, 0, source.dataset.names)
        log.note(self.arguments.data, source.report())
        return source

    def wants_gpu(self, work: float, load: choice.Load = choice.Load.FLOAT64) -> bool:
        """`work` counts coordinates compared. Only rank 0 asks, since asking opens a GPU."""
        device = self.arguments.device
        return self.is_first and choice.choose_backend(device, work, load=load) is not choice.CPU

    def where(self, is_gpu: bool) -> str:
        ranks = "" if self.ranks is None else f", in each of {self.ranks.Get_size()} ranks"
        if is_gpu:
            return f"the GPU ({choice.describe_gpu().split(',')[0]}){ranks}"
        return f"the CPU, {self._threads} thread(s){ranks}"

    def begin(
        self,
        task: str,
        route: str,
        memory: float,
        work: float = 0,
        is_gpu: bool = False,
        seconds: Callable[[int], float | None] = lambda threads: None,
    ) -> None:
        """Announce the work, or under --dry-run end it. `seconds` estimates its time on a CPU."""
        is_long, free = self.is_first and work >= choice.GPU_WORTHWHILE_WORK, self._memory
        is_auto = choice.read_device(self.arguments.device) == "auto"
        where = self.where(is_gpu)
        if is_long and is_auto and not is_gpu and not choice.gpu_count():
            where += ", because no GPU was found (see gpuclust info)"
        if self.arguments.dry_run:
            self.leave_to_first_rank()
            verdict = "" if memory <= free else ", so it would not fit on this machine"
            print(f"job:    {task}\nroute:  {route}\ndevice: {where}")
            print(f"memory: about {log.size(memory)}; {log.size(free)} is available{verdict}")
            if not is_gpu and (estimate := seconds(self._threads)) is not None:
                print(f"time:   about {duration(estimate)} on one rank, once it has compiled")
            raise _NothingMoreToDo
        if is_long and memory <= free:
            log.LOG.info("%s", f"{task}: {route}, about {log.size(memory)}, on {where}")


def as_job(work: Callable[[Job], None]) -> Callable[[argparse.Namespace], int]:
    """Make a command's `run` from its work: add the ranks, the log, and the closing line."""

    def run(arguments: argparse.Namespace) -> int:
        job = Job(arguments)
        choice.read_device(arguments.device)
        is_silenced.set(job.is_silent)
        if job.is_first:
            _check_outputs(arguments)
        level = logging.WARNING if arguments.quiet else logging.INFO
        # SIGUSR1 asks for a checkpoint, and must not kill a job that is reading or writing files.
        has_checkpoint = getattr(arguments, "checkpoint", None) is not None
        surviving = handling("SIGUSR1", lambda _: None) if has_checkpoint else nullcontext()
        with log.logging_from(level if job.is_first else logging.ERROR), surviving:
            try:
                with suppress(_NothingMoreToDo):
                    work(job)
            except SystemExit:
                log.LOG.info("stopped by SIGTERM")
                raise
            seconds = duration(time.monotonic() - arguments.started)
            where = "" if arguments.dry_run else f" on {job.where(choice.has_opened_gpu())}"
            log.LOG.info("%s", f"done{where}: {seconds}, peak memory {log.peak_memory()}")
        return 0

    return run
