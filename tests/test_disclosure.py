"""Plant identifiers, rare levels and small counts in a study and its params; find none in what may leave."""

import json
import re
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

import smcca
from smcca.runner.folder import files_in
from smcca.runner.params import plan_runs
from smcca.runner.run import Workplace, make_report

N = 403
FIRST_ID = 7_351_000
VALUE = 4817.37  # one person's
RARE = "Zzyzx"  # a level that a few people have
PLANTS = [
    "block",
    "gaps",
    "confounds",
    "sites",
    "strata",
    "outcomes",
    "compare",
    "drop",
    "keep",
    "max",
    "withdrawn",
]
QUICK = {"n_components": 1, "n_bootstrap": 0}
NOTEBOOKS = {
    "cohort": QUICK
    | {"x": ["a"], "y": ["b", "c"], "n_resamples": 19, "stability": False, "save_model": True},
    "ukbiobank": QUICK | {"n_resamples": 59, "methods": ["mean"], "n_splits": 2},
    "replication": {"model": "model.npz"},
}
UNUSED = {"ukbiobank": ["sites", "outcomes", "compare"], "replication": ["outcomes", "compare"]}
# A count near N that is not rounded; not a page number in a reference.
EXACT = re.compile(r"(?<![\w.,:-])(?<!Report )(?:3\d[1-9]|40[1-9])(?:\.0)?(?![\w-]|\.\d)")
COUNT = re.compile(
    r"(?<![\w.,<–-])(?<!mode )[1-4] (?:held-out )?(?:participants?|people|persons?|rows?|cells?|IDs?)\b"  # noqa: RUF001
)


def write_study(folder, notebook, plants, few, seed):
    """Each plant concerns `few` people. Return the params file."""
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(index=pd.Index(FIRST_ID + rng.permutation(900)[:N], name="id"))
    shared = rng.normal(size=N)

    def some():
        return people.index[rng.choice(N, few, replace=False)]

    for name in ("a1", "a2", "b1", "b2", "c1", "score"):
        people[name] = shared + rng.normal(size=N)
    people["skewed"], people["age"] = np.exp(1.5 * (shared + rng.normal(size=N))), rng.uniform(40, 70, N)
    people.loc[people.index[0], ["skewed", "age"]] = VALUE
    people["number"] = people.index
    people["record"] = [f"NHS{number}" for number in people.index]
    for name in ("diagnosis", "ethnicity", "centre", "stratum", "status", "arm"):
        people[name] = rng.choice(["north", "south", "west"], N)
        people.loc[some(), name] = RARE
    people.loc[some(), "age"] = np.nan
    if "gaps" in plants:
        people.loc[some(), "c1"] = people.loc[some(), ["a1", "a2", "skewed"]] = np.nan
    people.to_csv(folder / "people.csv")
    (folder / "withdrawn.txt").write_text("\n".join(map(str, [*some(), FIRST_ID + 999])))
    filters = {
        "drop": {"column": "record", "drop": list(people.record[some()])},
        "keep": {"column": "record", "keep": list(people.record.drop(some()))},
        "max": {"column": "number", "max": int(people.index.sort_values()[-few - 1])},
    }
    optional = {
        "sites": "centre",
        "strata": "stratum",
        "outcomes": ["score", "status"],
        "compare": "arm",
        "withdrawn": str(folder / "withdrawn.txt"),
    }
    coded = {"columns": ["b1", "b2", "diagnosis"], "categorical": ["diagnosis"]}
    params = {
        "notebook": notebook,
        "id": "id",
        "file": str(folder / "people.csv"),
        "blocks": {
            "a": {"columns": ["a1", "a2", "skewed"]},
            "b": coded if "block" in plants else {"columns": ["b1", "b2"]},
            "c": {"columns": ["c1"]},
        },
        "confounds": {"terms": ["age", "ethnicity"] if "confounds" in plants else ["age"]},
        "filters": [each for name, each in filters.items() if name in plants],
        **NOTEBOOKS[notebook],
    } | {key: value for key, value in optional.items() if key in plants}
    if notebook != "replication":
        params["missing_confounds"] = "keep" if seed % 2 else "drop"
    params = {key: value for key, value in params.items() if key not in UNUSED.get(notebook, [])}
    (folder / "study.yaml").write_text(yaml.safe_dump(params))
    return folder / "study.yaml", people


