"""Write a file whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which takes the place and the permissions of `path` if the block succeeds."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.touch()
        with suppress(FileNotFoundError):
            draft.chmod(path.stat().st_mode | 0o200)  # a private file's draft is private from the start
        yield draft
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
