import os
import subprocess
import sys

import pytest

import gpuclust
from gpuclust.cli import COMMANDS, demo, main
from tests.conftest import REPOSITORY

MODULE = sys.executable, "-m", "gpuclust"


def test_the_module_runs_as_the_command():
    done = subprocess.run([*MODULE, "--version"], cwd=REPOSITORY, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"gpuclust {gpuclust.__version__}\n")


def test_help_lists_the_commands_without_loading_the_engine(run_python):
    printed = run_python(
        """
        import contextlib, sys
        from gpuclust.cli import main
        with contextlib.suppress(SystemExit):
            main(["--help"])
        print({"numpy", "numba"} & set(sys.modules))
        """
    )
    assert all(name in printed for name in COMMANDS)
    assert printed.endswith("set()\n")


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(capsys, name):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert f"usage: gpuclust {name}" in capsys.readouterr().out


def test_help_has_its_usage_where_docstrings_are_dropped(capsys, monkeypatch):
    monkeypatch.setattr(demo, "__doc__", None)
    with pytest.raises(SystemExit, match="0"):
        main(["demo", "--help"])
    assert capsys.readouterr().out.startswith("usage: gpuclust demo [-h] [--rows ROWS]")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "COMMAND"),
        (["dmeo"], "dmeo"),
        (["demo", "--rows", "many"], "--rows"),
        (["demo", "--device", "tpu"], "tpu"),
        (["demo", "--colour"], "--colour"),
        (["kmeans", "x.npy", "--dry-run", "-k", "0"], "'0' is not a whole number from 1"),
        (["kmedoids", "x.npy", "--dry-run", "-k", "0"], "'0' is not a whole number from 1"),
        (["kmeans", "x.npy", "--dry-run", "-k", "2", "--replicates", "0"], "--replicates"),
        (["kmeans", "x.npy", "--dry-run", "-k", "2", "--max-iter", "0"], "--max-iter"),
    ],
)
def test_misuse_is_one_line(capsys, words, cause):
    with pytest.raises(SystemExit, match="2"):
        main(words)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("gpuclust: error: ")
    assert cause in line


@pytest.mark.parametrize(
    ("error", "status", "line"),
    [
        (ValueError("two\nlines"), 1, "error: two lines"),
        (MemoryError(), 1, "error: MemoryError"),
        (FileNotFoundError("no such file"), 1, "error: no such file"),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
    ids=["value", "memory", "file", "interrupt"],
)
def test_failure_is_one_line(capsys, monkeypatch, error, status, line):
    def fail(arguments):
        raise error

    monkeypatch.setattr(demo, "run", fail)
    assert main(["demo"]) == status
    assert capsys.readouterr() == ("", f"gpuclust: {line}\n")


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*MODULE, "demo"], cwd=REPOSITORY, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
