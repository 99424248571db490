import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from smcca.analysis.planning import findings
from smcca.plot import simulation as figures
from smcca.plot.theme import svg_text
from smcca.runner.schemas.simulation import Settings
from smcca.simulation.paired import Comparison

# Each method's score at p_um = 0.01 and 0.15. The second repeat is 0.1 higher for all, and mice misses it.
SCORES = {
    "shrunk-em": (0.80, 0.70),
    "exact-em": (0.83, np.nan),
    "softimpute+em": (0.79, 0.60),
    "mice": (0.70, 0.65),
    "pairwise": (0.75, 0.10),
    "softimpute:complete-blocks": (0.78, 0.62),
}


@pytest.fixture(scope="module")
def study():
    draws = pd.DataFrame(
        {
            "p_sm": 0.4,
            "p_um": p_um,
            "sigma_u": 0.03,
            "repeat": repeat,
            "method": name,
            "relative": score + repeat / 10,
        }
        for name, scores in SCORES.items()
        for p_um, score in zip((0.01, 0.15), scores, strict=True)
        for repeat in range(1 if name == "mice" else 2)
    )
    return Comparison(
        draws.assign(seconds=1.0, covariance_error=0.1, cross_error=0.1), ("p_sm", "p_um", "sigma_u")
    )


def test_leads_are_paired_and_skip_a_method_that_refused(study):
    leads = findings.lead_over_best(study)
    assert leads["best other"].tolist() == ["exact-em", "mice"]
    assert leads["lead"].tolist() == pytest.approx([-0.03, 0.05])
    sentence = findings.lead_sentence(study)
    assert "ahead by over 0.01 in 1, level in 0 and behind in 1" in sentence
    assert "alone, from +0.010 to +0.050" in sentence


def test_no_method_gains_in_the_ranking_by_missing_hard_settings_or_cohorts(study):
    expected = {name: np.mean(scores) for name, scores in SCORES.items() if name != "exact-em"}
    assert findings.shared_means(study).mean().to_dict() == pytest.approx(expected)
    assert "shrunk-em keeps 75.0%" in findings.ranking_sentence(study)


def test_claims_follow_the_numbers(study):
    claims = findings.paper_claims(study)
    assert claims["Holds"].tolist() == [False, True, True]
    assert "1 of 2 settings" in claims["Here"][0]
    assert "+0.010 at p_um = 0.01, and by -0.020 at 0.15" in claims["Here"][2]


def test_figures_bear_a_missing_score_and_mark_each_row_s_best(study):
    grid = figures.score_grid(study.table())
    assert [text.get_text() for text in grid.axes[0].texts if text.get_weight() == "bold"] == [
        "0.880",
        "0.750",
    ]
    assert "exact-em" in svg_text(figures.lead_intervals("shrunk-em", findings.lead_over_best(study)), True)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"methods": ["mice"]}, "at least two"),
        ({"methods": ["mean", "softimput"]}, "Did you mean 'softimpute'"),
        ({"methods": ["mean", "pairwise"], "max_repeats": {"mice": 1}}, "not in methods"),
    ],
)
def test_settings_name_a_mistake(values, message):
    with pytest.raises(ValidationError, match=message):
        Settings(**values)
