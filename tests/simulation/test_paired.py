import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

import smcca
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
        draws.assign(seconds=1.0, covariance_error=0.1, cross_error=0.1, converged=True, refusal=""),
        ("p_sm", "p_um", "sigma_u"),
    )


def test_leads_are_paired_and_skip_a_method_that_refused(study):
    leads = study.leads()
    assert leads["best other"].tolist() == ["exact-em", "mice"]
    assert leads["lead"].tolist() == pytest.approx([-0.03, 0.05])
    sentence = list(study.parts())[1].text
    assert "ahead by over 0.01 in 1, level in 0 and behind in 1" in sentence
    assert "alone, from +0.010 to +0.050" in sentence


def test_no_method_gains_in_the_ranking_by_missing_hard_settings_or_cohorts(study):
    expected = {name: np.mean(scores) for name, scores in SCORES.items() if name != "exact-em"}
    assert study.paired_means().mean().to_dict() == pytest.approx(expected)
    assert "shrunk-em keeps 75.0%" in repr(study)
    assert "mice has only the first 1" in repr(study)


def test_claims_follow_the_numbers(study):
    claims = smcca.simulation.paper_claims(study)["claims"]
    assert claims["Holds"].tolist() == [False, True, True]
    assert "1 of 2 settings" in claims["Here"][0]
    assert "+0.010 at p_um = 0.01, and by -0.020 at 0.15" in claims["Here"][2]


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
