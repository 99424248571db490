"""The table of confounds: columns, their powers and their products."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from smcca.data.keyed import Reader
from smcca.data.selection import Header, Variable, refuse_repeats
from smcca.data.sentinels import sentinel_notices
from smcca.data.source import plain
from smcca.data.spec import ConfoundsSpec
from smcca.data.terms import parse_term
from smcca.data.ukbiobank import presets
from smcca.data.ukbiobank.catalogue import fields
from smcca.errors import DataError
from smcca.limits import check_limit

_ETHNICITY = "white_british"


def choose_confounds(header: Header, spec: ConfoundsSpec) -> dict[str, Variable]:
    """The columns that the terms are made of, by the names that the terms use."""
    terms = _terms(spec)
    if not terms:
        refuse_repeats(header, everything := header.everything())
        return {variable.name: variable for variable in everything}
    chosen = {}
    for name in dict.fromkeys(name for term in terms for name, _ in parse_term(term)):
        if spec.preset and name in presets.CONFOUND_FIELDS and name not in spec.names:
            chosen[name] = _preset_variable(header, name, spec.instance)
        else:
            chosen[name] = header.named(spec.names.get(name, name))
        if chosen[name].positions == (header.id,):
            raise DataError(f"The ID column, {name!r}, cannot be a confound. Remove it from `terms`.")
    return chosen


def build_confounds(reader: Reader, spec: ConfoundsSpec, variables: Mapping[str, Variable]) -> pd.DataFrame:
    """A column per term. Categories stay text, except in a product, which gets a column per level."""
    declared = {name for entry in spec.categorical for name in _called(reader, variables, entry)}
    factors = {
        name: _factor(reader, spec, name, variable, name in declared) for name, variable in variables.items()
    }
    numeric = {
        variables[name].name: values.to_numpy() for name, values in factors.items() if _is_numeric(values)
    }
    reader.ledger.notices += sentinel_notices("confounds", numeric)
    if not _terms(spec):
        return pd.DataFrame(factors)
    return pd.DataFrame(
        {name: values for term in _terms(spec) for name, values in _expand(term, factors).items()}
    )


def _terms(spec: ConfoundsSpec) -> list[str]:
    return [*presets.CONFOUND_TERMS, *spec.terms] if spec.preset else spec.terms or list(spec.names)


def _called(reader: Reader, variables: Mapping[str, Variable], entry: str) -> list[str]:
    names = [n for n, v in variables.items() if plain(n) == plain(entry) or reader.is_called(v, entry)]
    if not names:
        raise DataError(
            f"`categorical` names {entry!r}, which is no confound. Choose from: {', '.join(variables)}."
        )
    return names


def _preset_variable(header: Header, name: str, instance: int) -> Variable:
    """Ethnic background is asked again only of some, so all of its instances are read."""
    for field in presets.CONFOUND_FIELDS[name]:
        columns = sorted(header.by_field.get(field, []))
        if name != _ETHNICITY and field not in presets.RECORDED_ONCE:
            columns = [(column, j) for column, j in columns if column.instance == instance]
        if columns:
            refuse_repeats(header, readings := [header.reading(*pair) for pair in columns])
            return replace(readings[0], positions=tuple(j for _, j in columns))
    raise DataError(
        f"The confounds' preset needs field {presets.CONFOUND_FIELDS[name][0]} ({name}), which "
        f"{header.source.name} lacks at instance {instance}. Export it, change `instance`, or take it from "
        f"another column with `names: {{{name}: COLUMN}}`."
    )


def _factor(reader: Reader, spec: ConfoundsSpec, name: str, variable: Variable, declared: bool) -> pd.Series:
    ids = reader.table.ids
    if spec.preset and name == _ETHNICITY and variable.field in presets.CONFOUND_FIELDS[name]:
        visits = pd.DataFrame({j: reader.answers(variable, j) for j in variable.positions}, ids)
        first = visits.bfill(axis=1).iloc[:, 0]
        return (first == presets.WHITE_BRITISH).astype(float).mask(first.isna())
    coded = variable.field in fields() and fields()[variable.field].categorical if variable.field else False
    if declared or coded or not reader.is_numeric(variable):
        return reader.categories(variable)
    return pd.Series(reader.numbers(variable), ids)


def _is_numeric(values: pd.Series) -> bool:
    return values.dtype == np.float64


def _expand(term: str, factors: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
    """Every level gets its product, so no term depends on a choice of reference level."""
    parsed = parse_term(term)
    if len(parsed) == 1 and parsed[0][1] == 1:
        return {parsed[0][0]: factors[parsed[0][0]]}
    check_limit(
        "confound columns",
        math.prod(1 if _is_numeric(factors[n]) else factors[n].nunique() for n, _ in parsed),
    )
    parts = []
    for name, power in parsed:
        values = factors[name]
        if _is_numeric(values):
            parts.append({f"{name}^{power}" if power > 1 else name: values**power})
        elif power > 1:
            raise DataError(
                f"The confound term {term!r} takes a power of {name!r}, which holds categories, not numbers."
            )
        else:
            levels = sorted(values.dropna().unique())
            parts.append({f"{name}[{x}]": (values == x).astype(float).mask(values.isna()) for x in levels})
    return {
        "*".join(names): math.prod(p[n] for p, n in zip(parts, names, strict=True))
        for names in product(*parts)
    }
