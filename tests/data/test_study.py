import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from smcca.data.facts import PRESETS
from smcca.errors import DataError

PEOPLE = """id,age,sex,centre,family,x1,x2,weight [kg]
5001,30,male,1,17,1.5,-999,70
5002,40,Female,2,17.0,2.5,3,ND
5003,50,female ,3,,3.5,4,80
5004,,female,1,007,4.5,5,90
5005,70,male,2,7,5.5,6,60
"""


@pytest.fixture
def people(write):
    return write(PEOPLE)


def entries(study):
    return list(study.ledger[["source", "unit", "count"]].itertuples(index=False, name=None))


def test_the_settings_import_without_pandas():
    check = "import sys, smcca.data.spec; sys.exit('pandas' in sys.modules or 'numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"confounds": {"terms": ["age**2"]}}, "not a term"),
        ({"confounds": {"terms": ["age^0.5"]}}, "not a term"),
        ({"block": {"fields": ["9-3"]}}, "not a field"),
        ({"filters": [{"column": "age", "min": 5, "max": 1}]}, "above max"),
        ({"example": "nhanes"}, "not both"),
        ({"file": None}, "blocks.a has no `file`"),
    ],
)
def test_impossible_settings_are_refused(load, settings, message):
    with pytest.raises(ValidationError, match=message):
        load(**{"file": "unread.csv"} | settings)


def test_patterns_exclusions_and_codes_are_counted(load, people):
    study = load(people, {"columns": ["X*", "weight [kg]"], "exclude": "x1", "missing_codes": [-999, "nd"]})
    np.testing.assert_array_equal(study.blocks["a"].T, [[np.nan, 3, 4, 5, 6], [70, np.nan, 80, 90, 60]])
    assert entries(study) == [("a", "columns", 1), ("a", "cells", 2)]
    assert study.notices == []


def test_codes_by_column_touch_only_that_column(load, people):
    block = load(people, {"columns": ["centre", "x2"], "missing_codes": {"x?": [3, -999]}}).blocks["a"]
    assert block.isna().sum().tolist() == [0, 2]
    with pytest.raises(DataError, match="no column 'x22'"):
        load(people, {"columns": ["x2"], "missing_codes": {"x22": -999}})


def test_terms_equal_the_products_written_out(load, people):
    spec = {
        "terms": ["years", "sex", "years^2 * sex", "centre"],
        "names": {"years": "AGE"},
        "categorical": "centre",
    }
    confounds = load(people, {"columns": "x1"}, confounds=spec).confounds
    assert confounds["sex"].tolist() == ["male", "female", "female", "female", "male"]
    assert confounds["centre"].tolist() == ["1", "2", "3", "1", "2"]
    np.testing.assert_array_equal(confounds["years^2*sex[female]"], [0, 1600, 2500, np.nan, 0])
    np.testing.assert_array_equal(confounds["years^2*sex[male]"], [900, 0, 0, np.nan, 4900])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"terms": "weight [kg]"}, "row 3: 'ND' is not a number"),
        ({"terms": "sex^2"}, "holds categories"),
        ({"terms": "id"}, "cannot be a confound"),
        ({"terms": "age", "categorical": "centre"}, "no confound"),
    ],
)
def test_faulty_confounds_are_refused(load, people, spec, message):
    with pytest.raises(DataError, match=message):
        load(people, {"columns": "x1"}, confounds=spec)


def test_ways_of_typing_one_category_are_one_level(load, write):
    typed = ["Zürich", "Zürich", "Zu\u0308rich", "zürich.", "\uff3aürich", "Bern"]
    path = write("id,a,site\n" + "".join(f"{i},1,{site}\n" for i, site in enumerate(typed)))
    sites = load(path, {"columns": "a"}, confounds={"terms": "site"}).confounds["site"]
    assert sites.tolist() == ["Zürich"] * 5 + ["Bern"]


def test_measurements_with_units_are_not_taken_for_categories(load, write):
    path = write("id,a,fat\n" + "".join(f"{i},1,{i}%\n" for i in range(30)))
    with pytest.raises(DataError, match=r"'0%' is not a number.*`categorical`"):
        load(path, {"columns": "a"}, confounds={"terms": "fat"})


