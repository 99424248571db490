"""Progress of any step that lasts, on standard error: one line, however many steps are nested."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")

_QUIET_SECONDS = 2.0
_REDRAW_SECONDS = 1.0
_LOG_SECONDS = 2.5  # at first; lines come less often as a step goes on

_hidden = ContextVar("hidden", default=False)
_lock = threading.Lock()
_steps: list["Step"] = []  # those under way in any thread, outermost first
to_log = False  # the runner sets this in a kernel whose standard error it copies to a file


@dataclass(eq=False)
class Step:
    """Work under way. `kept` of its `total` units were finished before it began."""

    label: str
    total: int | None = None
    kept: int = 0
    done: int = 0
    started: float = field(default_factory=time.monotonic)

    def update(self, count: int = 1) -> None:
        """Count finished units, from any thread."""
        with _lock:
            self.done += count

    def __str__(self) -> str:
        spent = time.monotonic() - self.started
        if not self.total:
            return f"{self.label}: {_duration(spent)} so far"
        count = f"{self.label}: {self.kept + self.done:,} of {self.total:,}"
        if not self.done:
            return f"{count}, {_duration(spent)} so far"
        return f"{count}, about {_duration(spent * (self.total - self.kept - self.done) / self.done)} left"


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, and show how many are done and the time left."""
    with working(label, len(items) if total is None and isinstance(items, Sized) else total) as step:
        for item in items:
            yield item
            step.update()


@contextmanager
def working(label: str, total: int | None = None, kept: int = 0) -> Iterator[Step]:
    """Show that a step is running. With a `total`, call `update()` on what this yields to show time left."""
    step = Step(label, total, kept)
    if _hidden.get():
        yield step
        return
    finished = threading.Event()
    with _lock:
        _steps.append(step)
        shower = threading.Thread(target=_show, args=[finished], daemon=True) if len(_steps) == 1 else None
    try:
        if shower:
            shower.start()
        yield step
    finally:
        with _lock:
            _steps.remove(step)
        if shower:
            finished.set()
            shower.join()


@contextmanager
def no_progress() -> Iterator[None]:
    """Show nothing, as in a worker whose parent shows the progress."""
    token = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(token)


def _show(finished: threading.Event) -> None:
    """Describe the outermost step that knows its length, or else the innermost, until `finished`."""
    width, pause, started = 0, _QUIET_SECONDS, time.monotonic()
    with suppress(OSError, ValueError, AttributeError):  # standard error is closed or absent
        while not finished.wait(pause):
            with _lock:
                text = str(next((step for step in _steps if step.total), _steps[-1] if _steps else ""))
            if to_log or not (sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")):
                pause = max(_LOG_SECONDS, (time.monotonic() - started) / 30)
                print(text, file=sys.stderr, flush=True)
            else:
                width, pause = max(width, len(text)), _REDRAW_SECONDS
                print(f"\r{text:{width}}", end="", file=sys.stderr, flush=True)
        if width:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6_000 else f"{seconds / 3_600:.1f} h"
