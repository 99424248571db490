"""The table of confounds: columns, their logs, their powers and their products."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd

from smcca.data.facts import PRESETS
from smcca.data.header import Table, Variable, matches
from smcca.data.selection import Chosen, choose_variables, named
from smcca.data.spec import ColumnsSpec, ConfoundsSpec, parse_term
from smcca.data.ukbiobank.codes import fields
from smcca.errors import DataError
from smcca.limits import check_limit

_LOG = re.compile(r"log\(\s*(?P<column>.+?)\s*(?P<plus_one>\+\s*1\s*)?\)")
_PRESET = PRESETS["ukb"]["confounds"]


def choose_confounds(tables: Sequence[Table], spec: ConfoundsSpec) -> Chosen:
    """The columns that the terms are made of, by the names that the terms use."""
    chosen = {} if _terms(spec) else choose_variables(tables, ColumnsSpec())[0]
    for name in dict.fromkeys(name for term in _terms(spec) for name, _ in parse_term(term)):
        if (log := _LOG.fullmatch(name)) and not any(table.named(name) for table in tables):
            name = log["column"]
        if spec.preset and name in _PRESET and name not in spec.names:
            chosen[name] = _preset_variable(tables, name, spec.instance)
        else:
            chosen[name] = named(tables, spec.names.get(name, name))
        if any(variable.is_id for variable in chosen[name]):
            raise DataError(f"The ID column, {name!r}, cannot be a confound. Remove it from `terms`.")
    for entry in spec.categorical:
        covered = (v.positions[0] in v.table.covered(entry) for v, *_ in chosen.values())
        if not (any(matches(entry, name) for name in chosen) or any(covered)):
            raise DataError(
                f"`categorical` names {entry!r}, which is no confound. Choose from: {', '.join(chosen)}."
            )
    return chosen


def with_terms(spec: ConfoundsSpec, factors: pd.DataFrame) -> pd.DataFrame:
    """A column per term. Categories stay so, except in a product, which gets a column per level."""
    columns = {name: values for term in _terms(spec) for name, values in _expand(term, factors).items()}
    return pd.DataFrame(columns) if _terms(spec) else factors


def _terms(spec: ConfoundsSpec) -> list[str]:
    if spec.preset:
        return [*_PRESET, *PRESETS["ukb"]["terms"], *spec.terms]
    return spec.terms or list(spec.names)


def _preset_variable(tables: Sequence[Table], name: str, instance: int) -> list[Variable]:
    """Ethnic background is asked again only of some, so all of its instances are read."""
    for field in _PRESET[name]["fields"]:
        found, any_instance = [], name == "white_british" or not fields()[field].instanced
        for table in tables:
            if pairs := [(c, j) for c, j in table.readings(field) if any_instance or c.instance == instance]:
                found.append(table.reading(*pairs)._replace(by_name=True))
        if found:
            return found
    raise DataError(
        f"The confounds' preset needs field {_PRESET[name]['fields'][0]} ({name}), which {tables[0].name} "
        f"lacks at instance {instance}. Export it, change `instance`, or take it from another column with "
        f"`names: {{{name}: COLUMN}}`."
    )


def _factor(name: str, factors: pd.DataFrame) -> dict[str, pd.Series]:
    """A column, or its log; or the indicators of a question that takes several answers."""
    if name in factors:
        return {name: factors[name]}
    if not (log := _LOG.fullmatch(name)):
        return {column: factors[column] for column in factors if column.startswith(f"{name}=")}
    values, shift = factors.get(log["column"]), bool(log["plus_one"])
    if values is None or values.dtype == "category":
        raise DataError(f"The confound term {name!r} takes the log of categories, not numbers.")
    if (values + shift <= 0).any():
        remedy = f"Use log({log['column']}+1)" if (values.dropna() > -1).all() else "Use it as it is"
        raise DataError(
            f"The confound term {name!r} takes the log of a value that is not positive. {remedy}."
        )
    return {name: np.log(values + shift)}


def _expand(term: str, factors: pd.DataFrame) -> Mapping[str, pd.Series]:
    """Every level gets its product, so no term depends on a choice of reference level."""
    parsed = [(_factor(name, factors), power) for name, power in parse_term(term)]
    if len(parsed) == 1 and parsed[0][1] == 1:
        return parsed[0][0]
    widths = (sum(v.nunique() if v.dtype == "category" else 1 for v in each.values()) for each, _ in parsed)
    check_limit("confound columns", math.prod(widths))
    parts = [[x for item in columns.items() for x in _raised(*item, power)] for columns, power in parsed]
    return {"*".join(name for name, _ in each): math.prod(v for _, v in each) for each in product(*parts)}


def _raised(name: str, values: pd.Series, power: int) -> list[tuple[str, pd.Series]]:
    """A power of a column of numbers, or an indicator for each level of a category."""
    if values.dtype != "category":
        return [(f"{name}^{power}" if power > 1 else name, values**power)]
    if power > 1:
        raise DataError(f"A confound term takes a power of {name!r}, which holds categories. Remove it.")
    return [(f"{name}[{k}]", (values == k).astype(float).mask(values.isna())) for k in values.cat.categories]
