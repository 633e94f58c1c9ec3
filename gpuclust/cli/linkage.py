r"""gpuclust linkage DATA [--method METHOD] [-o FILE] [options]

The tree is MATLAB's Z: a row for each merge, with two clusters and a height.
DATA's rows are clusters 1 to n, and row i of the tree makes cluster n + i.

examples:
  gpuclust linkage cells.parquet --method ward --output tree.npy
  gpuclust linkage arrests.csv --names state --standardize --method average \
      --output tree.nwk --plot tree.png
  gpuclust linkage distances.csv --metric precomputed --method complete
  gpuclust linkage hits.tsv --pairs --method average --absent 1 --output tree.nwk
  mpiexec -n 4 gpuclust linkage big.npy --method ward --checkpoint saved -o tree.mat
"""

import argparse
import math
from functools import partial
from pathlib import Path
from typing import Any

import gpuclust
from gpuclust.agglomerate import graph_route
from gpuclust.agglomerate.duration import cpu_seconds
from gpuclust.agglomerate.linkage import Options, linkage_up_to
from gpuclust.agglomerate.methods import Method, read_method
from gpuclust.agglomerate.route import choose_route
from gpuclust.cli.arguments import add_job_arguments, add_metric, count
from gpuclust.cli.files.dataset import Dataset
from gpuclust.cli.files.options import refuse_options
from gpuclust.cli.files.writing import TREE_FORMATS, check_size, write_tree
from gpuclust.cli.job import Job, as_job
from gpuclust.cli.results import save_plot
from gpuclust.cli.source import Source
from gpuclust.graph.edges import graph_memory
from gpuclust.inputs.counts import read_weights
from gpuclust.jit.decorators import Array
from gpuclust.runtime.limits import available_memory
from gpuclust.tree.cluster import Cuts, require_sizes


def add_tree_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the tree").add_argument
    methods = "single (default), complete, average, weighted, centroid, median, ward or ward.D"
    add("--method", help=methods)
    add("--weights", metavar="COLUMN", help="the column that says how often each row occurs")
    about = "DATA is a list of name, name and distance; --columns picks the three among more"
    add("--pairs", action="store_true", default=None, help=about)
    add("--absent", metavar="D", type=float, help="the distance of each pair that DATA leaves out")
    about = "save the work there now and then, and on SIGTERM or SIGUSR1; the same command resumes"
    add("--checkpoint", metavar="DIR", type=Path, help=about)
    add("--checkpoint-every", metavar="SECONDS", type=float, help="how often to save it")
    about = "the most that --plot draws, or 0 for all (default: 30, or all of up to 100 named)"
    add("--leaves", metavar="N", type=count, help=about)
    add_metric(parser)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_tree_arguments(parser)
    add_job_arguments(parser, "the tree", TREE_FORMATS, "a dendrogram")


def _checkpoint(arguments: argparse.Namespace) -> Any:
    if arguments.checkpoint_every is None:
        return arguments.checkpoint
    if arguments.checkpoint is None:
        raise ValueError("--checkpoint-every needs --checkpoint")
    return gpuclust.Checkpoint(arguments.checkpoint, every=arguments.checkpoint_every)


def _begin_sparse(job: Job, task: str, source: Source, method: Method) -> None:
    arguments, entries = job.arguments, source.X.values.nnz
    refuse_options(arguments, ["checkpoint", "missing"], "does not go with sparse distances")
    graph_route.refuse_for_graphs("sparse distances", arguments.device, MPI=job.ranks)
    memory = graph_memory(source.n, entries)
    if arguments.dry_run and memory <= available_memory():  # or else `linkage` checks them
        graph_route.sparse_edges(source.X, method, graph_route.read_absent(arguments.absent))
    job.begin(task, f"merges along {entries:,} stored distances, in linear memory", memory)


def _begin(job: Job, source: Source, method: Method, height: float) -> None:
    task = f"{method.name} linkage of {source.describe()}"
    if job.arguments.dry_run:  # or else `linkage` checks them
        read_weights(source.dataset.weights, source.n)
    if graph_route.holds_sparse_distances(source.X, source.metric):
        _begin_sparse(job, task, source, method)
    else:
        route = choose_route(source.given, method)
        is_gpu = job.wants_gpu(route.work, route.load)
        seconds = partial(cpu_seconds, route, source.given, height)
        job.begin(task, route.describe(), route.memory, route.work, is_gpu, seconds)


def tree_of_data(job: Job, cuts: Cuts | None, height: float = math.inf) -> tuple[Array, Dataset]:
    """Read DATA, and build its tree up to `height`. The output holds these `cuts`, or the tree."""
    method, checkpoint = read_method(job.arguments.method or "single"), _checkpoint(job.arguments)
    source = job.read()
    check_size(job.arguments.output, 8 * source.n * (3 if cuts is None else cuts.limits.size))
    if cuts is not None:
        require_sizes(cuts, source.n, source.dataset.weights)
    _begin(job, source, method, height)
    keywords = job.keywords("missing", "absent")
    options = Options(
        weights=source.dataset.weights, checkpoint=checkpoint, comm=job.ranks, **keywords
    )
    return linkage_up_to(source.X, method.name, source.metric, height, options), source.dataset


def draw_tree(arguments: argparse.Namespace, Z: Array, names: Any, cut: Array | None) -> None:
    if arguments.plot is not None:
        style = {"labels": None if names is None else names.to_pylist(), "clusters": cut}
        save_plot(arguments.plot, lambda plot: plot.dendrogram(Z, arguments.leaves, **style))


@as_job
def run(job: Job) -> None:
    Z, dataset = tree_of_data(job, cuts=None)
    if job.is_first:
        write_tree(job.arguments.output, Z, dataset.names)
        draw_tree(job.arguments, Z, dataset.names, None)
