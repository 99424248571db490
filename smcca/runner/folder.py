"""Build a report beside its folder, then replace the files that smcca wrote there and nothing else."""

import os
import shutil
import socket
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from smcca.runner.results import RESULTS_FILE, file_hash, read_results
from smcca.runner.signals import signals_deferred
from smcca.words import series
from smcca.writing import move_over

SCORES = "tables/scores.csv"


def files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def fingerprints(folder: Path) -> dict[str, str]:
    """The hash of each file but results.json, where they are kept so that a later run can tell its own."""
    return {name: file_hash(folder / name) for name in files_in(folder) if name != RESULTS_FILE}


@contextmanager
def draft_for(target: Path) -> Iterator[Path]:
    """An empty, private folder beside `target`. Those that killed runs left on this machine are deleted."""
    prefix = f".part-{zlib.crc32(socket.gethostname().encode()):08x}-"
    target.parent.mkdir(parents=True, exist_ok=True)
    for left in target.parent.glob(f"{prefix}*"):
        if not psutil.pid_exists(int(left.name.split("-")[2])):
            shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"{prefix}{os.getpid()}-", dir=target.parent) as draft:
        yield Path(draft)


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    """Keep out other runs, where the file system has locks, and put off Ctrl-C."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        with signals_deferred():
            yield


def participant_data_left(target: Path, draft: Path) -> list[str]:
    """The tables of participants from earlier runs that will stay, as they were edited, renamed or copied."""
    old, ours = read_results(target) or {}, _replaceable(target, draft)
    known = old.get("participant_files", [])
    hashes = {old.get("files", {}).get(name) for name in [SCORES, *known]}
    return [
        name
        for name in files_in(target)
        if name not in ours
        and not name.endswith(".svg")
        and (name in known or "scores" in Path(name).name or _is_copy(target / name, hashes))
    ]


def left_behind(names: list[str]) -> str:
    return f"This folder holds participants' data from an earlier run, in {series(names, 5)}."


def publish(draft: Path, target: Path) -> None:
    """Move the draft's files in. One of the user's that is in the way gets `earlier-` before its name."""
    ours, names = _replaceable(target, draft), sorted(files_in(draft), key=RESULTS_FILE.__eq__)
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
    for name in names:
        kept = target / name
        while name not in ours and os.path.lexists(kept):
            kept = kept.with_name(f"earlier-{kept.name}")
        if kept != target / name:
            (target / name).rename(kept)
        move_over(draft / name, target / name)
    for name in ours.difference(names):
        (target / name).unlink()


def _replaceable(target: Path, draft: Path) -> set[str]:
    """The files that smcca wrote, that nobody has edited, and that the new report did not read."""
    written = (read_results(target) or {}).get("files", {})
    read = (read_results(draft) or {}).get("inputs", {}).values()
    listed = (name for name in files_in(target) if name in written and written[name] not in read)
    unedited = {name for name in listed if written[name] == file_hash(target / name)}
    return unedited | ({RESULTS_FILE} if (target / RESULTS_FILE).exists() else set())


def _is_copy(path: Path, hashes: set[str | None]) -> bool:
    return path.suffix == ".csv" and any(hashes) and file_hash(path) in hashes
