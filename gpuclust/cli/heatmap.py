r"""gpuclust heatmap DATA -o FILE [options]

examples:
  gpuclust heatmap arrests.csv --names state --standardize --output arrests.png
  gpuclust heatmap genes.tsv --names gene --standardize-rows --metric correlation \
      --column-classes samples.csv --output genes.pdf
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpuclust.agglomerate.methods import read_method
from gpuclust.agglomerate.route import choose_route
from gpuclust.cli.arguments import PLOT_FORMATS, add_job_arguments, add_metric
from gpuclust.cli.files.classes import read_classes
from gpuclust.cli.files.options import refuse_options
from gpuclust.cli.job import Job, as_job
from gpuclust.cli.results import save_plot
from gpuclust.inputs.arrow import from_texts

_BYTES_A_CELL = 48  # for the values as read, standardised, transposed and in order


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--method", default="average", help="of both trees, as for linkage (default: average)")
    add("--standardize-rows", action="store_true", help="show each row's z-scores")
    for unit in "row", "column":
        about = f"a table with a header, the {unit}s' names first, and a column for each strip"
        add(f"--{unit}-classes", metavar="FILE", type=Path, help=about)
    add_metric(parser, takes_distances=False)
    add_job_arguments(parser, "the picture", PLOT_FORMATS)


def _read_classes(path: Path | None, names: Any, unit: str) -> Any:
    if path is None:
        return None
    if names is None:
        raise ValueError(f"--{unit}-classes goes by name, but DATA's {unit}s have no names")
    return read_classes(path, names.to_pylist(), unit)


@as_job
def run(job: Job) -> None:
    arguments, method = job.arguments, read_method(job.arguments.method)
    job.leave_to_first_rank()
    if arguments.standardize_rows:
        refuse_options(arguments, ["standardize"], "does not go with --standardize-rows")
    if (arguments.metric or "").strip().lower() == "gower":
        raise ValueError("a heat map shows numbers on one scale, so it takes no --metric gower")
    source = job.read(takes_distances=False)
    names, headers = source.dataset.names, source.dataset.headers
    X = replace(source.X, row_labels=names, column_labels=from_texts(headers) if headers else None)
    by_columns = "columns" if arguments.standardize else None
    options = job.keywords("missing") | {
        "method": method.name,
        "metric": source.metric,
        "standardize": "rows" if arguments.standardize_rows else by_columns,
        "row_classes": _read_classes(arguments.row_classes, names, "row"),
        "column_classes": _read_classes(arguments.column_classes, X.column_labels, "column"),
        "noise": None,
    }
    route = choose_route(source.given, method)
    memory = route.memory + _BYTES_A_CELL * source.n * source.d
    is_gpu = job.wants_gpu(route.work, route.load)
    job.begin(f"a heat map of {source.describe()}", route.describe(), memory, route.work, is_gpu)
    save_plot(arguments.output, lambda plot: plot.heatmap(X, **options))
