import pytest

import gpuclust
from gpuclust import hierarchy

TRIANGLE = [[0, 0], [2, 0], [1, 1.8]]


@pytest.mark.parametrize(
    "call",
    [
        lambda: gpuclust.linkage(TRIANGLE, "centroid"),
        lambda: gpuclust.clusterdata(TRIANGLE, maxclust=2, method="centroid"),
        lambda: gpuclust.clusterdata([1, 1, 9], height=1, method="ward"),
        lambda: hierarchy.single([[0, 1], [1, 0]]),
    ],
)
def test_a_warning_points_at_the_callers_line(call):
    with pytest.warns(UserWarning, match="monotonic|Euclidean|square matrix") as caught:
        call()
    assert [(w.filename, w.lineno) for w in caught] == [(__file__, call.__code__.co_firstlineno)]
