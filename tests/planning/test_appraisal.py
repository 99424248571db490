import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr

import smcca
from smcca.planning import appraise_published
from smcca.sweep import Sweep


def test_one_variable_a_side_gives_fishers_interval():
    x, y = smcca.GenerativeModel(1, 1, 0.5).sample(200)
    fisher = pearsonr(x[:, 0], y[:, 0])
    found = smcca.appraise(200, 1, 1, abs(fisher.statistic))
    np.testing.assert_allclose(found.r_true, np.sort(np.abs(fisher.confidence_interval())), atol=0.01)


def test_intervals_cover_the_true_correlation():
    observed = smcca.sampling_error(6, 4, 0.5, 80, n_draws=4000).draws["strength"]
    low, high = observed.quantile([0.025, 0.975])
    assert smcca.appraise(80, 6, 4, low).r_true[1] == pytest.approx(0.5, abs=0.02)
    assert smcca.appraise(80, 6, 4, high).r_true[0] == pytest.approx(0.5, abs=0.02)


def test_the_weight_error_is_that_of_the_papers_matching_method():
    draws = pd.concat(
        smcca.sampling_error(8, 5, r, 100, n_draws=150, random_state=seed).draws
        for seed, r in enumerate(np.arange(0.0125, 0.85, 0.025))
    )
    matching = draws.loc[(draws["strength"] - 0.55).abs() < 0.015, "weight"]
    assert smcca.appraise(100, 8, 5, 0.55).weight_error == pytest.approx(matching.mean(), abs=0.04)


def test_a_correlation_that_noise_gives_says_nothing():
    noise = smcca.sampling_error(30, 30, 0, 200, n_draws=200).draws["strength"].mean()
    found = smcca.appraise(200.0, 30, 30, noise)
    assert found.noise_r == pytest.approx(noise, abs=0.005)
    assert found.r_true[0] == 0 < found.r_true[1]
    assert found.weight_error > 0.7
    assert 0.3 < found.p_value < 0.7
    assert smcca.appraise(200, 30, 30, 0.2).r_true == (0, 0)
    assert "assumes Gaussian data" in repr(found)


@pytest.mark.parametrize(
    ("study", "message"), [((50, 30, 30, 0.9), "n is 50"), ((99, 3, 3, 1.1), "r_observed")]
)
def test_an_impossible_study_is_refused(study, message):
    with pytest.raises(smcca.DataError, match=message):
        smcca.appraise(*study)


def test_the_shipped_studies_give_the_published_r_squared():
    review = appraise_published(sweep=Sweep(jobs=1))
    assert (len(review.studies), len(review.appraised)) == (100, 91)
    assert review.r_squared == pytest.approx(0.83, abs=0.005)


def test_a_reviewers_own_table_is_appraised_with_reasons_for_the_rest(tmp_path):
    path = tmp_path / "review.csv"
    path.write_text("My review\n\nStudy; N ;px;PY;r\nA;500;5;4;0,45\n=B;20;30;30;0,99\n;;;;0,5\n")
    found = appraise_published(path).studies
    assert found["study"].tolist() == ["A", "=B", "3"]
    assert found["note"].tolist() == ["", "too few participants for unregularised CCA", "sizes not reported"]
    assert 0.3 < found["r_true_low"][0] < 0.45 < found["r_true_high"][0]
    assert found["weight_error"].count() == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n,px,r\n100,3,0.5\n", "one column named 'py'"),
        ("n,px,py,r\n100,3,3,0.5\n100,3,3,45\n", "row 3: r is '45"),
        ("n,px,py,r\n100,3,3,0.5\nabout 90,3,3,0.4\n", "row 3: n is 'about 90'"),
        ("n,px,py,r\n100,2.5,3,0.5\n", "row 2: px is '2.5'"),
        ("n,px,py,r\n10,30,3,0.5\n", "No study can be appraised"),
    ],
)
def test_a_faulty_table_is_refused_by_row(tmp_path, text, message):
    (tmp_path / "review.csv").write_text(text)
    with pytest.raises(smcca.DataError, match=message):
        appraise_published(tmp_path / "review.csv")
