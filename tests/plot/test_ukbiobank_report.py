import base64
import json
import re

import numpy as np
import pytest
from pydantic import ValidationError

from smcca.analysis.ukbiobank.pairs import analyse_pairs, fit_together, holm
from smcca.data.load import load_study
from smcca.data.synthetic import synthetic_export
from smcca.runner.schemas.ukbiobank import Settings
from smcca.sweep import Sweep

BLOCKS = {
    "food": {"fields": [20614, 20676, 20687, 20715, 20718]},
    "nmr": {"fields": [23406, 23444, 23450, 23451, 23457]},
    "eyes": {"fields": [5084, 5085, 5086]},
}
QUICK = {"methods": ["mean"], "n_splits": 2, "n_resamples": 199}


@pytest.fixture(scope="module")
def export():
    table = synthetic_export(3000)
    fields = "|".join(str(field) for block in BLOCKS.values() for field in block["fields"])
    return table[[*table.columns[:11], *table.filter(regex=f"^({fields})-")]]


def test_holm_equals_its_definition():
    p = [0.04, 0.001, 0.9, 0.011, 0.011]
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


def test_sub_studies_that_never_meet_leave_the_other_pairs_standing(export, tmp_path):
    apart = export.copy()
    apart.loc[apart.filter(regex="^234").notna().any(axis=1), apart.filter(regex="^508").columns] = np.nan
    apart.to_parquet(tmp_path / "export.parquet")
    settings = Settings.model_validate({"file": tmp_path / "export.parquet", "blocks": BLOCKS} | QUICK)
    study = load_study(settings)

    pairs, (problem,) = analyse_pairs(study, settings, Sweep(1, progress=False))
    together, (notice,) = fit_together(study, settings)

    assert [pair.blocks for pair in pairs] == [("food", "nmr"), ("food", "eyes")]
    assert problem.startswith("nmr with eyes was not analysed")
    assert together.model.solution.sides == ("food", "nmr")
    assert "leave out eyes" in notice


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
