"""Every job of `gpuclust check`, on the emulator and on a card."""

import warnings

import pytest

from gpuclust.cli import check
from tests.batch.jobs import JOBS, run_until
from tests.mock_card.card import CARD
from tests.routes import watch

# What some jobs are there to reach, at the emulator's sizes.
_ROUTES = {
    "linkage single on noise x 3": "tree",
    "linkage ward on small integers x 37": "quantised sweep",
    "linkage ward on far groups x 37": "exact sweep",
    "linkage single on far groups x 37": "exact sweep",
    "linkage complete on unequal x 37": "WindowScan of Window",
    "linkage average on small integers x 37": "matrix rounds",
    "linkage ward on line x 3": "KdTree of Centres",
    "linkage ward on line x 37": "QuantisedScan of Centres",
    "linkage weighted on line x 37": "WindowScan of Window",
    "linkage average on noise x 37": "member rows",
    "clusterdata complete 6.5 on noise x 37": "quantised sweep",
    "linkage of y average on line x 3": "MatrixScan of Matrix",
}
_KERNELS = {
    "linkage ward on far groups x 37": {"centres_tile", "mark_float16"},
    "linkage ward on fading x 111": {"gpuclust__project", "merge_marked"},
    "clusterdata complete 0.8 on triplets x 37": {"mark_int8"},
    "linkage single on loose groups x 37": {"mark_float16", "merge_marked"},
    "linkage complete on noise x 37": {"fold_greatest", "gpuclust__measure"},
    "linkage average on noise x 37": {"fold_roots"},
}


@pytest.mark.parametrize("case", check.cases(), ids=lambda case: case.name)
def test_the_gpu_gives_the_bits_of_the_cpu(gpu, monkeypatch, request, case):
    seen = watch(monkeypatch)
    with CARD.recording() as events:
        assert check.compare(case) is None
    if not request.node.get_closest_marker("card"):
        assert case.name not in _ROUTES or _ROUTES[case.name] in seen
        assert _KERNELS.get(case.name, set()) <= {event.kernel for event in events}


def test_each_route_has_its_job():
    assert {*_ROUTES, *_KERNELS} <= {case.name for case in check.cases()}


@pytest.mark.parametrize(
    "name", ["single, tree", "ward, quantised", "average, lists", "centroid, y", "ward, cityblock"]
)
def test_a_checkpoint_passes_between_devices(gpu, monkeypatch, tmp_path, name):
    (job := JOBS[name]).steer(monkeypatch)
    monkeypatch.setattr("gpuclust.kernels.backend.TASK_WORK", 36000)
    with warnings.catch_warnings(action="ignore"):
        expected = job.run(device="cpu")
        for stops, device in enumerate(["gpu", "cpu"] * 50):  # noqa: B007
            if (Z := run_until(monkeypatch, job, tmp_path, 7, device=device)[0]) is not None:
                break
    assert stops > 1
    assert Z.tobytes() == expected.tobytes()
