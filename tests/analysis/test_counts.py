"""Counts of participants are true, and a hidden one cannot be restored."""

import re

import numpy as np
import pandas as pd
import pytest

import smcca
from smcca import sections
from smcca.cohort.cohort import Origin
from tests.examples import confounds_for, linked

X, Y = linked(300)
C = confounds_for(X)


def analysed(x=X, y=Y, confounds=C, **more):
    return smcca.analyse(smcca.Cohort({"x": x, "y": y}, confounds, **more), n_bootstrap=0, stability=False)


def table_1(analysis):
    return sections.participants(analysis)["included-excluded"].set_index("Characteristic")


def test_the_flow_accounts_for_everyone(analyse):
    confounds = C.assign(age=np.r_[np.full(20, 30), np.full(15, np.nan), C["age"][35:]])
    young = {"file": "confounds.csv", "column": "age", "drop": [30]}
    tally = analyse({"x": X.head(290), "y": Y.head(250), "confounds": confounds}, filters=[young]).counts
    assert tally.table()["Participants"].tolist() == ["300", "20", "280", "10", "15", "255", "40", "215"]
    assert tally.totals == {"enrolled": 280, "analysed": 255, "overlap": 215}


@pytest.mark.parametrize("lacking", ["a side", "a confound", "every block"])
def test_no_count_on_the_page_changes_with_a_hidden_one(lacking):
    def counts(hidden):
        x, y, confounds = X.head(283), Y.head(283), C.head(283)
        if lacking == "a confound":
            confounds = confounds.assign(age=confounds["age"].iloc[hidden:])
        else:
            x, y = x.iloc[hidden * (lacking == "every block") :], y.iloc[hidden:]
        analysis = analysed(x, y, confounds)
        tables = [
            sections.participants(analysis)["participant-flow"],
            sections.missingness(analysis)["patterns"],
        ]
        tables += [sections.missingness(analysis)["blocks"].iloc[:, :3], table_1(analysis).head(1)]
        data = re.findall(r"\d+", analysis.methods().paragraphs[0])
        return [table.to_csv() for table in tables], data, analysis.to_dict()["n"]

    assert counts(1) == counts(4)
    assert "<5" in counts(1)[0][0]


@pytest.mark.parametrize("hidden", [0, 3])
def test_degrees_of_freedom_and_percentages_do_not_undo_the_rounding(hidden):
    confounds = C.assign(age=C["age"].iloc[hidden:]).head(83)
    analysis = analysed(X.head(83), Y.head(83), confounds)
    assert ("df2" in repr(sections.significance(analysis))) == (not hidden)
    assert ("%" in table_1(analysis).to_csv()) == (not hidden)


def test_a_rare_pattern_is_pooled_and_the_block_counts_do_not_give_it_away():
    analysis = analysed(X.iloc[:262], Y.iloc[3:])
    found = sections.missingness(analysis)
    assert found["patterns"].to_numpy().tolist() == [["None", "260"], ["Rarer patterns", "40"]]
    assert found["blocks"]["Took part"].tolist() == [260, 300]
    assert analysis.counts.totals["overlap"] == 259


def test_table_1_agrees_with_pandas_and_keeps_the_order_of_categories():
    levels = ["low", "middle", "high"]
    income = pd.Categorical.from_codes(np.arange(300) % 3, levels, ordered=True)
    table = table_1(analysed(X.tail(260), Y.tail(260), C.assign(income=income)))
    inside, outside = C["age"].tail(260), C["age"].head(40)
    assert table.loc["age", "Excluded"] == f"{outside.mean():.1f} ({outside.std():.1f})"
    difference = (outside.mean() - inside.mean()) / np.sqrt((outside.var() + inside.var()) / 2)
    assert table.loc["age", "SMD, excluded"] == round(difference, 2)
    assert table.index[-3:].tolist() == [f"income: {level}" for level in levels]
    assert table.loc["income: low", "Excluded"] == "14 (35%)"


def test_table_1_is_weighted():
    weights = pd.Series(np.where(C["site"] == "west", 3, 1) * np.where(C["age"] > 55, 2, 1), C.index)
    table, repeated = table_1(analysed(weights=weights))["Overlap"], C.loc[C.index.repeat(weights)]
    assert table["age"].startswith(f"{repeated['age'].mean():.1f} (")
    assert table["site: west"] == f"{(C['site'] == 'west').sum()} ({(repeated['site'] == 'west').mean():.0%})"


@pytest.mark.parametrize("smokers", [1, 4])
def test_table_1_gives_no_small_count_or_rare_level_away(smokers):
    smoker = np.r_[np.arange(46) < smokers, np.arange(254) % 2].astype(int)
    confounds = C.assign(smoker=smoker, site=["Ulverston", *C["site"][1:]])
    table = table_1(analysed(X.tail(254), Y.tail(254), confounds))
    assert table.loc[["smoker: 0", "smoker: 1"], "Excluded"].tolist() == ["50", "<5"]
    assert table.loc[["smoker: 0", "smoker: 1"], "SMD, excluded"].isna().all()
    assert "Ulverston" not in table.to_csv()


@pytest.mark.parametrize("hidden, shown", [(0, "Rows: 297"), (3, "Rows: 300")])
def test_rows_left_out_in_reading_are_rounded_with_the_rest(hidden, shown):
    ledger = pd.DataFrame([("x", "rows", 297, "Another visit")], columns=Origin().ledger.columns)
    analysis = analysed(y=Y.iloc[hidden:], origin=Origin(ledger=ledger))
    assert sections.participants(analysis)["left-out"]["Left out"].tolist() == [shown]
