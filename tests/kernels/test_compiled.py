"""The checks on compiled code can fail, and the tuned kernels fit their registers.

The mock card applies the checks to every kernel that any test launches.
"""

import os
import subprocess

import numpy as np
import pytest

from gpuclust.backend.patches import Patch
from gpuclust.jit.arithmetic import fma, mul
from gpuclust.jit.decorators import formula
from gpuclust.metrics.abundances import JensenShannon
from gpuclust.pairs.formulas import Cityblock
from gpuclust.pairs.points import Points


@formula
def _plain_product(i, x):
    x[i] = x[i] * x[i] - 1.0


@formula
def _library_power(i, x):
    x[i] = x[i] ** x[i]


@formula
def _spelled_out(i, x, y):
    x[i], y[i] = mul(x[i], x[i]) - 1.0, fma(y[i], y[i], -1.0)


@pytest.mark.parametrize("body", [_plain_product, _library_power])
def test_a_formula_that_devices_round_differently_is_refused(emulator, body):
    from gpuclust.kernels.launch import each

    with pytest.raises(ValueError, match="round differently"):
        each(body, 1, emulator.ones(1))


def test_a_product_fuses_only_where_it_is_told_to(gpu):
    x, y = (gpu.put(np.array([1 + 2.0**-30])) for _ in range(2))
    gpu.each(_spelled_out, 1, x, y)
    assert (gpu.get(x)[0], gpu.get(y)[0]) == (2.0**-29, 2.0**-29 + 2.0**-60)


@pytest.mark.parametrize(
    ("statement", "options"),
    [
        ("x[0] = x[1] * x[2];", ()),
        ("*(float*)x = x[1];", ("--fmad=false",)),
        ("atomicAdd(x, 1.0);", ("--fmad=false",)),
    ],
)
def test_cuda_source_that_may_round_differently_is_refused(emulator, statement, options):
    source = f'extern "C" __global__ void k(double* x) {{ {statement} }}'
    with pytest.raises(RuntimeError, match="round differently"):
        emulator.RawKernel(source, "k", options)((1,), (32,), (emulator.empty(3),))


@pytest.mark.parametrize(
    ("file", "most_registers", "blocks"),
    [("tiles.cu", 128, 2), ("selection.cu", 64, 16), ("code_products.cu", 255, 1)],
)
def test_the_tuned_kernels_spill_nothing_on_any_card(toolchain, file, most_registers, blocks):
    from tests.kernels import compiled

    for capability in compiled.CAPABILITIES:
        _, usage = compiled.built(file, capability)
        assert usage.spilled_bytes == 0, (capability, usage)
        assert blocks * usage.shared_bytes <= 64 * 1024, "they must fit a T4's multiprocessor"
        assert 0 < usage.registers <= most_registers, (capability, usage)


@pytest.mark.parametrize(("capability", "loads"), [(90, {"LDGSTS", "LDS"}), (75, {"LDG", "LDS"})])
def test_the_main_loop_of_a_product_loads_only_through_shared_memory(
    toolchain, tmp_path, capability, loads
):
    """LDGSTS is `cp.async`. A T4 lacks it, and so shows that a plain load would be found."""
    from cuda.pathfinder import find_nvidia_binary_utility

    from tests.kernels import compiled

    if (nvdisasm := find_nvidia_binary_utility("nvdisasm")) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("nvdisasm is missing")
    (cubin := tmp_path / "code.cubin").write_bytes(
        compiled.built("code_products.cu", capability)[0]
    )
    loops = compiled.tensor_loops(subprocess.check_output([nvdisasm, "-c", cubin], text=True))
    assert set(loops) == {"mark_int8", "mark_float16", "fold_greatest", "fold_roots"}
    for opcodes in loops.values():
        assert {"LD", "LDG", "LDGSTS", "LDL", "LDS"} & set(opcodes) == loads
        assert "STG" in opcodes, "the loop over tiles holds their results too"


@pytest.mark.parametrize(
    "pair", [Cityblock(), JensenShannon()], ids=["cityblock", "a long formula"]
)
def test_two_blocks_of_the_generic_tile_fit_a_multiprocessor(emulator, pair):
    from gpuclust.kernels import compiler, distances, launch, memory
    from tests.kernels import compiled

    points = memory.put(Points(np.ones((2, 2)), pair))
    arguments = points, points, points.rows, Patch(emulator.empty(4), 0, 2, 0, 2)
    kernel = launch._over_blocks(distances._fill_tile)
    usage = compiled.assemble(compiler.to_ptx(kernel, compiler.flatten(arguments, []), "tile"), 90)
    assert usage.registers <= 128
    assert usage.spilled_bytes == 0
