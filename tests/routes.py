"""Steering inputs small enough for the oracles down the routes that large inputs take."""

import sys

import numpy as np

from gpuclust.agglomerate import format_1, rounds, route, schedule
from gpuclust.agglomerate.thresholds import Thresholds
from gpuclust.cpu_fallback import sweep
from gpuclust.graph import state
from gpuclust.search import filter, lists
from gpuclust.search.kd_tree import search as tree
from gpuclust.search.screen import blank_screen

SEARCHES = "tree", "lists"
SCHEDULES = {
    "rounds": {"few_clusters": sys.maxsize},
    "mixed": {"few_clusters": 8, "thin_searches": 3, "thin_clusters": 6, "patience": 0},
    # One round before each stretch, with no cluster of members left to wait.
    "sequential": {"few_clusters": 1, "thin_clusters": 1, "waiting_clusters": 0, "patience": -1},
}


def tune(monkeypatch, **thresholds):
    """Change those fields of the `Thresholds` that routes carry."""
    monkeypatch.setattr(route, "THRESHOLDS", route.THRESHOLDS._replace(**thresholds))


def steer(monkeypatch, search="lists", pace="mixed"):
    """Only norms can take the "tree" search. `pace` is a key of SCHEDULES."""
    small = {"few_rows": 1, "most_matrix_clusters": 24, "sequential_clusters": 8, "window_rows": 8}
    tune(monkeypatch, in_tree=search == "tree", quick_scan=0, **small, **SCHEDULES[pace])
    monkeypatch.setattr(tree, "LEAF_SIZE", 4)
    monkeypatch.setattr(tree, "UNROLLED_COLUMNS", ())  # each would compile every kernel again


def save_after_each_merge(monkeypatch):
    """Give a checkpoint its chance after every step of the sequential driver."""
    tune(monkeypatch, seconds_a_call=0)


def steer_format_1(monkeypatch):
    """Read a checkpoint of format 1 that was written under the thresholds of `steer`."""
    small = Thresholds(few_rows=1, most_matrix_clusters=24, sequential_clusters=8)
    monkeypatch.setattr(format_1, "THRESHOLDS", small)


def watch(monkeypatch):
    """A set that gains the name of each search and driver as it runs."""
    seen = set()

    def spy(owner, name, label):
        original = getattr(owner, name)

        def noted(*arguments):
            seen.add(label(*arguments) if callable(label) else label)
            return original(*arguments)

        monkeypatch.setattr(owner, name, noted)

    def finder_of(job, forest, finder, *rest):
        return f"{type(finder).__name__} of {type(forest.clusters).__name__}"

    def kind_of_sweep(search, sweep):
        return "quantised sweep" if sweep.by_keys else "exact sweep"

    spy(tree.TreeSearch, "find", "tree")
    spy(lists.ListSearch, "refill", kind_of_sweep)
    spy(lists, "member_bands", "member rows")
    spy(rounds, "update_matrix", "matrix rounds")
    spy(schedule, "merge_in_sequence", finder_of)
    return seen


def screens(dtype, components=False):
    """Settings that put every filtered search through this kind of screen, however small."""

    def chosen(quantised, *demands):
        if quantised.codes.shape[1] < 4 or not components:
            return blank_screen(quantised, dtype, None)
        basis = np.linalg.svd(quantised.codes * quantised.scale[:, None].astype(float), False).Vh
        return blank_screen(quantised, dtype, basis[: max(len(basis) // 2, 1)])

    return [
        (filter, "choose_screen", chosen),
        (sweep, "FEWEST_SAMPLED", 2),
        (sweep, "SAMPLE_STEP", 5),
    ]


def make_hubs(monkeypatch, reads=1):
    """Give a cluster of a graph a heap once its list has been read so often, however short."""
    monkeypatch.setattr(state, "HUB_LENGTH", 2)
    monkeypatch.setattr(state, "HUB_READS", reads)
