"""Progress and failures, as the terminal shows them."""

import errno
import re
import sys
from contextlib import suppress

from smcca.errors import DataError

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class RunError(Exception):
    """A run failed through no fault of its params or data. Its notes hold any traceback."""


def printable(text: str) -> str:
    """Users' text, less the characters that a terminal would obey."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def tell(text: str) -> None:
    with suppress(OSError):  # the terminal has closed, or the log's disk is full
        print(printable(text), file=sys.stderr, flush=True)


def explain(error: Exception) -> tuple[str, int]:
    """A few lines about a failure, and the exit status: 2 for what the user can put right, else 1."""
    if isinstance(error, DataError):
        return str(error), 2
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"The disk is full ({error.strerror}). Free some space, or choose another with --out.", 1
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}.", 2
    if isinstance(error, RunError):
        return str(error), 1
    return f"Unexpected {type(error).__name__}: {error}", 1
