import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from smcca.analysis.manuscript import methods
from smcca.analysis.manuscript.characteristics import characteristics
from smcca.analysis.manuscript.flow import participant_flow
from smcca.analysis.manuscript.masking import masked_message, partition
from smcca.analysis.manuscript.missingness import block_table, pattern_table
from smcca.analysis.manuscript.references import references

from smcca.covariance.methods import METHODS
from tests.examples import confounds_for, linked

X, Y = linked(300)
C = confounds_for(X)


def test_a_partition_is_true_and_gives_no_small_count_away():
    for counts in product([0, 1, 4, 5, 60], repeat=3):
        parts, total = partition(counts)
        assert all(part.low <= count <= part.high for part, count in zip(parts, counts, strict=True))
        assert total.low <= sum(counts) <= total.high
        for i in (i for i, count in enumerate(counts) if 0 < count < 5):
            others = parts[:i] + parts[i + 1 :]
            assert str(parts[i]) == "<5"
            assert total.low - sum(part.high for part in others) <= 1
            assert total.high - sum(part.low for part in others) >= 4


def test_messages_lose_only_small_counts_of_participants():
    text = "Only 3 held-out participants; 13 participants; 1,002 participants; 3 confounds; in 1 participants"
    assert masked_message(text) == text.replace("Only 3", "Only <5").replace("in 1", "in <5")


def test_the_flow_accounts_for_everyone(analyse):
    confounds = C.assign(age=np.r_[np.full(20, 30), np.full(15, np.nan), C["age"][35:]])
    young = {"file": "confounds.csv", "column": "age", "drop": [30]}
    analysis = analyse({"x": X.head(290), "y": Y.head(250), "confounds": confounds}, filters=[young])
    table = participant_flow(analysis.study, analysis.model.counts_).table()
    assert table["Participants"].tolist() == ["300", "20", "280", "10", "15", "255", "40", "215"]


def test_a_lone_small_loss_blurs_the_totals_above_it(analyse):
    analysis = analyse({"x": X, "y": Y.head(298)})
    counts = participant_flow(analysis.study, analysis.model.counts_).table()["Participants"]
    assert counts.str.replace("\N{EN DASH}", "-").tolist() == ["299-302", "299-302", "<5", "298"]
    assert "300" not in methods.data_paragraph(analysis.study, analysis.model)


def test_a_rare_pattern_is_pooled_and_the_block_counts_do_not_give_it_away(analyse):
    analysis = analyse({"x": X.iloc[:260], "y": Y.iloc[3:]})
    patterns = pattern_table(analysis.study, analysis.missingness)
    assert patterns.to_numpy().tolist() == [["None", "257"], ["Rarer patterns", "43"]]
    took_part = block_table(analysis.study, analysis.missingness)["Took part"]
    assert took_part.str.replace("\N{EN DASH}", "-").tolist() == ["258-261", "296-299"]


def test_included_against_excluded_agrees_with_pandas(analyse):
    smoker = np.r_[1, 1, np.zeros(38), np.arange(260) % 2]
    confounds = C.assign(smoker=smoker, site=["Ulverston", *C["site"][1:]])
    analysis = analyse({"x": X.tail(260), "y": Y.tail(260), "confounds": confounds})
    table = characteristics(analysis.study, analysis.cohort, analysis.fitted.prepared).set_index(
        "Characteristic"
    )
    inside, outside = C["age"].tail(260), C["age"].head(40)
    assert table.loc["age", "Excluded"] == f"{outside.mean():.1f} ({outside.std():.1f})"
    difference = (outside.mean() - inside.mean()) / np.sqrt((outside.var() + inside.var()) / 2)
    assert table.loc["age", "SMD, excluded"] == round(difference, 2)
    assert table.loc["smoker: 1"].tolist()[:2] == ["130 (50%)", "<5"]
    assert table.loc["smoker: 0", "Excluded"] == "36\N{EN DASH}39"
    assert table.loc[["smoker: 0", "smoker: 1"], "SMD, excluded"].isna().all()
    assert "Ulverston" not in table.to_csv()


@pytest.mark.parametrize(
    "settings, words",
    [
        *(({"missing": name}, "") for name in METHODS),
        ({"ridge": "cv"}, "chosen by 5-fold"),
        ({"n_pcs": [3, None]}, "components, 3 and 4"),
        ({"method": "pls", "scale": False}, "Wegelin 2000) of variables in their own units"),
        ({"method": "multiset"}, "Kettenring"),
    ],
)
def test_every_citation_has_its_reference(analyse, settings, words):
    text = methods.model_paragraph(analyse({"x": X, "y": Y}, **settings).model)
    assert words in text
    years = sorted(re.findall(r"\b(?:19|20)\d\d\b", text))
    assert sorted(re.search(r"\((\d{4})\)", work)[1] for work in references([text])) == years


def test_the_data_paragraph_follows_the_settings(analyse):
    tables = {
        "x": X.assign(flat=0),
        "y": Y,
        "confounds": C,
        "groups": pd.DataFrame({"twin": X.index // 2}, X.index),
    }
    analysis = analyse(tables, block_y={"transform": "rank-normal"}, confounds={"terms": ["age^2*site"]})
    text = methods.data_paragraph(analysis.study, analysis.model)
    wanted = [
        "x (5 variables) to y (4 variables)",
        "left out 1 variable",
        "applied to y.",
        "for age² by site.",
    ]
    assert [words for words in wanted if words not in text] == []
    assert "99 random sign flips of each group (twin)" in methods.inference_paragraph(
        analysis.study, analysis.test
    )
