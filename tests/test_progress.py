import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from smcca import progress as module
from smcca.progress import Step, no_progress, progress, working


class Screen:
    """Standard error, on which a test can wait for text."""

    def __init__(self, terminal):
        self.text, self.changed, self.isatty = "", threading.Condition(), lambda: terminal

    def write(self, text):
        with self.changed:
            self.text += text
            self.changed.notify_all()

    def flush(self):
        pass

    def shows(self, pattern):
        with self.changed:
            return self.changed.wait_for(lambda: re.search(pattern, self.text), timeout=30)


@pytest.fixture
def screen(monkeypatch):
    def make(terminal=True):
        for name in ("_QUIET_SECONDS", "_REDRAW_SECONDS", "_LOG_SECONDS"):
            monkeypatch.setattr(module, name, 0.005)
        monkeypatch.setattr(module, "to_log", not terminal)
        monkeypatch.setattr("sys.stderr", made := Screen(terminal))
        return made

    return make


def test_a_short_step_shows_nothing_and_leaves_no_thread(capsys):
    before = threading.active_count()
    assert list(progress(range(3), "Counting")) == [0, 1, 2]
    assert (capsys.readouterr().err, threading.active_count()) == ("", before)


def test_a_step_that_never_reports_is_shown_and_then_wiped(screen):
    shown = screen()
    with working("Fitting"):
        assert shown.shows(r"\rFitting: 1 s so far")
    assert re.search(r"\r +\r$", shown.text)


def test_a_log_gets_whole_lines(screen):
    shown = screen(terminal=False)
    with working("Fitting"):
        assert shown.shows("so far\n")
    assert "\r" not in shown.text


def test_nested_steps_in_threads_show_only_the_outermost_that_has_a_length(screen):
    shown = screen()

    def draw(_):
        with working("EM", 5):
            step.update()

    with working("Analysing"), working("Bootstrap", 400) as step, ThreadPoolExecutor(4) as pool:
        list(pool.map(draw, range(100)))
        with working("EM", 5):
            assert shown.shows(r"Bootstrap: 100 of 400, about \d+ s left")
    assert "EM" not in shown.text


def test_the_time_left_ignores_work_that_was_kept(monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: 60)
    assert str(Step("Sweep", 100, kept=50, done=10, started=0)) == "Sweep: 60 of 100, about 4 min left"


def test_a_loop_that_is_left_early_or_hidden_holds_no_line():
    for _ in progress(range(9), "Counting"):
        break
    with no_progress(), working("Hidden"):
        assert module._steps == []