def test_families_are_spelled_as_ids(load, people):
    groups = load(people, {"columns": "x1"}, groups={"column": "family"}).groups
    assert groups.fillna("none").tolist() == ["17", "17", "none", "007", "7"]


def test_withdrawals_then_filters_are_counted_in_order_and_name_nobody(load, people, write):
    filters = [
        {"column": "age", "min": 35},
        {"column": "sex", "keep": "FEMALE"},
        {"column": "family", "drop": 17},
    ]
    withdrawn = write("5001\r\n\r\n 9999\r\n", "w.csv")
    study = load(people, {"columns": "x1"}, confounds={"terms": "age"}, filters=filters, withdrawn=withdrawn)
    assert study.blocks["a"].index.tolist() == study.confounds.index.tolist() == [5003]
    assert (study.origin.n_listed, study.ledger["count"].tolist()) == (5, [1, 1, 1, 1])
    assert "age is at least 35" in study.ledger["reason"][1]
    assert "500" not in study.ledger.to_csv() + str(study.notices)


@pytest.mark.parametrize(
    ("condition", "message"),
    [({"column": "id", "drop": 5001}, "withdrawn"), ({"column": "age", "min": 99}, "Nobody")],
)
def test_faulty_filters_are_refused(load, people, condition, message):
    with pytest.raises(DataError, match=message):
        load(people, {"columns": "x1"}, filters=[condition])


def test_a_filter_value_that_nobody_has_gets_a_notice(load, people):
    (notice,) = load(people, {"columns": "x1"}, filters=[{"column": "sex", "drop": "mael"}]).notices
    assert "mael" in notice


def test_a_withdrawal_list_that_could_match_nobody_is_refused(load, people, write):
    with pytest.raises(DataError, match="one ID a line"):
        load(people, {"columns": "x1"}, withdrawn=write("5001,2020-01-01\n", "w.csv"))


def test_leading_zeros_lost_in_one_file_are_refused(load, write):
    blocks = {
        "a": {"file": write("id,a\n007,1\n123,2\n")},
        "b": {"file": write("id,b\n7,1\n123,2\n", "b.csv")},
    }
    with pytest.raises(DataError, match="leading zeros"):
        load(blocks=blocks)


def test_rows_without_an_id_are_counted_and_noticed(load, write):
    study = load(write("id,a\n,kg\n1,2\n,\n2,3\n"))
    assert study.blocks["a"]["a"].tolist() == [2, 3]
    assert entries(study) == [("table.csv", "rows", 1)]
    assert len(study.notices) == 1


def test_labels_come_from_a_mapping_or_a_table(load, people, write):
    for labels in ({"X1": "First"}, write("Variable;Label\nx1;First\nother;Other\n", "labels.csv")):
        assert load(people, {"columns": "x1"}, labels=labels).labels == {"x1": "First"}


def test_names_stay_as_written(load, write):
    names = ["<script>", "a_$ b_$", "=1+1", "_x"]
    assert load(write(f"id,{','.join(names)}\n1,1,2,3,4\n")).blocks["a"].columns.tolist() == names


def test_nhanes_holds_no_code_in_place_of_a_value(load):
    blocks = {name: {"preset": name} for name in PRESETS["blocks"] if name.startswith("nhanes")}
    study = load(example="nhanes", blocks=blocks, confounds={"terms": ["age", "sex", "income"]})
    table = pd.concat([*study.blocks.values(), study.confounds[["age", "income"]]], axis=1)
    assert study.notices == []
    assert set(table) <= set(study.labels)
    assert not ((table != 0) & (table.abs() < 1e-6)).any().any()
    assert table["age"].min() == 20
    assert table["PAD680"].max() < 24 * 60
    assert table["DBD895"].max() == 22
    assert table["BPXDI"].min() > 0
    assert (table.loc[table["DBD895"] == 0, "DBD900"] == 0).all()
    assert table["DBQ700"].corr(table["DBD900"]) < -0.1  # the ranks run from poor to excellent
