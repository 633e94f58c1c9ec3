#!/usr/bin/env bash
# The GPU tests and the GPU benchmark, for a machine with a card. Needs a CUDA extra and the test
# and bench extras. Each half is stopped at its limit, so the whole takes under ten minutes.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

readonly test_seconds=270 bench_seconds=270 grace_seconds=10
export PYTHONPATH=$PWD
mkdir -p bench/results

# Without a working card the tests would skip, and so pass.
python -c 'from gpuclust.runtime.device import choose_backend; choose_backend("gpu", 0)' || exit

# Most of the tests' time goes to compiling, which the workers share and the benchmark reuses.
{
    python -m gpuclust info
    timeout --kill-after "$grace_seconds" "$test_seconds" \
        python -m pytest tests/kernels -m card -q -n auto --maxprocesses 8
} 2>&1 | tee bench/results/gpu_tests.txt
tests=$?

timeout --kill-after "$grace_seconds" "$bench_seconds" \
    python -m bench --device gpu --output bench/results/gpu.json
benchmark=$?

echo "Exit statuses (124 is a time limit): tests $tests, benchmark $benchmark"
((tests == 0 && benchmark == 0))
