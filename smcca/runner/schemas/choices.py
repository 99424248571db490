"""The settings that choose a model. Notebook settings inherit from these."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from smcca.runner.settings import Scalar, Section

Missing = Literal[
    "shrunk-em", "exact-em", "mean+em", "softimpute+em", "mice+em", "mean", "softimpute", "mice", "pairwise"
]
Share = Annotated[float, Field(ge=0, le=1)]
Bound = Annotated[float, Field(gt=0, le=1)]
Count = Annotated[int, Field(ge=1)]

# The settings that not every method has.
_OWN = {
    "cca": ["ridge", "n_pcs"],
    "pls": ["scale", "n_pcs"],
    "sparse-cca": ["l1_bound", "n_nonzero"],
    "multiset": ["ridge", "n_pcs"],
}
_SHARED = ["n_components", "missing", "rows", "missing_confounds"]


class ScreenLimits(Section):
    """Limits on each variable, among those who took part in its block."""

    max_missing: Share | None = Field(None, description="Drop a variable with more than this share missing.")
    max_same: Share | None = Field(None, description="Drop one with this share or more at a single value.")
    max_correlation: Share | None = Field(
        None, description="Of two in a block that correlate above this, drop the less observed."
    )


class ModelChoices(Section):
    """The model, and how it treats gaps."""

    method: Literal["cca", "pls", "sparse-cca", "multiset"] = Field(
        "cca", description="`cca`, `pls`, `sparse-cca`, or `multiset`, in which each block is a side."
    )
    n_components: Count | None = Field(None, description="How many modes. Default: 3, if so many exist.")
    missing: Missing = Field("shrunk-em", description="How absent blocks and scattered cells are handled.")
    missing_options: dict[str, Scalar] = Field(
        {}, description="That method's own settings, such as {max_iter: 5000} or {n_imputations: 20}."
    )
    rows: Literal["all", "complete-blocks"] = Field(
        "all", description="`complete-blocks` drops participants who lack any block."
    )
    missing_confounds: Literal["drop", "keep"] = Field(
        "drop",
        description="`keep` makes a missing confound a gap in the likelihood of `shrunk-em` or `exact-em`.",
    )
    ridge: Share | list[Share] | Literal["cv"] = Field(
        0.0, description="For `cca` and `multiset`: from 0 to 1 (PLS), one for each side, or `cv`."
    )
    n_pcs: Count | list[Count | None] | Literal["cv"] | None = Field(
        None, description="Principal components to keep: a number, one for each side, or `cv`."
    )
    l1_bound: Bound | list[Bound] | Literal["cv"] = Field(
        0.4, description="For `sparse-cca`: up to 1, smaller being sparser; one for each side; or `cv`."
    )
    n_nonzero: Count | list[Count | None] | None = Field(
        None, description="For `sparse-cca`, in place of `l1_bound`: variables to select, or a count by side."
    )
    scale: bool = Field(True, description="For `pls`: false leaves the variables in their own units.")
    screen: ScreenLimits | None = Field(
        None, description="Drop variables that are mostly missing, nearly constant or nearly duplicated."
    )

    @model_validator(mode="after")
    def _settings_suit_the_method(self) -> Self:
        for name in ("ridge", "n_pcs", "l1_bound", "n_nonzero", "scale"):
            value = getattr(self, name)
            if name not in _OWN[self.method] and value != ModelChoices.model_fields[name].default:
                users = " or ".join(method for method, own in _OWN.items() if name in own)
                raise ValueError(f"`{name}` is for `method` {users}, not {self.method}. Remove one of them.")
        return self

    def model_options(self) -> dict[str, Any]:
        """The settings that the method's class takes as they are: all but `screen` and the seed."""
        options = {name: getattr(self, name) for name in (*_SHARED, *_OWN[self.method])}
        return options | {"missing_options": self.missing_options or None}
