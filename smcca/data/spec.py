"""The part of a params file that says where a study's data is. Imports nothing heavy."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from smcca.data.facts import PRESETS


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float | Path) else value


def parse_term(term: str) -> list[tuple[str, int]]:
    """`age^2*sex` -> [("age", 2), ("sex", 1)]. Nothing is evaluated."""
    factors = [[part.strip() for part in factor.partition("^")] for factor in term.split("*")]
    if not all(name and re.fullmatch(r"(\^[1-9])?", caret + power) for name, caret, power in factors):
        raise ValueError(f"{term!r} is not a term such as age, log(bmi) or age^2*sex (powers are 1 to 9)")
    return [(name, int(power or 1)) for name, _, power in factors]


def field_range(text: str) -> range:
    """The UK Biobank fields that `21003` or `25488-25730` stands for."""
    found = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", text)
    if found and (fields := range(int(found[1]), int(found[2] or found[1]) + 1)):
        return fields
    raise ValueError(f"{text!r} is not a field such as 21003 or a range such as 25488-25730")


def field_numbers(*texts: str) -> list[int]:
    return [field for text in texts for field in field_range(text)[:1_000_000]]


OneOrMore = BeforeValidator(as_list)
OneOrMoreMappings = BeforeValidator(lambda value: [value] if isinstance(value, dict) else value)
Names = Annotated[list[str], OneOrMore]
Codes = Annotated[list[str] | dict[str, Names], OneOrMore]
Files = Path | Annotated[list[Path], Field(min_length=1)] | None
Term = Annotated[str, AfterValidator(lambda text: parse_term(text) and text)]
FieldRange = Annotated[str, AfterValidator(lambda text: field_range(text) and text)]
Transform = Literal["auto", "none", "rank-normal"]
BlockPreset = Literal[*PRESETS["blocks"]]  # type: ignore[valid-type]


class Spec(BaseModel):
    """Settings that refuse unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )


class Condition(Spec):
    """What a column must hold. A blank fails, unless there is only `drop`."""

    column: str = Field(description="The column's name.")
    min: float | None = Field(default=None, description="The least value kept.")
    max: float | None = Field(default=None, description="The greatest value kept.")
    keep: Names = Field(default=[], description="The values kept.")
    drop: Names = Field(default=[], description="The values dropped.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g}), so nobody would be kept")
        return self


class SourceSpec(Spec):
    """One table, and how to read it."""

    file: Files = Field(
        default=None, description="The table, or several to join. Default: the study's `file` or `example`."
    )
    id: str | list[str] | None = Field(
        default=None, description="Its ID column, if not the study's `id`; or the names that it goes by."
    )
    sheet: str | None = Field(default=None, description="The Excel sheet, if the workbook has several.")
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark, if the numbers leave it in doubt (1,234)."
    )
    encoding: str | None = Field(
        default=None, description="The file's encoding, such as cp1252, if misjudged."
    )
    missing_codes: Codes = Field(
        default=[],
        description="Numbers or words that mean missing: one list, or a list per column name or pattern.",
    )
    filters: Annotated[list[Condition], OneOrMoreMappings] = Field(
        default=[],
        description="The rows to take from a table that has several a person, such as one visit's.",
    )
    recoded: bool | None = Field(default=None, description="Default: the study's `recoded`.")

    short_form: ClassVar[str] = ""  # the key whose value alone may stand for the whole mapping

    @model_validator(mode="before")
    @classmethod
    def _in_full(cls, value: Any) -> Any:
        return {cls.short_form: value} if cls.short_form and isinstance(value, str | int | list) else value

    def files(self, study: "StudySpec") -> list[Path]:
        return as_list(self.file or study.file or [])


class ColumnsSpec(SourceSpec):
    """Some columns of a table."""

    columns: Names = Field(default=[], description="Names or patterns (`LBX*`). Default: all but the ID.")
    exclude: Names = Field(default=[], description="Names or patterns to leave out.")
    fields: Annotated[list[FieldRange], OneOrMore] = Field(
        default=[],
        description="UK Biobank fields and ranges, such as [21001, 25488-25730]. They replace a preset's.",
    )
    instance: Annotated[list[Annotated[int, Field(ge=0)]], OneOrMore] = Field(
        default=[], description="The UK Biobank visits to take `fields` from. Needed if the file has several."
    )
    array: Annotated[int, Field(ge=0)] | Literal["mean", "all"] | None = Field(
        default=None, description="Of a field's repeated readings: one index, their `mean`, or `all`."
    )
    categorical: Names = Field(default=[], description="Columns whose numbers are codes for categories.")
    ordered: Names = Field(
        default=[], description="Columns whose `levels`, or codes, run from least to most."
    )


