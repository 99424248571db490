"""Saved models: a zip of one JSON document and plain numeric arrays, so that loading runs no code."""

import json
import os
import zipfile
from collections.abc import Hashable
from dataclasses import asdict
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from smcca import __version__
from smcca.cohort.confounds import Design
from smcca.cohort.deconfound import Regression
from smcca.cohort.prepare import BlockSteps, Counts, Steps
from smcca.cohort.rank_normal import RankNormal
from smcca.cohort.screening import Screen
from smcca.errors import DataError
from smcca.models.base import Model, Solution
from smcca.models.cca import CCA, PLS
from smcca.models.criteria import Dense, Sparse
from smcca.models.modes import Modes
from smcca.models.multiset import MultisetCCA
from smcca.models.scoring import Scorer
from smcca.models.sparse import SparseCCA

FORMAT_VERSION = 1
_MODELS: dict[str, type[Model]] = {kind.__name__: kind for kind in (CCA, PLS, SparseCCA, MultisetCCA)}
_MOST_BYTES = 8 * 2**30  # unpacked; above what a model at the limits on variables and participants needs


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a fitted model. It holds no IDs or rows, but a rank-normal variable's sorted values."""
    arrays: dict[str, Any] = {}

    def encode(value: object) -> object:
        if isinstance(value, np.ndarray):
            arrays[f"array{len(arrays)}"] = value
            return {"__array__": f"array{len(arrays) - 1}"}
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, set | frozenset):
            return sorted(value)
        raise DataError(f"The name or setting {value!r} cannot be saved. Use text or a number.")

    settings = model.get_params() | {"screen": model.screen and asdict(model.screen)}
    document = {
        "format_version": FORMAT_VERSION,
        "smcca_version": __version__,
        "model": type(model).__name__,
        "settings": {name: list(v) if isinstance(v, np.ndarray) else v for name, v in settings.items()},
        "solution": asdict(model.solution),
    }
    arrays["document"] = np.frombuffer(json.dumps(document, default=encode).encode(), dtype=np.uint8)
    path = Path(path)
    draft = path.with_name(f".{path.name}.{uuid4().hex}")
    try:
        with draft.open("wb") as file:
            np.savez(file, **arrays)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read what `save_model` wrote: a fitted CCA, PLS, SparseCCA or MultisetCCA."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                raise DataError(f"{path} unpacks to over {_MOST_BYTES // 2**30} GB, more than any model.")
        with np.load(path, allow_pickle=False) as arrays:

            def decode(record: dict[str, Any]) -> Any:
                if "__array__" in record:
                    return arrays[record["__array__"]]
                return {key: _tuples(value) for key, value in record.items()}

            document = json.loads(arrays["document"].tobytes(), object_hook=decode)
        if document["format_version"] > FORMAT_VERSION:
            raise DataError(
                f"{path} was saved by smcca {document['smcca_version']}. Upgrade smcca to open it."
            )
        settings = document["settings"]
        model = _MODELS[document["model"]](
            **settings | {"screen": settings["screen"] and Screen(**settings["screen"])}
        )
        model.solution_ = _solution(**document["solution"])
    except DataError:
        raise
    except OSError as error:
        raise DataError(f"Cannot read the model {path}: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError, EOFError) as error:
        raise DataError(f"{path} is not a model saved by smcca, or is damaged. Save it again.") from error
    return model


def _tuples(value: Any) -> Hashable:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


# The stored keys are these records' field names. Renaming or adding one is a new format version, with a
# migration of older documents in `load_model`; the tests keep a file of each released version.
def _solution(criterion: Any, modes: Any, scorer: Any, counts: Any, **plain: Any) -> Solution:
    return Solution(
        criterion=Sparse(**criterion) if "l1_bound" in criterion else Dense(**criterion),
        modes=Modes(**modes),
        scorer=Scorer(**scorer | {"steps": _steps(**scorer["steps"])}),
        counts=Counts(**counts),
        **plain,
    )


def _steps(blocks: Any, design: Any, regression: Any, **plain: Any) -> Steps:
    return Steps(
        tuple(_block(**block) for block in blocks), Design(**design), Regression(**regression), **plain
    )


def _block(rank_normal: Any, **plain: Any) -> BlockSteps:
    return BlockSteps(rank_normal=rank_normal and tuple(RankNormal(**each) for each in rank_normal), **plain)
