"""The examples in docstrings, the README and docs/ run, and print what they say.

A page's `python` and `pycon` blocks run in order, in one namespace, in an empty folder. A block
with `>>>` prompts has its output checked. Put `<!-- not run: the reason -->` on the line above a
block that needs a GPU or a user's own files.
"""

import doctest
import re
import sys
from importlib import import_module

import pytest

from tests.conftest import REPOSITORY

BLOCK = re.compile(r"^(<!-- not run: [^\n]*\n)?```py(?:thon|con)\n(.*?)^```", re.M | re.S)


def _with(pattern, paths):
    found = [path for path in sorted(paths) if re.search(pattern, path.read_text("utf-8"))]
    return [path.relative_to(REPOSITORY).as_posix() for path in found]


@pytest.fixture(autouse=True)
def empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.mark.parametrize("source", _with(">>> ", REPOSITORY.glob("gpuclust/**/*.py")))
def test_docstring_examples(source):
    name = source.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    failed, attempted = doctest.testmod(import_module(name), verbose=False)
    assert (failed, attempted > 0) == (0, True)


def run_page(text, name):
    """Gives how many of its examples printed something else."""
    namespace, failed = {"__name__": "__main__"}, 0
    for block in BLOCK.finditer(text):
        is_left_out, code = block.groups()
        line = text.count("\n", 0, block.start(2))
        if is_left_out:
            continue
        if code.startswith(">>> "):
            example = doctest.DocTestParser().get_doctest(code, namespace, name, name, line)
            failed += doctest.DocTestRunner(verbose=False).run(example, clear_globs=False).failed
            namespace = example.globs
        else:
            exec(compile("\n" * line + code, name, "exec"), namespace)
    return failed


@pytest.mark.parametrize("page", ["README.md", *_with(BLOCK, REPOSITORY.glob("docs/**/*.md"))])
def test_page_examples(page):
    assert run_page((REPOSITORY / page).read_text("utf-8"), str(REPOSITORY / page)) == 0


def test_a_wrong_example_is_caught():
    start = "```python\nx = 1\n```\n<!-- not run: it is wrong -->\n```python\nx = 5\n```\n"
    assert run_page(start + "```pycon\n>>> x\n1\n```\n", "page") == 0
    assert run_page(start + "```pycon\n>>> x\n2\n```\n", "page") == 1
    with pytest.raises(NameError):
        run_page(start + "```python\ny\n```\n", "page")
