"""gpuclust cluster (DATA | --tree TREE) (-k K | --height H | --min-size M) [options]

Labels count from 1, and are in the order of DATA's rows. A row in no cluster has 0.

examples:
  gpuclust cluster cells.parquet --method ward --maxclust 8 --output labels.csv
  gpuclust cluster vectors.npy --metric cosine --height 0.05
  gpuclust cluster vectors.npy --metric cosine --method average --min-size 20
  gpuclust cluster --tree tree.npy --maxclust 2,4,8
  gpuclust cluster arrests.csv --names state --tree tree.npy --maxclust 4 --plot tree.png
"""

import argparse
from pathlib import Path

import numpy as np

from gpuclust.agglomerate.graph_route import read_absent
from gpuclust.cli import log
from gpuclust.cli.arguments import add_job_arguments, count, numbers, positive
from gpuclust.cli.files.dataset import Dataset, read_stored_tree
from gpuclust.cli.files.formats import TEXT_OPTIONS
from gpuclust.cli.files.options import refuse_options
from gpuclust.cli.files.writing import ARRAY_FORMATS, check_size
from gpuclust.cli.job import Job, as_job
from gpuclust.cli.linkage import add_tree_arguments, draw_tree, tree_of_data
from gpuclust.cli.results import write_labels
from gpuclust.cli.source import read_data, with_names_file
from gpuclust.jit.decorators import Array
from gpuclust.tree.cluster import Cuts, cut, read_cuts, require_sizes
from gpuclust.tree.cuts import by_first_row
from gpuclust.tree.record import read_tree

# The options that say where to cut.
_PLACES = "maxclust", "height", "cutoff"
_CUT_OPTIONS = *_PLACES, "criterion", "depth", "min_size", "max_size", "select"
_BUILDING_OPTIONS = (
    "method metric parameter missing weights standardize type ordered column_weight checkpoint "
    "checkpoint_every columns exclude keep_rows bits similarity"
)
_BYTES_A_LEAF = 100  # Z, the checked tree, and the labels of its nodes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "cut this output of linkage; DATA then only names the rows"
    parser.add_argument("--tree", type=Path, help=about)
    group = parser.add_argument_group("where to cut (a list such as 2,4,8 makes a column each)")
    add = group.add_mutually_exclusive_group().add_argument
    add("-k", "--maxclust", metavar="K", type=numbers, help="into this many clusters")
    add("--height", metavar="H", type=numbers, help="keep the merges at or below this height")
    add("--cutoff", metavar="C", type=numbers, help="keep those below this by --criterion")
    group.add_argument("--criterion", choices=["inconsistent", "distance"], help="of --cutoff")
    group.add_argument("--depth", type=count, default=2, help="of inconsistency (default: 2)")
    add = parser.add_argument_group("sizes of clusters, alone or with the above").add_argument
    add("--min-size", metavar="M", type=positive, help="label the rows of smaller clusters 0")
    add("--max-size", metavar="M", type=positive, help="undo every merge of more rows")
    add("--select", choices=["leaves", "stable"], help="the branches that --min-size alone takes")
    add_tree_arguments(parser)
    add_job_arguments(parser, "the labels", ARRAY_FORMATS, "a dendrogram", needs_data=False)


def _saved_tree(job: Job, cuts: Cuts) -> tuple[Array, Dataset]:
    job.leave_to_first_rank()
    arguments, dataset = job.arguments, Dataset(None)
    # With these two, the choice of columns decides what the rows are.
    finds_rows = ("columns", "exclude") if arguments.pairs or arguments.transpose else ()
    unused = (option for option in _BUILDING_OPTIONS.split() if option not in finds_rows)
    refuse_options(arguments, unused, "does not go with --tree")
    if arguments.data is None:
        reading = ["names", "drop_rows", "pairs", "transpose", *TEXT_OPTIONS]
        refuse_options(arguments, reading, "needs DATA")
    Z = read_stored_tree(arguments.tree, None if arguments.data else arguments.variable)
    n = len(Z) + 1
    tree = f"a tree of {n:,} rows"
    log.note(arguments.tree, [f"read {tree}"])
    if arguments.data is not None:
        dataset = read_data(arguments, holds="numbers" if arguments.transpose else "names")
        if dataset.names is None:
            raise ValueError("say which column of DATA names the rows with --names, or omit DATA")
        log.note(arguments.data, dataset.notes)
        if (named := len(dataset.names)) != n:
            raise ValueError(f"{arguments.tree} is {tree}, but {arguments.data} has {named:,}")
    dataset = with_names_file(arguments, dataset, n)
    check_size(arguments.output, 8 * n * cuts.limits.size, dataset.names)
    require_sizes(cuts, n, None)
    job.begin(f"cutting {tree}", "one pass", _BYTES_A_LEAF * n)
    return Z, dataset


def _headers(arguments: argparse.Namespace) -> list[str]:
    for option in _PLACES:
        if isinstance(limits := getattr(arguments, option), list):
            return [f"{option}_{repr(limit).removesuffix('.0')}" for limit in limits]
    return ["cluster"]


@as_job
def run(job: Job) -> None:
    arguments = job.arguments
    if arguments.data is None and arguments.tree is None:
        raise ValueError("cluster needs DATA, or a saved --tree")
    if all(getattr(arguments, option) is None for option in (*_PLACES, "min_size", "max_size")):
        raise ValueError("cluster needs --maxclust, --height, --cutoff, --min-size or --max-size")
    cuts = read_cuts(**{option: getattr(arguments, option) for option in _CUT_OPTIONS})
    if arguments.tree is not None:
        Z, dataset = _saved_tree(job, cuts)
    elif arguments.height is None or arguments.plot or arguments.checkpoint:
        Z, dataset = tree_of_data(job, cuts)  # a checkpoint of the whole tree serves any later cut
    else:  # merging can stop at the highest cut
        Z, dataset = tree_of_data(job, cuts, height=float(cuts.limits.max()))
    if job.is_first:
        labels = cut(read_tree(Z), cuts, read_absent(arguments.absent), dataset.weights)
        if arguments.height is not None:  # numbered alike, whether or not the merging stopped
            labels = np.apply_along_axis(by_first_row, 0, labels)
        write_labels(arguments.output, dataset, {"T": labels}, _headers(arguments))
        first = labels.reshape(len(labels), -1)[:, 0]
        draw_tree(arguments, Z, dataset.names, first if first.any() else None)