class BlockSpec(ColumnsSpec):
    """One sub-study's variables."""

    preset: BlockPreset | None = Field(default=None, description="A ready-made choice of columns.")
    transform: Transform | None = Field(default=None, description="Default: the study's `transform`.")
    label: str | None = Field(default=None, description="The block's name in the report.")
    participants: Literal["rows", "columns"] = Field(
        default="rows",
        description="`columns` for a table with a row per variable, named in its first column.",
    )
    ids: Path | None = Field(default=None, description="For a `.npy` file: its participants' IDs, in order.")
    names: Path | None = Field(
        default=None, description="For a `.npy` file: its variables' or nodes' names, one a line."
    )

    @model_validator(mode="after")
    def _array_is_whole(self) -> Self:
        array = isinstance(self.file, Path) and self.file.suffix.lower() == ".npy"
        if array != bool(self.ids) or (self.names and not array):
            raise ValueError(
                "a `.npy` file needs `ids`, a file of its IDs; `ids` and `names` are for no other"
            )
        if array and (self.columns or self.exclude or self.fields or self.categorical or self.ordered):
            raise ValueError("a `.npy` file is read whole, as numbers: choose its variables before saving it")
        return self


class OutcomesSpec(ColumnsSpec):
    """Variables outside the model, continuous or categorical. A list of columns will do."""

    short_form = "columns"


class ConfoundsSpec(SourceSpec):
    """What to adjust for."""

    terms: Annotated[list[Term], OneOrMore] = Field(
        default=[],
        description="Columns, logs, powers and products: log(bmi), age^2*sex. Default: all but the ID.",
    )
    names: dict[str, str] = Field(
        default={}, description="Short names for columns, to use in `terms`: {age: 21003-2.0}."
    )
    categorical: Names = Field(default=[], description="Columns whose numbers are codes for categories.")
    preset: Literal["ukb"] | None = Field(
        default=None,
        description="`ukb`: the UK Biobank confounds of Radosavljević et al.; `terms` adds to them.",
    )
    instance: int = Field(default=2, ge=0, description="The UK Biobank visit that the preset is taken from.")
    adjust: Literal["auto", "as-given"] = Field(
        default="auto", description="`auto` adds curves and interactions; `as-given` uses the terms alone."
    )
    short_form = "terms"


class ColumnSpec(SourceSpec):
    """One column. Its name alone will do."""

    column: str = Field(description="The column's name.")
    short_form = "column"


class GroupingSpec(SourceSpec):
    """A column that labels participants, or several that do so together. Their names alone will do."""

    column: Names = Field(
        min_length=1,
        validation_alias=AliasChoices("column", "columns"),
        description="The column, or several, such as [stratum, unit] for units within strata.",
    )
    short_form = "column"


def _one_per_column(value: Any) -> Any:
    """`compare: {file: a.csv, columns: [sex, site]}` is two comparisons."""
    if not isinstance(value, dict):
        return as_list(value or [])
    rest = {key: each for key, each in value.items() if key not in ("column", "columns")}
    names = as_list(value.get("column") or value.get("columns"))
    return [rest | {"column": name} for name in names] if isinstance(names, list) else [value]


class FilterSpec(Condition, ColumnSpec):
    """A condition that participants must meet. Those with no value fail it, unless it only has `drop`."""


