import shlex
from typing import NamedTuple

import numpy as np
import pytest

from gpuclust.cli import main


class Outcome(NamedTuple):
    out: str
    err: str

    @property
    def numbers(self):
        return np.loadtxt(self.out.splitlines(), delimiter=",", skiprows=1)


@pytest.fixture(autouse=True)
def in_empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capfd):
    """Run a command line that must succeed."""

    def run(line):
        status = main(shlex.split(line))
        printed = capfd.readouterr()
        assert status == 0, printed.err
        return Outcome(*printed)

    return run


@pytest.fixture
def refusal(capfd):
    """Run a command line that must fail with one line and no result, and give that line."""

    def run(line):
        status = main(shlex.split(line))
        printed = capfd.readouterr()
        assert (status, printed.out) == (1, "")
        (message,) = printed.err.splitlines()
        assert message.startswith("gpuclust: error: ")
        return message

    return run


@pytest.fixture
def X():
    """Also saved as x.npy, and with row names as x.csv."""
    X = np.random.default_rng(0).normal(size=(12, 3)) + np.arange(12)[:, None] % 3 * 5
    np.save("x.npy", X)
    rows = (f"r{i},{','.join(map(repr, row))}\n" for i, row in enumerate(X.tolist()))
    with open("x.csv", "w") as file:
        file.writelines(["name,a,b,c\n", *rows])
    return X
