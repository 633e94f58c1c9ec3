"""gpuclust kmeans DATA -k K [-o FILE] [options]

Labels count from 1, and are in the order of DATA's rows.

examples:
  gpuclust kmeans cells.parquet -k 20 --output labels.npy --centers centers.csv
  gpuclust kmeans iris.csv --exclude species --standardize -k 3 --plot clusters.png
"""

import argparse
from pathlib import Path

import gpuclust
from gpuclust.cli.arguments import add_job_arguments, add_partition, positive
from gpuclust.cli.files.dataset import read_numbers
from gpuclust.cli.files.writing import ARRAY_FORMATS, Result, check_size, write_result
from gpuclust.cli.job import Job, as_job
from gpuclust.cli.results import save_plot, write_labels
from gpuclust.device.choice import USUAL_ITERATIONS
from gpuclust.partition.seeding import read_cluster_count

_BYTES_A_ROW = 200  # besides its coordinates: 146 were measured at k = 20, and bounds grow with k


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_partition(parser)
    add = parser.add_argument
    add("--centers", "--centres", metavar="FILE", type=Path, help="also write the k centres")
    add("--metric", help="sqeuclidean (default), cityblock, cosine or correlation")
    add("--start", metavar="FILE", type=Path, help="the k first centres (default: k-means++)")
    add("--replicates", metavar="N", type=positive, help="starts (default: 100 to 1, by size)")
    add("--max-iter", metavar="N", type=positive, help="the most iterations (default: 1000)")
    picture = "the clusters on two principal components"
    add_job_arguments(parser, "the labels", ARRAY_FORMATS, picture)


@as_job
def run(job: Job) -> None:
    arguments, k = job.arguments, job.arguments.k
    job.leave_to_first_rank()
    arguments.metric = arguments.metric or "sqeuclidean"
    start = "plus" if arguments.start is None else read_numbers(arguments.start, "C")
    source = job.read(takes_distances=False)
    read_cluster_count(k, source.n)
    n, d, work = source.n, source.d, source.n * source.d * k * USUAL_ITERATIONS
    check_size(arguments.output, 8 * max(n, k * d))
    if arguments.centers is not None:
        check_size(arguments.centers, 8 * k * d)
    task, memory = f"{k:,} means of {source.describe()}", n * (8 * d + _BYTES_A_ROW)
    job.begin(task, "Lloyd's iterations", memory, work, job.wants_gpu(work))
    keywords = job.keywords("replicates", "max_iter", "seed")
    found = gpuclust.kmeans(source.X, k, metric=source.metric, start=start, **keywords)
    variables = {"idx": found.labels, "C": found.centers, "sumd": found.withinss}
    write_labels(arguments.output, source.dataset, variables)
    if arguments.centers is not None:
        headers = source.dataset.headers or [f"column_{j + 1}" for j in range(d)]
        columns = list(zip(headers, found.centers.T, strict=True))
        write_result(arguments.centers, Result({"C": found.centers}, lambda: columns))
    if arguments.plot is not None:
        save_plot(arguments.plot, lambda plot: plot.clusplot(source.X, found.labels))
