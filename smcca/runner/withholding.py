"""Settings as they may leave a secure environment, and the way back from them to the study."""

import os
import re
from pathlib import Path
from pprint import pformat
from typing import Any

from smcca.errors import DataError
from smcca.runner.settings import BaseSettings
from smcca.settings.files import read_params, schema_of, shipped_params
from smcca.settings.validation import map_paths, validate

WITHHELD = "(withheld)"

_LOST = "(withheld, and not in the params file)"
# Settings whose values may pick out a few people. The cohort's ledger describes them safely.
_CONDITION = re.compile(r"\.filters\.\d+\.(keep|drop|min|max)$")
_CODES = ("levels", "missing_codes", "not_missing")


def withheld(value: Any, place: str = "") -> Any:
    """A copy of nested settings, without the values that may identify someone."""
    parent, _, key = place.rpartition(".")
    private = _CONDITION.search(place) or (key in _CODES and parent not in (".blocks", ".labels"))
    if private and value not in (None, [], {}):
        return WITHHELD
    if isinstance(value, dict):
        return {key: withheld(item, f"{place}.{key}") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [withheld(item, f"{place}.{i}") for i, item in enumerate(value)]
    return value


def may_identify(key: str, value: Any) -> bool:
    """Whether a setting as it was typed, in any of its short forms, may hold a value that is withheld."""
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return bool({"filters", *_CODES} & {*key.split(".")}) or any(may_identify(str(k), v) for k, v in inner)


def shareable_cell(settings: BaseSettings, source: Path, target: Path) -> str:
    """A parameters cell that reruns the study, with no absolute path and no value that identifies anyone."""
    shipped = source in shipped_params().values()
    start = Path.cwd() if shipped else source.parent

    def relative(path: Path) -> str:
        return path.relative_to(start).as_posix() if path.is_relative_to(start) else WITHHELD

    given = settings.model_dump(by_alias=True, exclude_unset=True, exclude={"notebook_file"})
    values = withheld(map_paths(given, relative))
    try:
        again = validate(type(settings), _filled(values, _in_full(source), ""), start, "")
        faithful = again.model_dump(by_alias=True, exclude_unset=True) == given
    except (DataError, OSError):
        faithful = False
    lines = [
        "params = None  # a params file, by path or shipped name, to use in place of the lines below",
        "# Paths start from this file's folder, and withheld values are read from it.",
        f"params_file = {source.stem if shipped else _way_to(source, target)!r}",
        *(f"{key} = {pformat(value, width=100, sort_dicts=False)}" for key, value in values.items()),
    ]
    return "\n".join(lines) if faithful else "\n".join(lines).replace(repr(WITHHELD), repr(_LOST))


def restored(values: dict[str, Any], params_file: str) -> tuple[dict[str, Any], Path]:
    """The settings of a `shareable_cell` in full, and the folder that their paths start from."""
    found = (folder / params_file for folder in [Path.cwd(), *Path.cwd().parents])
    own = next((path for path in found if path.is_file()), None)
    source = own or shipped_params().get(params_file)
    return _filled(values, source and _in_full(source), ""), own.parent if own else Path.cwd()


def _in_full(source: Path) -> dict[str, Any]:
    """A params file with its short forms spelt out, or as it stands if it is complete only with --set."""
    values = {key: value for key, value in read_params(source).items() if key != "grid"}
    try:
        return validate(schema_of(str(values.get("notebook"))), values, source.parent, "").model_dump()
    except DataError:
        return values


def _way_to(source: Path, target: Path) -> str:
    """The params file, from the working folder or else from one that it shares with the report nearby."""
    shared = Path(os.path.commonpath([source, target])) if source.drive == target.drive else source.parent
    nearby = [folder for folder in source.parents[:2] if folder == shared]
    for folder in [Path.cwd(), *nearby]:
        if source.is_relative_to(folder) and folder != folder.parent and ".." not in source.parts:
            return source.relative_to(folder).as_posix()
    return source.name


def _filled(value: Any, original: Any, place: str) -> Any:
    """`value`, with whatever is withheld taken from the same place in the `original` params."""
    if isinstance(value, dict):
        inner = original if isinstance(original, dict) else {}
        if value.get("column") and WITHHELD in value.values() and inner.get("column") != value["column"]:
            inner = {}  # the filters have been rearranged since
        return {key: _filled(item, inner.get(key), f"{place}.{key}") for key, item in value.items()}
    if isinstance(value, list):
        items = dict(enumerate(original if isinstance(original, list) else [original]))
        return [_filled(item, items.get(i), f"{place}.{i}") for i, item in enumerate(value)]
    if value == _LOST or (value == WITHHELD and original in (None, [], {})):
        raise DataError(
            f"{place[1:]} was withheld from this notebook, and cannot be read from its params_file. Run it "
            "from the folder where the report was made, or give the value in its parameters cell."
        )
    return original if value == WITHHELD else value
