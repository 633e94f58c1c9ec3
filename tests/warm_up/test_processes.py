"""A wheel's kernels and `gpuclust compile`, in a copy of the package with one warm-up call."""

import shutil
from pathlib import Path

import pytest

import gpuclust
from gpuclust.cli import main
from gpuclust.jit.processor import IS_X86, RUNS_PORTABLE_CODE
from tests.conftest import python_in

pytestmark = pytest.mark.skipif(not RUNS_PORTABLE_CODE, reason="a wheel's kernels need AVX2")

CALLS = """
from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import formula
from gpuclust.jit.products import PANEL_ROWS

@formula
def panel_rows():
    return PANEL_ROWS

def is_right():
    return call(panel_rows) == PANEL_ROWS

GROUPS = [is_right]
"""
ASK = """
import threading
from numba.core.event import install_recorder
from gpuclust.warm_up.calls import is_right

with install_recorder("numba:compile") as compiles:
    assert is_right() and is_right() and is_right()
    for thread in set(threading.enumerate()) - {threading.main_thread()}:
        thread.join()
    assert is_right()
print("compiled" if compiles.buffer else "loaded")
"""
AVX2 = "+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    ignored = shutil.ignore_patterns("__pycache__", "prebuilt")
    package = shutil.copytree(Path(gpuclust.__file__).parent, folder / "gpuclust", ignore=ignored)
    (package / "warm_up" / "calls.py").write_text(CALLS)
    build = "from gpuclust.warm_up.processes import build_for_wheel; build_for_wheel('made')"
    python_in(folder, build, NUMBA_NUM_THREADS=1)
    (folder / "made" / "gpuclust").rename(package / "jit" / "prebuilt")
    return package


@pytest.fixture
def ask(built, tmp_path, run_python):
    shutil.copytree(built, tmp_path / "gpuclust")
    return lambda before="", **settings: run_python(
        before + ASK, NUMBA_CACHE_DIR=tmp_path / "cache", **settings
    ).split()[-1]


def test_it_serves_this_processor_and_another_numba(ask):
    assert ask("import numba; numba.__version__ = '9.9'") == "loaded"


@pytest.mark.skipif(not IS_X86, reason="these are x86's features")
@pytest.mark.parametrize(("features", "expected"), [(AVX2, "loaded"), ("+avx,+fma", "compiled")])
def test_it_serves_only_processors_with_avx2(ask, features, expected):
    assert ask(NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES=features) == expected


def test_it_is_ignored_once_the_package_is_edited(ask, tmp_path):
    (tmp_path / "gpuclust/warm_up/calls.py").write_text(CALLS.replace("ROWS\n\nd", "ROWS + 0\n\nd"))
    assert ask() == "compiled"


def test_a_busy_kernel_is_compiled_for_the_host_once(ask):
    hurry = "from gpuclust.jit import compiler; compiler.WORTH_COMPILING_SECONDS = 0"
    assert [ask(hurry), ask(hurry)] == ["compiled", "loaded"]


def test_the_command_compiles_for_the_host_in_spite_of_it(ask, tmp_path):
    command = "from gpuclust.cli import check, main; check.cases = list; main(['compile'])"
    assert ask(command, GPUCLUST_DEVICE="cpu") == "loaded"
    assert len(list(tmp_path.glob("cache/gpuclust/panel_rows_*"))) == 1


def test_the_command_refuses_a_cache_that_it_cannot_fill(monkeypatch, capsys):
    monkeypatch.setattr("os.access", lambda path, mode: False)  # root may write anywhere
    assert main(["compile"]) == 1
    assert "no folder for kernels is writable" in capsys.readouterr().err
