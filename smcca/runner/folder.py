"""Build a report beside its folder and swap it in, so that the folder always holds one whole report."""

import os
import re
import shutil
import socket
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from smcca.errors import DataError
from smcca.runner.results import RESULTS_FILE, file_hash, read_results
from smcca.runner.signals import signals_deferred

_SWAP_ATTEMPTS = 20


def files_in(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def fingerprints(folder: Path) -> dict[str, str]:
    """The hash of each file but results.json, where they are kept so that a later run can tell its own."""
    return {name: file_hash(folder / name) for name in files_in(folder) if name != RESULTS_FILE}


def _check_replaceable(target: Path) -> None:
    """Refuse anything but a report of ours, an empty folder, or nothing."""
    with suppress(FileNotFoundError):  # another run may be swapping its report in just now
        if read_results(target) or not (target.is_file() or any(target.iterdir())) or read_results(target):
            return
        if target.exists():
            raise DataError(
                f"{target} exists and is not an smcca report, so it was left alone. "
                "Choose another --out, or rename the params file."
            )


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `target` if the block succeeds."""
    target = target.resolve()
    _check_replaceable(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    _clear_abandoned(target)
    work = Path(tempfile.mkdtemp(prefix=f"{_work_prefix(target)}{os.getpid()}-", dir=target.parent))
    try:
        (work / "new").mkdir()
        yield work / "new"
        with signals_deferred():
            _swap(work, target)
    finally:
        with signals_deferred():
            _clear(work, target)


def _work_prefix(target: Path) -> str:
    """Only this machine can tell whether the process named after the prefix still runs."""
    return f".{target.name}.part-{zlib.crc32(socket.gethostname().encode()):08x}-"


def _clear_abandoned(target: Path) -> None:
    """Tidy up after a run that was killed outright."""
    for work in target.parent.iterdir():
        owner = re.fullmatch(rf"{re.escape(_work_prefix(target))}(\d+)-\w+", work.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            with suppress(OSError):  # another run is tidying it too, or it is another user's
                _clear(work, target)


def _swap(work: Path, target: Path) -> None:
    for attempt in range(_SWAP_ATTEMPTS):
        _check_replaceable(target)
        with suppress(FileNotFoundError):
            target.rename(work / f"old-{attempt:02}")
        try:
            (work / "new").rename(target)
        except OSError:
            if not target.exists() or attempt == _SWAP_ATTEMPTS - 1:  # else another run got there first
                raise
        else:
            return


def _clear(work: Path, target: Path) -> None:
    """Delete a work folder, once the earlier report is back in place or its owner's files are out of it."""
    for old in sorted(work.glob("old-*"), reverse=True):
        if target.exists():
            _carry_over(old, target)
        else:
            old.rename(target)
    shutil.rmtree(work)


def _carry_over(old: Path, target: Path) -> None:
    """Keep what the user added to the old report or edited in it, and any of it that the new one read."""
    listed = (read_results(old) or {}).get("files")
    written = listed if isinstance(listed, dict) else {}
    inputs = {Path(path).resolve() for path in (read_results(target) or {}).get("inputs", [])}
    for name in files_in(old):
        ours = name == RESULTS_FILE or (name in written and written[name] == file_hash(old / name))
        if not ours or target / name in inputs:
            kept = target / name
            while kept.exists():
                kept = kept.with_name(f"earlier-{kept.name}")
            kept.parent.mkdir(parents=True, exist_ok=True)
            (old / name).rename(kept)
