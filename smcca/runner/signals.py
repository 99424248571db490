"""Ctrl-C, SIGTERM and a closed terminal all stop a run in the same orderly way."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Stopped(BaseException):
    """The process was asked to stop. Its argument is the signal's number."""


def end_with_parent(parent: int) -> None:
    """In a kernel on POSIX: stop it and its workers if the command is killed outright, and so cannot."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.killpg(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _handled_by(handler: Callable[[int, Any], None]) -> Iterator[None]:
    heeded = [number for number in _STOPPING if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup
    previous = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


@contextmanager
def signals_raise() -> Iterator[None]:
    def stop(number: int, frame: Any) -> None:
        raise Stopped(number)

    with _handled_by(stop):
        yield


@contextmanager
def signals_deferred(on_signal: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Let the block finish before a signal takes effect. `on_signal` may hurry it along."""
    received = []

    def note(number: int, frame: Any) -> None:
        received.append(number)
        on_signal()

    try:
        with _handled_by(note):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])
