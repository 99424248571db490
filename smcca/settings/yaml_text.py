"""Read YAML with every scalar left as text, for the typed settings to convert.

YAML 1.1 would read `no` as false, `0123` as 83 and `1e-5` as text, and let a repeated key win in silence.
"""

from typing import Any

import yaml

from smcca.errors import DataError

_NULLS = {"", "~", "null", "Null", "NULL"}
_MAX_VALUES = 200_000  # aliases let a short file stand for a vast one
_MAX_DEPTH = 20


def parse_yaml(source: str | bytes, origin: str) -> Any:
    """Return nested dicts and lists of text and None. `origin` names the source in messages."""
    try:
        node = yaml.compose(source, Loader=yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise DataError(
            f"{origin}, line {mark.line + 1 if mark else 1}: this is not valid YAML ({error.problem}). "
            "Indent with spaces, and put text in quotes if it starts with * or holds a colon or a bracket. "
            "Write a Windows path without double quotes."
        ) from None
    except (ValueError, OverflowError):
        raise DataError(f"{origin} has a bad \\ escape. Write that text without double quotes.") from None
    except yaml.YAMLError as error:
        reason = str(error).splitlines()[0]
        raise DataError(f"{origin} is not readable text ({reason}). Save it as UTF-8.") from None
    except RecursionError:
        raise DataError(f"{origin} is nested too deeply to be settings.") from None
    return None if node is None else _Builder(origin).build(node, 0)


class _Builder:
    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.count = 0

    def build(self, node: yaml.Node, depth: int) -> Any:
        self.count += 1
        if self.count > _MAX_VALUES or depth > _MAX_DEPTH:
            raise self.refuse(node, f"the limit is {_MAX_VALUES:,} values, nested {_MAX_DEPTH} deep.")
        if not node.tag.endswith((":str", ":seq", ":map")):
            raise self.refuse(
                node, f"YAML reads {node.tag!r} as a tag. Put text that starts with ! in quotes."
            )
        if isinstance(node, yaml.ScalarNode):
            return None if node.style is None and node.value in _NULLS else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        return self.mapping(node, depth)

    def mapping(self, node: yaml.Node, depth: int) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.refuse(key, "a key must be plain text.")
            if key.value in entries:
                raise self.refuse(key, f"{key.value!r} is given twice. Keep one.")
            entries[key.value] = self.build(value, depth + 1)
        merged = entries.pop("<<", {})
        if not isinstance(merged, dict):
            raise self.refuse(node, "<< takes one mapping, such as *shared.")
        return merged | entries

    def refuse(self, node: yaml.Node, reason: str) -> DataError:
        return DataError(f"{self.origin}, line {node.start_mark.line + 1}: {reason}")
