"""Describe settings classes: their keys, defaults and meanings."""

from collections.abc import Iterator
from dataclasses import dataclass

import yaml
from pydantic import BaseModel
from pydantic_core import to_jsonable_python


@dataclass(frozen=True)
class Setting:
    key: str
    default: str | None  # as YAML; None if the setting is required
    description: str


def settings_of(model: type[BaseModel]) -> Iterator[Setting]:
    for name, field in model.model_fields.items():
        default = None
        if not field.is_required():
            value = to_jsonable_python(field.get_default(call_default_factory=True))
            default = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=10_000).strip()[
                1:-1
            ]
        yield Setting(name, default, field.description or "")
