import io
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from gpuclust import linkage, pdist, pdist2
from gpuclust.runtime import progress
from gpuclust.runtime.progress import Notice, Progress

X = np.random.default_rng(0).random((50, 3))
CALLS = {
    "pdist": lambda **options: pdist(X, **options),
    "pdist2": lambda **options: pdist2(X, X, **options),
    "ward linkage": lambda **options: linkage(X, "ward", **options),
}


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def no_delay(monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0.0)


@pytest.mark.parametrize("label", CALLS)
def test_true_draws_a_full_bar_on_standard_error(capsys, label):
    CALLS[label](progress=True)
    printed = capsys.readouterr()
    assert f"{label}: 100%" in printed.err
    assert not printed.out


@pytest.mark.parametrize("label", CALLS)
@pytest.mark.parametrize(
    ("show", "kind", "is_drawn"),
    [(None, Terminal, True), (None, io.StringIO, False), (False, Terminal, False)],
)
def test_a_long_call_draws_only_on_a_terminal(monkeypatch, no_delay, label, show, kind, is_drawn):
    monkeypatch.setattr(sys, "stderr", stream := kind())
    CALLS[label](progress=show)
    assert bool(stream.getvalue()) == is_drawn


def test_the_bar_waits_two_seconds_and_then_shows_the_work_so_far(monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := Terminal())
    monkeypatch.setattr(progress, "time", clock := SimpleNamespace(monotonic=lambda: 0.0))
    with Progress(None, "work", 10, "steps") as bar:
        clock.monotonic = lambda: 1.9
        bar.advance(3)
        assert not stream.getvalue()
        clock.monotonic = lambda: 2.1
        bar.advance(1)
        assert "40%" in stream.getvalue()


@pytest.mark.parametrize("kind", ["none", "bare", "closed"])
def test_a_long_call_survives_any_standard_error(monkeypatch, no_delay, kind):
    """Loggers and windowed programs replace it with objects that are not quite files."""
    (closed := io.StringIO()).close()
    streams = {"none": None, "bare": SimpleNamespace(write=len), "closed": closed}
    monkeypatch.setattr(sys, "stderr", streams[kind])
    assert pdist([[0], [2]]).tolist() == [2]


@pytest.mark.parametrize("label", CALLS)
def test_progress_takes_no_other_value(label):
    with pytest.raises(TypeError, match="progress must be None, True or False, not 'yes'"):
        CALLS[label](progress="yes")


def test_a_line_has_the_share_and_the_time_left_of_the_work_and_its_step(monkeypatch):
    monkeypatch.setattr(progress, "time", clock := SimpleNamespace(monotonic=lambda: 0.0))
    with Progress(False, "work", 2000, "merges") as bar:
        bar.advance(1000)  # as from a checkpoint
        assert bar.line().startswith("work: 50%")
        clock.monotonic = lambda: 540.0
        bar.advance(250)
        with bar.part("step", 10, "pairs") as part:
            clock.monotonic = lambda: 600.0
            part.advance(8)
            whole, step = bar.line().split("; ")
        assert whole == "work: 62%, 1,250 of 2,000 merges after 10 min, about 30 min left"
        assert bar.line() == whole
        assert step == "step: 80%, 8 of 10 pairs after 60 s, about 15 s left"


@pytest.mark.parametrize(
    ("show", "kind", "level", "is_logged"),
    [
        (None, io.StringIO, "INFO", True),
        (None, io.StringIO, "WARNING", False),
        (None, Terminal, "INFO", False),
        (False, io.StringIO, "INFO", False),
    ],
)
def test_a_log_gets_lines_while_nothing_is_counted(
    monkeypatch, caplog, show, kind, level, is_logged
):
    monkeypatch.setattr(sys, "stderr", kind())
    monkeypatch.setattr(progress, "SHORTEST_WAIT", 0.001)
    caplog.set_level(level, "gpuclust")
    before = set(threading.enumerate())
    with Progress(show, "work", 0, "steps"):
        started = set(threading.enumerate()) - before
        while any(thread.is_alive() for thread in started) and not caplog.messages:
            time.sleep(0.001)
    for thread in started:
        thread.join()
    assert bool(started) == is_logged == ("work: 0 steps after" in caplog.text)


@pytest.mark.parametrize(("show", "lines"), [(None, 1), (False, 0)])
def test_a_notice_is_given_once_for_a_run_of_waits(monkeypatch, capsys, show, lines):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    notice = Notice("compiling", after_seconds=0)
    for _ in range(2):
        with Progress(show), notice:
            for thread in threading.enumerate():
                if isinstance(thread, threading.Timer):
                    thread.join()
    assert capsys.readouterr().err.count("gpuclust: compiling\n") == lines


def test_a_short_wait_gets_no_notice(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with Notice("compiling", after_seconds=60):
        (timer,) = (t for t in threading.enumerate() if isinstance(t, threading.Timer))
    timer.join()
    assert capsys.readouterr().err == ""
