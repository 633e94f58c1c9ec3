"""`gpuclust linkage`, and the steps of building a tree that `gpuclust cluster` shares."""

import argparse
import math
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import gpuclust
from gpuclust.agglomerate.duration import cpu_seconds
from gpuclust.agglomerate.graph_route import (
    holds_sparse_distances,
    read_absent,
    refuse_for_graphs,
    sparse_edges,
)
from gpuclust.agglomerate.methods import Method, read_method
from gpuclust.agglomerate.route import choose_route
from gpuclust.cli.arguments import add_files, add_metric, add_reading_and_running, count
from gpuclust.cli.files.selection import refuse_options
from gpuclust.cli.files.writing import TREE_FORMATS, check_size, write_tree
from gpuclust.cli.job import Job, as_job
from gpuclust.cli.results import leaf_names, save_plot
from gpuclust.cli.source import Source
from gpuclust.graph.edges import graph_memory
from gpuclust.inputs.counts import read_weights
from gpuclust.jit.decorators import Array
from gpuclust.runtime.limits import available_memory
from gpuclust.runtime.signals import handling
from gpuclust.tree.cluster import Cuts, require_sizes

_HELP = """\
The tree is MATLAB's Z: a row for each merge, with two clusters and a height.
DATA's rows are clusters 1 to n, and row i of the tree makes cluster n + i.

examples:
  gpuclust linkage cells.parquet --method ward --output tree.npy
  gpuclust linkage arrests.csv --names state --standardize --method average \\
      --output tree.nwk --plot tree.png
  gpuclust linkage distances.csv --metric precomputed --method complete
  gpuclust linkage hits.tsv --pairs --method average --absent 1 --output tree.nwk
  mpiexec -n 4 gpuclust linkage big.npy --method ward --checkpoint saved -o tree.mat
"""


def add_tree_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the tree").add_argument
    add(
        "--method",
        help="single (default), complete, average, weighted, centroid, median, ward or ward.D",
    )
    add("--weights", metavar="COLUMN", help="the column that says how often each row occurs")
    add(
        "--pairs",
        action="store_true",
        default=None,
        help="DATA is a list of name, name and distance; --columns picks the three among more",
    )
    add("--absent", metavar="D", type=float, help="the distance of each pair that DATA leaves out")
    add(
        "--checkpoint",
        metavar="DIR",
        type=Path,
        help="save the work there now and then, and on SIGTERM or SIGUSR1; the same command "
        "resumes from it",
    )
    add("--checkpoint-every", metavar="SECONDS", type=float, help="how often to save it")
    add(
        "--leaves",
        metavar="N",
        type=count,
        help="the most that --plot draws, or 0 for all (default: 30, or all of up to 100 named)",
    )


def surviving_save_requests(arguments: argparse.Namespace) -> AbstractContextManager[None]:
    """Ignore SIGUSR1, which asks for a checkpoint, while the job reads or writes its files."""
    return nullcontext() if arguments.checkpoint is None else handling("SIGUSR1", lambda _: None)


def _checkpoint(arguments: argparse.Namespace) -> Any:
    if arguments.checkpoint_every is None:
        return arguments.checkpoint
    if arguments.checkpoint is None:
        raise ValueError("--checkpoint-every needs --checkpoint")
    return gpuclust.Checkpoint(arguments.checkpoint, every=arguments.checkpoint_every)


def _graph_plan(job: Job, source: Source, method: Method) -> tuple[Any, ...]:
    """The route and the costs of sparse distances, as `Job.begin` takes them."""
    arguments, entries = job.arguments, source.X.values.nnz
    refuse_options(arguments, ["checkpoint", "missing"], "does not go with sparse distances")
    refuse_for_graphs("sparse distances", arguments.device, MPI=job.ranks)
    memory = graph_memory(source.n, entries)
    if arguments.dry_run and memory <= available_memory():  # or else `linkage` checks them
        sparse_edges(source.X, method, read_absent(arguments.absent))
    return f"merges along {entries:,} stored distances, in linear memory", memory, False, 0


def begin_tree(
    job: Job, height: float = math.inf, cuts: Cuts | None = None
) -> tuple[Source, dict[str, Any]] | None:
    """Read DATA for a tree up to `height`. Gives `linkage`'s keywords too; None for --dry-run."""
    arguments = job.arguments
    method, checkpoint = read_method(arguments.method or "single"), _checkpoint(arguments)
    source = job.read(is_shared=True)
    if arguments.dry_run:  # or else `linkage` checks them
        read_weights(source.dataset.weights, source.n)
    if cuts is not None:
        require_sizes(cuts, source.n, source.dataset.weights)
    task = f"{method.name} linkage of {source.describe()}"
    if holds_sparse_distances(source.X, source.metric):
        plan = _graph_plan(job, source, method)
    else:
        route = choose_route(source.given, method)
        costs = route.memory, job.wants_gpu(route.work, route.load), route.work
        plan = route.describe(), *costs, partial(cpu_seconds, route, source.given, height)
    if not job.begin(task, *plan):
        return None
    keywords = {
        "method": method.name,
        "metric": source.metric,
        "missing": source.missing,
        "weights": source.dataset.weights,
        "device": arguments.device,
        "progress": job.progress,
        "checkpoint": checkpoint,
        "comm": job.ranks,
        "absent": arguments.absent,
    }
    return source, {name: value for name, value in keywords.items() if value is not None}


def draw_tree(arguments: argparse.Namespace, Z: Array, names: Any, cut: Array | None) -> None:
    if arguments.plot is not None:
        style = {"labels": leaf_names(names), "clusters": cut}
        save_plot(arguments.plot, lambda plot: plot.dendrogram(Z, arguments.leaves, **style))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage, parser.epilog = "%(prog)s DATA [--method METHOD] [-o FILE] [options]", _HELP
    add_files(parser, "the tree", TREE_FORMATS, "a dendrogram")
    add_tree_arguments(parser)
    add_metric(parser)
    add_reading_and_running(parser)


@as_job
def run(job: Job) -> None:
    arguments = job.arguments
    job.check_outputs(output=TREE_FORMATS)
    with surviving_save_requests(arguments):
        if (begun := begin_tree(job)) is None:
            return
        source, keywords = begun
        check_size(arguments.output, 3 * 8 * source.n)
        Z = gpuclust.linkage(source.X, **keywords)
        if job.is_first:
            write_tree(arguments.output, Z, source.dataset.names)
            draw_tree(arguments, Z, source.dataset.names, None)