def contents(path):
    """A file's text, less what is encoded or is geometry, and the numbers in a saved model."""
    if not zipfile.is_zipfile(path):
        encoded = r'base64,[\w+/=\s]+|sha256:\w+| (d|x|y|width|height|viewBox|transform)="[^"]*"'
        return re.sub(encoded, " ", path.read_text("utf-8")), []
    arrays = list(np.load(path).values())
    text = " ".join(str(a.tobytes() if a.dtype == np.uint8 else a.tolist()) for a in arrays)
    return text, np.concatenate([array.ravel() for array in arrays if array.dtype.kind == "f"])


def small_counts_in_tables(folder):
    for path in folder.glob("tables/*.csv"):
        table = pd.read_csv(path, dtype=str)
        counts = table.filter(regex=r"(?i)^n$|participants|people|overlap|count|included|excluded")
        yield from ((path.name, name) for name in counts if counts[name].str.match(r"[1-4]($| \()").any())


def save_model_of_others(folder, plants, seed):
    """A model that has met none of this study's rare levels."""
    (folder / "others").mkdir()
    params, _ = write_study(folder / "others", "cohort", plants - {"withdrawn"}, 0, seed + 100)
    analysis = smcca.analyse(smcca.load_study(params), ["a"], ["b", "c"], smcca.CCA(1))
    smcca.save_model(analysis.model, folder / "model.npz")


@settings(max_examples=3, phases=[Phase.explicit, Phase.generate], suppress_health_check=list(HealthCheck))
@given(
    notebook=st.sampled_from(list(NOTEBOOKS)),
    plants=st.sets(st.sampled_from(PLANTS), min_size=3),
    few=st.integers(1, 4),
    seed=st.integers(0, 99),
)
@example(notebook="cohort", plants=set(PLANTS), few=3, seed=1)
@example(notebook="ukbiobank", plants=set(PLANTS), few=3, seed=1)
@example(notebook="replication", plants=set(PLANTS), few=3, seed=1)
def test_nothing_planted_reaches_the_folder_or_can_be_restored_from_it(notebook, plants, few, seed):
    with tempfile.TemporaryDirectory(prefix="secret") as name:
        params, people = write_study(Path(name), notebook, plants, few, seed)
        if notebook == "replication":
            save_model_of_others(Path(name), plants, seed)
        (run,) = plan_runs(str(params))
        make_report(run, run.settings(), Workplace(Path(name, "reports"), jobs=1))
        folder = Path(name, "reports/study")
        planted = re.compile(
            rf"(?<![\d.])7,?351,?\d\d\d|(?<![\d.])4,?817(\.[34]|\b)|{RARE}|{Path(name).name}"
        )
        leaks = list(small_counts_in_tables(folder))
        assert {"report.html", f"{notebook}.ipynb"} <= set(files_in(folder))
        assert (folder / "model.npz").exists() == (notebook == "cohort")
        hidden = "<5" in (folder / "tables/participant-flow.csv").read_text("utf-8")
        for file in files_in(folder):
            text, numbers = contents(folder / file)
            found = [*planted.finditer(text), *COUNT.finditer(text)]
            if hidden and file != "model.npz":
                found += EXACT.finditer(text)
            leaks += [(file, text[max(each.start() - 60, 0) : each.end() + 40]) for each in found[:3]]
            own = np.intersect1d(numbers, people.select_dtypes(float))
            leaks += [(file, value) for value in own[:3]]
        counts = json.loads((folder / "results.json").read_text("utf-8"))["n"]
        assert leaks + [key for key, count in counts.items() if count in (1, 2, 3, 4)] == []
