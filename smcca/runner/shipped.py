"""Find the notebooks and params files that come with smcca."""

import difflib
from collections.abc import Iterable
from pathlib import Path

import smcca.runner.schemas


def shipped_folder(name: str) -> Path:
    """The folder `notebooks` or `params`: inside an installed package, or beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def notebook_names() -> list[str]:
    """Each schema that defines `Settings` stands for one notebook."""
    schemas = (path for root in smcca.runner.schemas.__path__ for path in Path(root).glob("*.py"))
    return sorted(path.stem for path in schemas if "\nclass Settings(" in path.read_text("utf-8"))


def shipped_params() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped_folder("params").glob("*.yaml"))}


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.5) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower(), list(choices), n=1, cutoff=cutoff)), None)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or all of them if none is near."""
    choices = list(choices)
    match = nearest(word, choices)
    return f"Did you mean {match!r}?" if match else f"Choose from: {', '.join(choices)}."
