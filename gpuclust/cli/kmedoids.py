r"""gpuclust kmedoids DATA -k K [-o FILE] [options]

Labels count from 1, and are in the order of DATA's rows.

examples:
  gpuclust kmedoids cells.npy -k 10 --metric cityblock --output labels.csv
  gpuclust kmedoids plants.csv --names species --metric gower -k 4 --algorithm pam \
      --medoids medoids.csv --plot silhouettes.png
"""

import argparse
from pathlib import Path

import numpy as np

import gpuclust
from gpuclust.cli.arguments import add_job_arguments, add_metric, add_partition
from gpuclust.cli.files.dataset import Dataset
from gpuclust.cli.files.writing import ARRAY_FORMATS, Result, check_size, write_result
from gpuclust.cli.job import Job, as_job
from gpuclust.cli.results import save_plot, with_names, write_labels
from gpuclust.pairs.condensed import pair_count
from gpuclust.partition.kmedoids import KMedoidsResult
from gpuclust.partition.seeding import read_cluster_count

_ALGORITHMS = "auto", "pam", "fasterpam"
_BYTES_A_ROW = 250  # for each row's two nearest medoids, in each random start
_TILE_BYTES = 45e6  # for blocks of distances, as measured on 20,000 x 32


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_partition(parser)
    add = parser.add_argument
    about = "also write each cluster's medoid (its row, from 1), size and spread"
    add("--medoids", metavar="FILE", type=Path, help=about)
    about = "pam is R's, and slow on many rows (default: auto)"
    add("--algorithm", choices=_ALGORITHMS, type=str.lower, default="auto", help=about)
    add_metric(parser)
    add_job_arguments(parser, "the labels", ARRAY_FORMATS, "each row's silhouette")


def _medoids_result(found: KMedoidsResult, dataset: Dataset) -> Result:
    columns = {
        "row": found.medoids + 1,
        "cluster": np.arange(1, len(found.medoids) + 1),
        "size": found.sizes,
        **{key: getattr(found, key) for key in ("max_diss", "av_diss", "diameter", "separation")},
    }
    if dataset.names is not None:
        dataset = dataset._replace(names=dataset.names.take(found.medoids))
    table = with_names(dataset, list(columns.items()))
    return Result({**columns, "labels": dataset.names}, lambda: table)


@as_job
def run(job: Job) -> None:
    arguments, k = job.arguments, job.arguments.k
    job.leave_to_first_rank()
    if arguments.plot is not None and k < 2:
        raise ValueError("--plot draws silhouettes, which need at least 2 clusters")
    source = job.read()
    read_cluster_count(k, source.n)
    n, work = source.n, source.all_pairs_work * 4 * (k if arguments.algorithm == "pam" else 1)
    check_size(arguments.output, 8 * n)
    route = f"swaps, {'without a' if source.has_rows else 'on the'} matrix of distances"
    memory: float = n * _BYTES_A_ROW + 8 * (2 * n * source.d if source.has_rows else pair_count(n))
    memory += min(_TILE_BYTES, 8 * n * n)
    is_gpu = job.wants_gpu(work) and source.has_rows
    job.begin(f"{k:,} medoids of {source.describe()}", route, memory, work, is_gpu)
    keywords = job.keywords("missing", "algorithm", "seed")
    found = gpuclust.kmedoids(source.X, k, source.metric, **keywords)
    variables = {"idx": found.labels, "midx": found.medoids + 1}
    write_labels(arguments.output, source.dataset, variables)
    if arguments.medoids is not None:
        write_result(arguments.medoids, _medoids_result(found, source.dataset))
    if arguments.plot is not None:
        metric = source.metric or ("euclidean" if source.has_rows else None)  # not its square
        X, keywords = source.X, job.keywords("missing")
        save_plot(arguments.plot, lambda plot: plot.silhouette(X, found.labels, metric, **keywords))