class StudySpec(Spec):
    """A study's tables, and how to read them: the data settings of a params file, as keywords.

    Examples
    --------
    >>> import smcca
    >>> spec = smcca.StudySpec(example="nhanes", blocks={"body": {"preset": "nhanes-body"}}, compare="sex")
    >>> smcca.load_study(spec).origin.compare
    ['sex']
    """

    file: Files = Field(default=None, description="The table for every part that names no `file`.")
    example: Literal["nhanes", "synthetic-ukbiobank"] | None = Field(
        default=None,
        description="Shipped data in place of `file`: NHANES 2017-2018 adults, or a synthetic export.",
    )
    synthetic_participants: int = Field(
        default=8_000, ge=100, le=5_000_000, description="The size of the synthetic export."
    )
    id: str | list[str] | None = Field(
        default=None, description="The ID column, or the names that it goes by. Default: UK Biobank's."
    )
    sheet: str | None = Field(default=None, description="The Excel sheet of the study's `file`.")
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark of every table.")
    encoding: str | None = Field(default=None, description="The encoding of every text file.")
    missing_codes: Codes = Field(
        default=[],
        description="Numbers or words that mean missing in every table: a list, or one per column.",
    )
    not_missing: Codes = Field(default=[], description="Values that look like such codes, but are real.")
    below_limit: Codes = Field(default=[], description="Words or numbers that mean below a detection limit.")
    levels: dict[str, dict[str, str] | list[str]] = Field(
        default={},
        description="A column's categories, in order, with any names: {sex: {1: Male, 2: Female}}.",
    )
    recoded: bool = Field(
        default=False, description="UK Biobank's scales hold values already, not codes, as after FUNPACK."
    )
    blocks: dict[str, BlockSpec] = Field(min_length=1, description="The sub-studies, by name.")
    confounds: ConfoundsSpec | None = Field(default=None, description="What to adjust for.")
    transform: Transform = Field(
        default="auto",
        description="`rank-normal` takes normal scores of ranks; `auto` does so for heavy-tailed variables.",
    )
    groups: GroupingSpec | None = Field(default=None, description="Families or other clusters.")
    sites: GroupingSpec | None = Field(default=None, description="Sites, to leave out one at a time.")
    weights: ColumnSpec | None = Field(default=None, description="Sampling weights.")
    strata: GroupingSpec | None = Field(default=None, description="Sampling strata.")
    outcomes: OutcomesSpec | None = Field(
        default=None, description="Variables outside the model, to relate to each mode."
    )
    compare: Annotated[list[ColumnSpec], BeforeValidator(_one_per_column)] = Field(
        default=[], description="Columns of groups, between which to compare each mode."
    )
    filters: Annotated[list[FilterSpec], OneOrMoreMappings] = Field(
        default=[], description="Conditions that participants must meet, in order."
    )
    withdrawn: Annotated[list[Path], OneOrMore] = Field(
        default=[], description="Files of participants to remove: one ID a line."
    )
    withdrawn_already_removed: bool = Field(
        default=False, description="Accept a withdrawal list that matches nobody in the tables."
    )
    labels: dict[str, str] | Path = Field(
        default={},
        description="Readable variable names: a mapping, or a table with columns `variable` and `label`.",
    )

    _partial: bool = False

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        if self.file and self.example:
            raise ValueError("give `file` or `example`, not both")
        for name, source in self.sources().items():
            if isinstance(source, BlockSpec | ConfoundsSpec) and not (source.files(self) or self.example):
                raise ValueError(f"{name} has no `file`: give it one, or give one for the whole study")
        return self

    def only(self, blocks: Iterable[str]) -> Self:
        """The same study with these blocks alone, in this order."""
        study = self.model_copy(update={"blocks": {name: self.blocks[name] for name in blocks}})
        study._partial = self._partial or len(study.blocks) < len(self.blocks)
        return study

    @property
    def has_every_header(self) -> bool:
        """Whether every column that a study-wide setting may name is in the header of a table to be read."""
        return not (self._partial or any(block.ids for block in self.blocks.values()))

    def sources(self) -> dict[str, SourceSpec]:
        """Every part that reads a table, by its place in the params file."""
        parts: dict[str, SourceSpec | None] = {f"blocks.{name}": block for name, block in self.blocks.items()}
        parts |= {"confounds": self.confounds, "groups": self.groups, "sites": self.sites}
        parts |= {"weights": self.weights, "strata": self.strata, "outcomes": self.outcomes}
        parts |= {f"compare.{i}": column for i, column in enumerate(self.compare)}
        parts |= {f"filters.{i}": condition for i, condition in enumerate(self.filters)}
        return {name: part for name, part in parts.items() if part is not None}
