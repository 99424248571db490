import base64
import json
import re

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

import smcca
from smcca import plot
from smcca.analysis.pairs import holm
from smcca.runner.schemas.ukbiobank import Settings
from smcca.sweep import Sweep
from tests.data.export import synthetic_export
from tests.examples import linked, with_gaps
from tests.plot.reading import forest, text_faults

BLOCKS = {
    "food": {"fields": [20614, 20676, 20687, 20715, 20718]},
    "nmr": {"fields": [23406, 23444, 23450, 23451, 23457]},
    "eyes": {"fields": [5084, 5085, 5086]},
}
QUICK = {"methods": ["mean"], "n_splits": 2, "n_resamples": 199, "n_bootstrap": 10}


@pytest.fixture(scope="module")
def export():
    table = synthetic_export(3000)
    fields = "|".join(str(field) for block in BLOCKS.values() for field in block["fields"])
    return table[[*table.columns[:11], *table.filter(regex=f"^({fields})-")]]


def test_holm_equals_its_definition():
    p = np.array([0.04, 0.001, 0.9, 0.011, 0.011])
    np.testing.assert_allclose(holm(p), [0.08, 0.005, 0.9, 0.044, 0.044])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"blocks": {"food": {}}}, "at least two"),
        ({"methods": ["mice:all-blocks"]}, "complete-blocks"),
        ({"stability_pair": ["food", "food"]}, "two of the blocks"),
        ({"n_resamples": 58}, "59 or more"),
    ],
)
def test_settings_that_cannot_work_are_refused(change, message):
    with pytest.raises(ValidationError, match=message):
        Settings.model_validate({"file": "unread.csv", "blocks": BLOCKS} | change)


def test_sub_studies_that_never_meet_leave_the_other_pairs_standing():
    x, y = linked(600)
    pairs = smcca.analyse_pairs(
        smcca.Cohort({"a": x, "b": y.iloc[:300, :2], "c": y.iloc[300:, 2:]}), n_bootstrap=0
    )
    assert list(pairs) == pairs.linked == [("a", "b"), ("a", "c")]
    assert pairs.blocks == ["a", "b"]
    assert "b with c was not analysed" in repr(pairs)
    assert "must leave out c" in repr(pairs)
    alone = smcca.analyse(pairs.cohort, "a", "c", smcca.CCA(1))
    assert pairs.table.loc[("a", "c"), ["p", "r"]].tolist() == [
        alone.test.p_values[0],
        alone.strength["r"][1],
    ]
    with pytest.raises(smcca.DataError, match="not among the pairs"):
        pairs["c", "b"]


def test_overlaps_that_would_give_away_a_small_count_are_rounded():
    x, y = linked(304)
    pairs = smcca.analyse_pairs(
        smcca.Cohort({"a": x, "b": y.iloc[:, :2], "c": y.iloc[2:, 2:]}), n_bootstrap=0
    )
    assert repr(pairs).count("about 300") == 3
    assert not re.search("30[24]\\b", repr(pairs).replace("0.30", ""))


def test_the_figure_of_methods_draws_each_pairs_differences_without_overlap():
    both = pd.concat(linked(400, 4, 4, strength=2), axis=1)
    blocks = {
        f"A sub-study with a long name, {i}": with_gaps(both.iloc[:, i::4], 0.2, 0.2, i) for i in range(4)
    }
    pairs = smcca.analyse_pairs(smcca.Cohort(blocks), n_resamples=199, n_bootstrap=0)
    comparisons = pairs.compare_methods(["mean", "softimpute:complete-blocks"], 2, Sweep(1, progress=False))
    figure = plot.methods_by_pair(comparisons)
    drawn, table = forest(figure.axes[0]), comparisons.table.drop("shrunk-em", level="method")
    np.testing.assert_allclose(drawn[["x", "lower", "upper"]], table[["difference", "lower", "upper"]])
    assert drawn["name"].tolist() == table.index.get_level_values("method").tolist()
    assert len(pairs.linked) == 6 and table["difference"].abs().max() > 0.001
    assert text_faults(figure) == []


def test_a_report_on_an_export_finds_the_planted_link_and_names_nobody(smcca_command, export, tmp_path):
    export.to_csv(tmp_path / "export.csv", index=False)
    (tmp_path / "withdrawn.csv").write_text("\n".join(map(str, export["eid"][:3])))
    params = QUICK | {
        "notebook": "ukbiobank",
        "file": "export.csv",
        "withdrawn": "withdrawn.csv",
        "filters": [{"column": "21003-2.0", "min": 50}],
        "blocks": BLOCKS | {"eyes": BLOCKS["eyes"] | {"label": "<script>a_$ b_$"}},
        "confounds": {"preset": "ukb"},
    }
    (tmp_path / "mine.yaml").write_text(json.dumps(params))

    status, _, errors = smcca_command("report", "mine.yaml", "--jobs", "1")

    assert status == 0, errors
    folder = tmp_path / "reports" / "mine"
    results = json.loads((folder / "results.json").read_text())
    linked, _, unrelated = results["pairs"]
    assert linked["holm_p_value"] < 0.05 < unrelated["p_value"]
    assert linked["held_out_correlation"] > 0.25
    assert re.search("salmon|mackerel|sardines", results["summary"][0])
    assert "Withdrew,<5" in (folder / "tables" / "participant-flow.csv").read_text()
    assert "<script>" not in (folder / "report.html").read_text()

    texts = [path.read_text() for path in (tmp_path / "reports").rglob("*") if path.is_file()]
    texts += [
        base64.b64decode(image).decode() for text in texts for image in re.findall(r"base64,([\w+/=]+)", text)
    ]
    numbers = set(re.findall(r"(?<![\w.])\d{7}(?!\d)", "\n".join(texts)))
    assert len(texts) > 30
    assert numbers.isdisjoint(export["eid"].astype(str))
