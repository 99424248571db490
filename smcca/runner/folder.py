"""A report's folder, where a run replaces the files that results.json lists as smcca's, and nothing else."""

import hashlib
import os
import re
import shutil
import socket
import zlib
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from smcca.errors import DataError
from smcca.runner.results import RESULTS_FILE, file_hash, read_results, write_results
from smcca.runner.terminal import tell
from smcca.settings.files import shipped_folder
from smcca.settings.validation import paths_in
from smcca.words import series

REPORT_FILE = "report.html"
LEFT_BEHIND = "This folder holds participants' data from an earlier run, in {}."


def files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def claim(target: Path, source: Path, params: dict[str, Any]) -> str:
    """Refuse a folder that is not this study's, and return its mark: a hash of the way to its params file."""
    own = paths_in(params) if source.parent == shipped_folder("params") else [source]  # or to those of --set
    ways = (os.path.relpath(path.resolve(), target) if path.drive == target.drive else path for path in own)
    text = "\n".join(Path(way).as_posix() for way in ways)
    mark = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16] if own else "example"
    remedy = "so it was left alone. Choose another --out, rename the params file, or move that folder away."
    old = read_results(target)
    if old is None and (target.is_file() or any(target.glob("*"))):
        raise DataError(f"{target} exists and is not an smcca report, {remedy}")
    if old and not (old["source"] in (mark, "example") if "source" in old else _alike(old, params)):
        raise DataError(f"{target} is the report of another study whose params file has this name, {remedy}")
    return mark


def _alike(old: dict[str, Any], params: dict[str, Any]) -> bool:
    """smcca 0.1 left no mark. Its study has the same blocks, from files of the same path or content."""
    before, now = ((p["notebook"], p.get("example"), {*p.get("blocks", ())}) for p in (old["params"], params))
    paths = [path for path in paths_in(params) if path.is_file()]
    named = {path: digest for path, digest in old["inputs"].items() if repr(path) in repr(old["params"])}
    moved = {digest for path, digest in named.items() if Path(path) not in paths}
    return before == now and (not moved or moved <= set(map(file_hash, paths)))


def draft_for(target: Path) -> TemporaryDirectory[str]:
    """An empty, private folder beside `target`. Those that killed runs left on this machine are deleted."""
    prefix = f".part-{zlib.crc32(socket.gethostname().encode()):08x}-"
    target.parent.mkdir(parents=True, exist_ok=True)
    for left in target.parent.glob(f"{prefix}*"):
        if not psutil.pid_exists(int(left.name.split("-")[2])):
            shutil.rmtree(left, ignore_errors=True)
    return TemporaryDirectory(prefix=f"{prefix}{os.getpid()}-", dir=target.parent)


def locked(folder: Path) -> ExitStack:
    """Keep out other runs until the block ends, where the file system has locks."""
    stack = ExitStack()
    with suppress(ImportError, OSError):
        import fcntl

        stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    return stack


def participant_data(folder: Path, ours: Collection[str]) -> list[str]:
    """Other files than `ours` that have the name or the content of a recorded table of participants."""
    old = read_results(folder) or {}
    asked = old.get("params", {}).get("scores")  # which is all that smcca 0.1 recorded
    tables = old.get("participant_files", ["tables/scores.csv"] if asked else [])
    hashes = {digest for name, digest in old.get("files", {}).items() if name in tables}
    others = [name for name in files_in(folder) if name not in ours and not name.endswith(".svg")]
    copies = {name for name in others if hashes and ".csv" in name and file_hash(folder / name) in hashes}
    return [name for name in others if name in copies or any(Path(table).stem in name for table in tables)]


def publish(draft: Path, target: Path, results: dict[str, Any], page: Callable[[list[str]], str]) -> None:
    """Add the page, with any further notices, and the record. Only then move the draft's files in."""
    written, read = (read_results(target) or {}).get("files", {}), results["inputs"].values()
    listed = (name for name in files_in(target) if name in written and written[name] not in read)
    ours = {name for name in listed if written[name] == file_hash(target / name)} | {RESULTS_FILE}
    names = sorted({*files_in(draft), REPORT_FILE} - {RESULTS_FILE})
    aside = {name: name for name in names if name not in ours and os.path.lexists(target / name)}
    for name in aside:  # the user's files that are in the way
        while os.path.lexists(target / aside[name]):
            aside[name] = re.sub("[^/]+$", r"earlier-\g<0>", aside[name])

    notices = []
    if left := [aside.get(name, name) for name in participant_data(target, ours)]:
        notices = [LEFT_BEHIND.format(series(left, 5))]
        tell(f"  Notice: {notices[0]}")
        results["notices"] += notices
        results.setdefault("participant_files", []).extend(left)
    (draft / REPORT_FILE).write_bytes(page(notices).encode())
    write_results(draft, results | {"files": {name: file_hash(draft / name) for name in names}})

    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
    for name in [*names, RESULTS_FILE]:
        with suppress(FileNotFoundError):
            shutil.copymode(target / name, draft / name)
        if name in aside:
            (target / name).rename(target / aside[name])
        (draft / name).replace(target / name)
    for name in ours - {*names, RESULTS_FILE}:
        (target / name).unlink()
