"""One synthetic study, saved in many misleading ways at once, gives its clean twin's report."""

import json

import numpy as np
import pandas as pd
import pytest

import smcca

PARAMS = """
notebook: cohort
id: eid
blocks:
  mood:
    file: mood.csv
    filters: [{column: visit, keep: baseline}]
  body: {file: [export.csv, lab.tsv], columns: ["1687", "6150", lead, group]}
confounds: {file: people.csv, terms: [sex, log(bmi)], adjust: as-given}
filters: [{column: scan, drop: [770011, 770012]}]
withdrawn: withdrawn.txt
levels: {sex: {2: Women, 1: Men}}
transform: none
n_components: 1
n_resamples: 99
n_bootstrap: 0
stability: false
sensitivity: false
"""


def test_a_misleading_study_gives_the_clean_result_and_leaks_nothing(smcca_command, tmp_path):
    rng, n = np.random.default_rng(0), 600
    ids, shared = pd.Index(rng.permutation(n) + 5_500_000, name="eid"), rng.normal(size=n)
    noisy = shared + rng.normal(size=(7, n))
    mood = pd.DataFrame(np.digitize(noisy[:3].T, [0, 1, 2]), ids, ["q1", "q2", "q3"], dtype=float)
    mood.iloc[20:30] = np.nan
    size, stroke = np.digitize(noisy[3], [-1, 1]), noisy[4] > 1
    angina, lead = rng.random(n) < 0.3, np.exp(noisy[5]).round(3)
    group = np.array(["b", "c", "a"])[np.digitize(noisy[6], [-1, 1])]
    people = pd.DataFrame({"sex": rng.integers(1, 3, n), "bmi": rng.uniform(18, 40, n)}, ids)

    coded = mood.fillna({"q1": 7, "q2": 9, "q3": 9})
    visits = pd.concat([coded.assign(visit="baseline"), (3 - mood).assign(visit="year_2")])
    visits.reset_index().rename_axis("Unnamed: 0").to_csv(tmp_path / "mood.csv")
    answers = np.array(["-7", "2", "3", "2|3"])[angina + 2 * stroke]
    export = pd.DataFrame({"p1687_i0": np.array([1, 3, 2])[size], "p6150_i0": answers}, ids)
    export.to_csv(tmp_path / "export.csv")
    lab = pd.DataFrame({"lead": np.where(lead < 0.5, "<0.5", lead), "group": group}, ids)
    lab[::-1].to_csv(tmp_path / "lab.tsv", sep="\t")
    people.assign(scan=770_000 + np.arange(n)).to_csv(tmp_path / "people.csv", sep=";", decimal=",")
    (tmp_path / "withdrawn.txt").write_text(f"{ids[0]}\n")
    (tmp_path / "study.yaml").write_text(PARAMS)

    status, _, message = smcca_command("report", "study.yaml", "--jobs", 1)
    assert status == 2
    (line,) = [line for line in message.splitlines() if line.strip().startswith("missing_codes:")]
    (tmp_path / "study.yaml").write_text(PARAMS + line.strip())
    assert smcca_command("report", "study.yaml", "--jobs", 1)[0] == 0

    body = {"size": size, "angina": angina, "stroke": stroke, "group": group}
    body["lead"] = np.where(lead < 0.5, 0.5 / np.sqrt(2), lead)
    tables = mood, pd.DataFrame(body, ids), people.assign(bmi=np.log(people["bmi"]))
    x, y, confounds = (table.drop(ids[[0, 11, 12]]) for table in tables)
    folder = tmp_path / "reports" / "study"
    results = json.loads((folder / "results.json").read_text())
    assert results["correlations"] == pytest.approx(smcca.CCA(1).fit(x, y, confounds).correlations_, abs=1e-4)
    written = "".join(path.read_text("utf-8", "ignore") for path in folder.rglob("*") if path.is_file())
    assert [secret for secret in ("770011", "770012", str(ids[0]), str(tmp_path)) if secret in written] == []
