"""The table of confounds: columns, their logs, their powers and their products."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product

import numpy as np
import pandas as pd

from smcca.data.keyed import Rows
from smcca.data.selection import ByColumn, Chosen, Header, Variable, choose_variables, named, repeated_column
from smcca.data.spec import ColumnsSpec, ConfoundsSpec
from smcca.data.terms import logged, parse_term
from smcca.data.ukbiobank import presets
from smcca.data.variables import Decoder
from smcca.errors import DataError
from smcca.limits import check_limit

_ETHNICITY = "white_british"


def choose_confounds(headers: Sequence[Header], spec: ConfoundsSpec) -> Chosen:
    """The columns that the terms are made of, by the names that the terms use."""
    chosen = {} if _terms(spec) else choose_variables(headers, ColumnsSpec())[0]
    for name in dict.fromkeys(name for term in _terms(spec) for name, _ in parse_term(term)):
        if (log := logged(name)) and not any(header.named(name) for header in headers):
            name = log[0]
        if spec.preset and name in presets.CONFOUND_FIELDS and name not in spec.names:
            chosen[name] = _preset_variable(headers, name, spec.instance)
        else:
            chosen[name] = named(headers, spec.names.get(name, name))
        if any(variable.positions == (variable.header.id,) for variable in chosen[name]):
            raise DataError(f"The ID column, {name!r}, cannot be a confound. Remove it from `terms`.")
    for entry in spec.categorical:
        if not any(ByColumn([(entry, True)]).of(variables[0], name) for name, variables in chosen.items()):
            raise DataError(
                f"`categorical` names {entry!r}, which is no confound. Choose from: {', '.join(chosen)}."
            )
    return chosen


def white_british(decoder: Decoder, rows: Rows, chosen: Chosen) -> dict[str, pd.Series]:
    """The preset's ethnicity, if it is among those chosen: from the first visit with an answer."""
    variables = chosen.get(_ETHNICITY, [])
    if not (variables and variables[0].field in presets.CONFOUND_FIELDS[_ETHNICITY]):
        return {}
    visits = (
        pd.Series(decoder.categories(variables[0], c), rows.ids, object) for c in rows.columns(variables)
    )
    first = reduce(lambda earlier, later: earlier.where(earlier.notna(), later), visits)
    return {_ETHNICITY: (first == presets.WHITE_BRITISH).astype(float).mask(first.isna())}


def with_terms(spec: ConfoundsSpec, factors: pd.DataFrame) -> pd.DataFrame:
    """A column per term. Categories stay so, except in a product, which gets a column per level."""
    if not _terms(spec):
        return factors
    return pd.DataFrame(
        {name: values for term in _terms(spec) for name, values in _expand(term, factors).items()}
    )


def _terms(spec: ConfoundsSpec) -> list[str]:
    return [*presets.CONFOUND_TERMS, *spec.terms] if spec.preset else spec.terms or list(spec.names)


def _preset_variable(headers: Sequence[Header], name: str, instance: int) -> list[Variable]:
    """Ethnic background is asked again only of some, so all of its instances are read."""
    for field in presets.CONFOUND_FIELDS[name]:
        found = []
        for header in headers:
            columns = sorted(header.by_field.get(field, []))
            if name != _ETHNICITY and field not in presets.RECORDED_ONCE:
                columns = [(column, j) for column, j in columns if column.instance == instance]
            if columns:
                if len(dict(columns)) < len(columns):
                    raise DataError(repeated_column(header.source.name, str(columns[0][0])))
                positions = tuple(j for _, j in columns)
                found.append(replace(header.reading(*columns[0]), positions=positions, by_name=True))
        if found:
            return found
    raise DataError(
        f"The confounds' preset needs field {presets.CONFOUND_FIELDS[name][0]} ({name}), which "
        f"{headers[0].source.name} lacks at instance {instance}. Export it, change `instance`, or take it "
        f"from another column with `names: {{{name}: COLUMN}}`."
    )


def _factor(name: str, factors: pd.DataFrame) -> dict[str, pd.Series]:
    """A column, or its log; or the indicators of a question that takes several answers."""
    if name in factors:
        return {name: factors[name]}
    if not (log := logged(name)):
        return {column: factors[column] for column in factors if column.startswith(f"{name}=")}
    values = factors.get(log[0])
    if values is None or not _is_numeric(values):
        raise DataError(f"The confound term {name!r} takes the log of categories, not numbers.")
    if (values + log[1] <= 0).any():
        remedy = f"Use log({log[0]}+1)" if (values.dropna() > -1).all() else "Use it as it is"
        raise DataError(
            f"The confound term {name!r} takes the log of a value that is not positive. {remedy}."
        )
    return {name: np.log(values + log[1])}


def _is_numeric(values: pd.Series) -> bool:
    return values.dtype == np.float64


def _expand(term: str, factors: pd.DataFrame) -> Mapping[str, pd.Series]:
    """Every level gets its product, so no term depends on a choice of reference level."""
    parsed = [(_factor(name, factors), power) for name, power in parse_term(term)]
    if len(parsed) == 1 and parsed[0][1] == 1:
        return parsed[0][0]
    widths = (sum(1 if _is_numeric(v) else v.nunique() for v in columns.values()) for columns, _ in parsed)
    check_limit("confound columns", math.prod(widths))
    parts: list[dict[str, pd.Series]] = []
    for columns, power in parsed:
        parts.append({})
        for name, values in columns.items():
            if _is_numeric(values):
                parts[-1][f"{name}^{power}" if power > 1 else name] = values**power
            elif power > 1:
                raise DataError(
                    f"The confound term {term!r} takes a power of {name!r}, which holds categories."
                )
            else:
                for level in values.cat.categories:
                    parts[-1][f"{name}[{level}]"] = (values == level).astype(float).mask(values.isna())
    return {
        "*".join(names): math.prod(p[n] for p, n in zip(parts, names, strict=True))
        for names in product(*parts)
    }
