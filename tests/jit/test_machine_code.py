import numpy as np
import pytest

from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import formula


@formula
def same(value):
    return value


@formula
def described(array):
    return array.shape, array.strides, array.size, array.itemsize, array[-1, 1]


@formula
def pick(values, i):
    return values[i]


def test_numbers_and_tuples_come_back_as_they_went():
    values = (
        (-(2**63), np.uint64(2**64 - 1), np.int8(-3)),
        (0.1, np.float32(0.1)),
        True,
        False,
        None,
    )
    assert call(same, values) == values
    assert call(same, values)[2] is True


@pytest.mark.parametrize("view", [np.asarray, np.transpose, lambda x: x[::-1, ::2]])
def test_an_array_arrives_whatever_its_layout(view):
    x = view(np.arange(24, dtype=np.float32).reshape(4, 6))
    assert call(described, x) == (x.shape, x.strides, x.size, x.itemsize, x[-1, 1])


def test_errors_reach_python():
    assert call(pick, (5, 7), 1) == 7
    with pytest.raises(OverflowError):
        call(pick, (5, 7), 2**63)
    with pytest.raises(RuntimeError, match="kernel pick"):
        call(pick, (5, 7), 2)
