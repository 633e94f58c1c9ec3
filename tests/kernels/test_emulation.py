"""The emulator notices the faults that it is there to notice."""

import numpy as np
import pytest

_SOURCE = """
extern "C" __global__ void mirror(long long* out, long long waiting) {
  __shared__ long long seen[64];
  const long long own = out[threadIdx.x];
  seen[threadIdx.x] = own;
  if (threadIdx.x < waiting) __syncthreads();
  out[threadIdx.x] = seen[63 - threadIdx.x];
}
"""


@pytest.fixture
def mirrors(emulator):
    def run(first, waiting):
        out = emulator.arange(first, first + 64)
        emulator.RawKernel(_SOURCE, "mirror", ())((1,), (64,), (out, waiting))
        return out.get().tolist() == list(range(first + 63, first - 1, -1))

    return run


def test_a_missing_barrier_gives_wrong_values(mirrors):
    assert mirrors(100, waiting=64)
    assert not mirrors(200, waiting=0)


def test_a_divergent_barrier_is_an_error(mirrors):
    with pytest.raises(AssertionError, match="only some threads"):
        mirrors(0, waiting=40)


def test_a_parameter_of_the_wrong_type_is_an_error(mirrors):
    with pytest.raises(AssertionError, match="not those that the kernel takes"):
        mirrors(0, waiting=64.0)


@pytest.mark.parametrize(
    "mix",
    [
        lambda on_gpu, on_host: on_gpu + on_host,
        lambda on_gpu, on_host: on_host + on_gpu,
        lambda on_gpu, on_host: on_gpu[on_host],
        lambda on_gpu, on_host: on_gpu.__setitem__(slice(None), on_host),
        lambda on_gpu, on_host: np.sort(on_gpu),
        lambda on_gpu, on_host: np.asarray(on_gpu),
        lambda on_gpu, on_host: range(on_gpu.max()),
        lambda on_gpu, on_host: on_host[on_gpu],
    ],
)
def test_host_and_device_arrays_do_not_mix(emulator, mix):
    with pytest.raises(TypeError):
        mix(emulator.arange(3), np.arange(3))


def test_what_cupy_lacks_is_not_offered(emulator):
    with pytest.raises(AttributeError):
        emulator.matrix([[1]])
    with pytest.raises(TypeError, match="order"):
        emulator.sort(emulator.arange(3), order=None)


def test_cupys_own_kernels_flush_float32_subnormals(emulator):
    wide = emulator.asarray([1e-41, 1.0])
    narrow, filled = emulator.asarray([1e-41, 1.0], np.float32), emulator.empty(2, np.float32)
    filled[:] = wide
    for flushed in narrow.astype(float), wide.astype(np.float32), narrow + narrow, filled:
        assert flushed.get()[0] == 0
    for moved in narrow.copy(), narrow[emulator.arange(2)], emulator.concatenate([narrow, narrow]):
        assert moved.get()[0] > 0


def test_a_sum_that_rounds_by_its_order_is_refused(emulator):
    assert float(emulator.arange(4.0).sum()) == 6
    for add in (lambda x: x.sum(), emulator.cumsum, lambda x: x @ x):
        with pytest.raises(TypeError, match="another order"):
            add(emulator.full(3, 0.1))


@pytest.mark.parametrize(
    "write",
    [
        lambda x, places: x.__setitem__(places // 2, places),
        lambda x, places: x.__setitem__(slice(1, None), x[:-1]),
    ],
)
def test_writes_that_would_race_are_refused(emulator, write):
    with pytest.raises(AssertionError, match="race"):
        write(emulator.arange(4), emulator.arange(4))
