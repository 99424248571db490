"""Saved models: a zip of one JSON document and plain numeric arrays, so that loading runs no code."""

import json
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from smcca import __version__
from smcca.errors import DataError
from smcca.models.base import Model
from smcca.storage import format_1, format_2
from smcca.storage.parts import Document, check_shapes
from smcca.writing import written_whole

FORMAT_VERSION = 2
_READERS: dict[int, Callable[[Document], Model]] = {1: format_1.read, 2: format_2.read}
_MOST_BYTES = 8 * 2**30  # unpacked; above what a model at the limits on variables and participants needs


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file that holds no participant's ID, value or level.

    A rank-normal transform is saved as smoothed quantiles, and a level of a confound that fewer than 5
    participants have is saved as average. So the loaded model's scores can differ a little from this one's.

    Parameters
    ----------
    model : CCA, PLS, SparseCCA or MultisetCCA
        Such as `analysis.model`.
    path : str or Path
        By convention it ends in ".npz".

    Examples
    --------
    >>> import numpy as np, smcca
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 100, 3))
    >>> smcca.save_model(smcca.CCA(2).fit(X, Y), "model.npz")
    """
    if not isinstance(model, Model):
        raise DataError(
            f"A {type(model).__name__} cannot be saved. Pass a fitted model, such as `analysis.model`."
        )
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

    document = {"format_version": FORMAT_VERSION, "smcca_version": __version__, **format_2.write(model)}
    arrays["document"] = np.frombuffer(json.dumps(document, default=encode).encode(), dtype=np.uint8)
    with written_whole(Path(path)) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read a model that this or an earlier release saved.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    CCA, PLS, SparseCCA or MultisetCCA
        Fitted. It applies its own transforms and confound terms to new data.

    Examples
    --------
    >>> import numpy as np, smcca
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 100, 3))
    >>> smcca.save_model(smcca.CCA(2).fit(X, Y), "model.npz")
    >>> smcca.load_model("model.npz").transform(X).shape
    (100, 2)
    """
    try:
        file = Path(path).open("rb")  # noqa: SIM115  (only a failure to open has this message)
    except OSError as error:
        raise DataError(f"Cannot read the model {path}: {error.strerror or error}.") from error
    try:
        with file:
            document = _document(file)
        if (version := document["format_version"]) <= FORMAT_VERSION:
            model = _READERS[version](document)
            check_shapes(model.solution)
            return model
    except Exception as error:  # zipfile, NumPy and the readers each fail in many ways on a damaged file
        raise DataError(f"{path} is not a model saved by smcca, or is damaged. Save it again.") from error
    raise DataError(f"{path} was saved by smcca {document.get('smcca_version')}. Upgrade smcca to open it.")


def _document(file: Any) -> Document:
    """The JSON document, with its arrays in place and with tuples for lists."""
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
            raise ValueError("It unpacks to more than any model.")
    file.seek(0)
    with np.load(file, allow_pickle=False) as archive:
        arrays = dict(archive)

    def decode(record: Document) -> Any:
        if "__array__" in record:
            return arrays[record["__array__"]]
        return {key: _tuples(value) for key, value in record.items()}

    return json.loads(arrays["document"].tobytes(), object_hook=decode)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
