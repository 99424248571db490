"""Turn a mapping into typed settings, or into a message that names each mistake."""

from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from smcca.errors import DataError
from smcca.words import did_you_mean

M = TypeVar("M", bound=BaseModel)

_MAX_LISTED = 6


def validate(model: type[M], values: Mapping[str, Any], folder: Path, origin: str) -> M:
    """Check `values` against `model`, and make every Path absolute by taking it from `folder`."""
    try:
        settings = model.model_validate(values, context={"folder": folder})
        return _anchor(settings, folder)
    except ValidationError as error:
        problems = _problems(model, values, error.errors())
    if len(problems) == 1:
        raise DataError(f"{origin}: {problems[0]}")
    listed = "".join(f"\n  {problem}" for problem in problems[:_MAX_LISTED])
    raise DataError(f"{origin} has {len(problems)} mistakes:{listed}")


def suggest(word: str, choices: Collection[str]) -> str:
    """A sentence that offers the nearest of `choices`, or all of them if none is near."""
    return did_you_mean(word, choices).strip() or f"Choose from: {', '.join(choices)}."


def _anchor(value: Any, folder: Path) -> Any:
    if isinstance(value, BaseModel):
        given = {name: _anchor(getattr(value, name), folder) for name in value.model_fields_set}
        return value.model_copy(update=given)
    if isinstance(value, dict):
        return {key: _anchor(item, folder) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_anchor(item, folder) for item in value)
    if isinstance(value, Path):
        return folder / (value.expanduser() if value.parts[:1] == ("~",) else value)
    return value


def map_paths(value: Any, convert: Callable[[Path], Any]) -> Any:
    """Copy nested dicts and lists, with each Path converted."""
    if isinstance(value, dict):
        return {key: map_paths(item, convert) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_paths(item, convert) for item in value]
    return convert(value) if isinstance(value, Path) else value


def paths_in(value: Any) -> list[Path]:
    found: list[Path] = []
    map_paths(value, found.append)
    return found


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    """The models that a field's type mentions, through unions, lists and dicts."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)


def _problems(model: type[BaseModel], values: Any, errors: list[ErrorDetails]) -> list[str]:
    """One sentence per faulty setting. A union fails once per member, so those are joined."""
    by_place: dict[tuple, list[ErrorDetails]] = {}
    for error in sorted(errors, key=lambda error: error["type"] != "extra_forbidden"):
        by_place.setdefault(_place(values, error), []).append(error)
    return [
        _describe(model, place, found)
        for place, found in by_place.items()
        if not place or not any(other != place and other[: len(place)] == place for other in by_place)
    ]


def _place(values: Any, error: ErrorDetails) -> tuple:
    """The error's location, less the labels that pydantic adds for members of a union."""
    place = []
    for step in error["loc"]:
        in_list = isinstance(values, list | tuple) and isinstance(step, int) and step < len(values)
        if in_list or (isinstance(values, Mapping) and step in values):
            place.append(step)
            values = values[step]
    if error["type"] == "missing":
        place.append(error["loc"][-1])
    return tuple(place)


def _describe(model: type[BaseModel], place: tuple, errors: list[ErrorDetails]) -> str:
    name = "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in place).lstrip(".")
    first = errors[0]
    if first["type"] == "extra_forbidden":
        return f"there is no setting {name!r}. {suggest(str(place[-1]), _keys_at(model, place[:-1]))}"
    if first["type"] == "missing":
        return f"{name!r} is required."
    if own := [
        error["msg"].removeprefix("Value error, ") for error in errors if error["type"] == "value_error"
    ]:
        return f"{name}: {own[0]}" if name else own[0]
    wanted = " or ".join(dict.fromkeys(_wanted(error) for error in errors))
    found = "empty" if first["input"] is None else repr(first["input"])
    return f"{name} is {found if len(found) < 80 else found[:77] + '...'}, but should {wanted}."


def _wanted(error: ErrorDetails) -> str:
    if error["type"] in ("model_type", "dict_type", "model_attributes_type"):
        return "be a mapping, such as {key: value}"
    if error["type"] in ("list_type", "tuple_type"):
        return "be a list, such as [a, b]"
    if error["type"] == "path_type":
        return "be a file's path"
    wanted = error["msg"].partition(" should ")[2] or f"be valid ({error['msg']})"
    return wanted.split(", unable to")[0].replace(" after validation", "")


def _keys_at(model: type[BaseModel], place: tuple) -> list[str]:
    """The valid keys of the mapping at `place`. Steps that name no field are positions or users' own keys."""
    models, user_key_next = [model], False
    for step in place:
        fields = [each.model_fields[step] for each in models if step in each.model_fields]
        if user_key_next or not fields:
            user_key_next = False
            continue
        models = [inner for field in fields for inner in models_in(field.annotation)]
        user_key_next = "dict[" in str(fields[0].annotation)
    return [field.alias or name for each in models for name, field in each.model_fields.items()]
