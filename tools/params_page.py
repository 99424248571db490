"""Regenerate the tables of docs/params.md from the settings classes: python -m tools.params_page"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from smcca.data.spec import SourceSpec, StudySpec
from smcca.runner.reference import Setting, settings_of
from smcca.runner.settings import BaseSettings
from smcca.runner.starter import summaries
from smcca.settings.files import notebook_names, schema_of
from smcca.settings.validation import models_in
from smcca.words import series

PAGE = Path(__file__).resolve().parents[1] / "docs" / "params.md"

_MARKER = "<!-- `make docs` writes everything below this line. -->\n"
_WORDS = {"string": "text", "boolean": "true or false", "integer": "integer", "number": "number"}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def page_text() -> str:
    lines = ["", "## Shipped params files", "", "| Name | What it reports |", "|---|---|"]
    lines += [f"| `{name}` | {summary} |" for name, summary in summaries().items()]
    lines += ["", "## Every notebook", *_tables(BaseSettings, [])]
    lines += ["", "## Data settings", *_tables(StudySpec, [])]
    lines += ["", "### Reading a table", *_tables(SourceSpec, [])]
    for name in notebook_names():
        model = schema_of(name)
        shared = list(settings_of(BaseSettings))
        lines += ["", f"## Notebook `{name}`"]
        if issubclass(model, StudySpec):
            lines += ["", "It also takes the [data settings](#data-settings)."]
            shared += settings_of(StudySpec)
        lines += _tables(model, shared)
    return PAGE.read_text("utf-8").partition(_MARKER)[0] + _MARKER + "\n".join(lines) + "\n"


def _tables(model: type[BaseModel], shared: list[Setting]) -> Iterator[str]:
    """A table of the model's own settings, then one for each mapping inside them."""
    schema = model.model_json_schema(by_alias=False)
    inner: dict[type[BaseModel], list[str]] = {}
    yield from ["", "| Key | Value | Default | Meaning |", "|---|---|---|---|"]
    for setting in settings_of(model):
        if setting in shared:
            continue
        kind = _kind(schema["properties"][setting.key], schema.get("$defs", {}))
        default = {None: "required", "null": "", "''": "", "[]": "", "{}": ""}.get(
            setting.default, f"`{setting.default}`"
        )
        cells = [f"`{setting.key}`", kind, default, setting.description]
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
        for section in models_in(model.model_fields[setting.key].annotation):
            inner.setdefault(section, []).append(f"`{setting.key}`")
    owner = "a table's " if model is SourceSpec else ""
    for section, keys in inner.items():
        yield from ["", f"### Inside {owner}{series(keys)}"]
        if issubclass(section, SourceSpec):
            yield from ["", "The keys for [reading a table](#reading-a-table) apply too."]
            yield from _tables(section, list(settings_of(SourceSpec)))
        else:
            yield from _tables(section, [])


def _kind(schema: dict[str, Any], definitions: dict[str, Any]) -> str:
    """A JSON schema, in words."""
    if "$ref" in schema:
        return _kind(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if members := schema.get("anyOf", schema.get("oneOf")):
        kinds = (_kind(each, definitions) for each in members if each.get("type") != "null")
        return " or ".join(dict.fromkeys(kinds))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum", [schema.get("const")]))
    if "prefixItems" in schema:
        return f"[{', '.join(_kind(each, definitions) for each in schema['prefixItems'])}]"
    if schema.get("type") == "array":
        item = _kind(schema["items"], definitions)
        return f"list of ({item})" if " or " in item else f"list of {item}"
    if schema.get("type") == "object":
        named = schema.get("additionalProperties")
        return f"name: {_kind(named, definitions)}" if isinstance(named, dict) else "mapping"
    if schema.get("format") == "path":
        return "path"
    bounds = ", ".join(f"{sign} {schema[key]:,}" for key, sign in _BOUNDS.items() if key in schema)
    return f"{_WORDS.get(schema.get('type', ''), 'any')} {bounds}".strip()


if __name__ == "__main__":
    PAGE.write_bytes(page_text().encode())
