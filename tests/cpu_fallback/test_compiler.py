"""The disk cache, in fresh processes that run a copy of the package."""

import shutil
from pathlib import Path

import pytest

import gpuclust

CALLEE = """
from gpuclust.formulas.jit import formula

@formula
def answer():
    return {}
"""
CALLERS = {
    "name": "from gpuclust.formulas.callee import answer\ndef ask(): return answer()",
    "module": "from gpuclust.formulas import callee\ndef ask(): return callee.answer()",
}
ASK = """
from gpuclust.cpu_fallback import compiler
from gpuclust.formulas.caller import ask
from gpuclust.formulas.jit import formula

found = compiler.call(formula(ask))
(kernel,) = compiler._kernels.values()
print(found, "cached" if kernel.__wrapped__.stats.cache_hits else "compiled")
"""


@pytest.fixture
def package(tmp_path):
    """A copy that `run_python` finds before the original."""
    original, ignored = Path(gpuclust.__file__).parent, shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(original, tmp_path / "gpuclust", ignore=ignored)
    (copy / "formulas" / "callee.py").write_text(CALLEE.format(1))
    (copy / "formulas" / "caller.py").write_text(CALLERS["name"])
    return copy


@pytest.mark.parametrize("imported", CALLERS)
def test_cache_serves_later_processes_until_a_callee_changes(package, run_python, imported):
    (package / "formulas" / "caller.py").write_text(CALLERS[imported])
    assert run_python(ASK, NUMBA_CACHE_DIR=None) == "1 compiled\n"
    assert run_python(ASK, NUMBA_CACHE_DIR=None) == "1 cached\n"
    (package / "formulas" / "callee.py").write_text(CALLEE.format(22))
    assert run_python(ASK, NUMBA_CACHE_DIR=None) == "22 compiled\n"


def test_runs_where_no_cache_folder_can_be_made(package, run_python, tmp_path):
    """Files stand in the folders' way, because permissions do not stop root."""
    (package / "cpu_fallback" / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    printed = run_python(ASK, HOME=home, XDG_CACHE_HOME=None, NUMBA_CACHE_DIR=None)
    assert printed == "1 compiled\n"
    assert not list(tmp_path.rglob("*.nbi"))
