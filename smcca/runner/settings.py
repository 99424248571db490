"""The settings that every notebook has, and the types from which notebooks build their own."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field

from smcca.data.spec import Spec

T = TypeVar("T")


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


# A list, for which a single value may be written without brackets.
OneOrMore = Annotated[list[T], BeforeValidator(_as_list), Field(min_length=1)]
# A params file's scalars arrive as text, so a value of open type is tried as each of these in turn.
Scalar = Annotated[int | float | bool | str | None, Field(union_mode="left_to_right")]


class Section(Spec):
    """A mapping in a params file. It refuses unknown keys and cannot be changed."""


class BaseSettings(Section):
    """Settings of every notebook."""

    notebook: str = Field("", description="The notebook to run.")
    notebook_file: Path | None = Field(
        None, description="Your edited copy of that notebook (`.py` or `.ipynb`), to run in its place."
    )
    title: str = Field("", description="The report's heading. By default, the notebook's own.")
    seed: int = Field(0, ge=0, lt=2**32, description="Fixes every random draw.")
