"""What the commands on files share: ranks, checks before the work, its plan, and the last line."""

import argparse
import logging
import time
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path

from gpuclust.batch.ranks import joined
from gpuclust.cli import log
from gpuclust.cli.files.destination import AN_INPUT, check_destinations
from gpuclust.cli.files.formats import STANDARD_STREAM, require_package
from gpuclust.cli.files.writing import check_size
from gpuclust.cli.source import Source, read_source
from gpuclust.device import choice
from gpuclust.device.choice import Load
from gpuclust.runtime import limits
from gpuclust.runtime.launcher import launched_ranks
from gpuclust.runtime.progress import duration, is_silenced

PLOT_FORMATS = ".png", ".svg", ".pdf"
_OTHER_PATHS = {
    **dict.fromkeys(["data", "tree", "start", "parameter", "names_file"], AN_INPUT),
    **dict.fromkeys(["row_classes", "column_classes"], AN_INPUT),
    "checkpoint": "the --checkpoint",
}


class Job:
    """One run of a command on one MPI rank. Only the first rank reports and writes."""

    def __init__(self, arguments: argparse.Namespace, lines: log.Lines) -> None:
        self.arguments, self._lines = arguments, lines
        self.ranks = arguments.ranks
        self.is_first = self.ranks is None or self.ranks.Get_rank() == 0
        self.is_shared = False  # whether all ranks take part
        self._threads, self._memory = limits.thread_count(), limits.available_memory()
        self.progress = None if self.is_first and not arguments.quiet else False

    def check_outputs(self, **formats: Sequence[str]) -> None:
        """Check the destinations before any work. Each keyword is an option and its extensions."""
        given = {k: v for k, v in vars(self.arguments).items() if v is not None}
        if not self.is_first:
            return
        if "plot" in given:
            require_package("matplotlib", "--plot", "plots")
        wanted = {**formats, "plot": PLOT_FORMATS}
        check_destinations(
            {f"--{name}": (given[name], kinds) for name, kinds in wanted.items() if name in given},
            {Path(given[name]): role for name, role in _OTHER_PATHS.items() if name in given},
        )

    def note(self, notes: Sequence[str], about: Path | None = None) -> None:
        """Log remarks about DATA, or about another file."""
        if not self.arguments.quiet and self.is_first:
            self._lines.held += [f"{about or self.arguments.data}: {note}" for note in notes]

    def read(self, takes_distances: bool = True, is_shared: bool = False) -> Source:
        self.is_shared = is_shared and self.ranks is not None
        if self.is_shared and self.arguments.data == STANDARD_STREAM:
            raise ValueError("only one rank gets standard input: pass DATA as a file")
        if self.is_shared:
            with joined(self.ranks):
                self._threads, self._memory = limits.thread_count(), limits.available_memory()
        source = read_source(self.arguments, takes_distances)
        check_size(self.arguments.output, 0, source.dataset.names)
        self.note(source.report())
        return source

    def wants_gpu(self, work: float, load: Load = Load.FLOAT64) -> bool:
        """`work` counts coordinates compared. Only rank 0 asks, since asking opens a GPU."""
        return (
            self.is_first
            and choice.choose_backend(self.arguments.device, work, load=load) is not choice.CPU
        )

    def where(self, is_gpu: bool) -> str:
        ranks = f", in each of {self.ranks.Get_size()} ranks" if self.is_shared else ""
        return log.describe_device(is_gpu, self._threads) + ranks

    def begin(
        self,
        task: str,
        route: str,
        memory: float,
        is_gpu: bool,
        work: float,
        seconds: Callable[[int], float | None] = lambda threads: None,
    ) -> bool:
        """Announce the job, and return whether to run it, which is False under --dry-run.

        `seconds` estimates the time on a CPU, if it can.
        """
        if not self.is_first:
            return not self.arguments.dry_run
        is_long, free = work >= choice.GPU_WORTHWHILE_WORK, self._memory
        is_auto = choice.read_device(self.arguments.device) == "auto"
        where = self.where(is_gpu)
        if is_long and is_auto and not is_gpu and not choice.gpu_count():
            where += ", because no GPU was found (see gpuclust info)"
        if self.arguments.dry_run:
            verdict = "" if memory <= free else ", so it would not fit on this machine"
            print(f"job:    {task}\nroute:  {route}\ndevice: {where}")
            print(f"memory: about {log.size(memory)}; {log.size(free)} is available{verdict}")
            if not is_gpu and (estimate := seconds(self._threads)) is not None:
                print(f"time:   about {duration(estimate)} on one rank, once it has compiled")
        elif is_long and memory <= free:
            log.LOG.info("%s", f"{task}: {route}, about {log.size(memory)}, on {where}")
        return not self.arguments.dry_run


def as_job(work: Callable[[Job], None]) -> Callable[[argparse.Namespace], int]:
    """Make a command's `run` from its work: add the ranks, the log, and the closing line."""

    @wraps(work)
    def run(arguments: argparse.Namespace) -> int:
        ranks = arguments.ranks = launched_ranks()
        choice.read_device(arguments.device)
        level = logging.WARNING if arguments.quiet else logging.INFO
        is_other = ranks is not None and ranks.Get_rank() > 0
        is_silenced.set(arguments.quiet or is_other)
        with log.logging_from(logging.ERROR if is_other else level) as lines:
            try:
                work(job := Job(arguments, lines))
            except SystemExit:
                log.LOG.info("stopped by SIGTERM")
                raise
            seconds = duration(time.monotonic() - arguments.started)
            where = "" if arguments.dry_run else f" on {job.where(log.has_used_gpu())}"
            log.LOG.info("%s", f"done{where}: {seconds}, peak memory {log.peak_memory()}")
        return 0

    return run
