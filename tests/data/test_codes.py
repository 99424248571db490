"""Codes for missing, detection limits and categories are never taken for amounts."""

import json

import numpy as np
import pandas as pd
import pytest

import smcca
from smcca.data.sentinels import Suspects
from smcca.errors import DataError


def suspects(**columns):
    found = Suspects()
    for name, values in columns.items():
        found.look(name, np.asarray(values, float))
    return found.codes()


def tally(counts):
    return np.repeat(list(counts), list(counts.values()))


def lines_of(error):
    return {
        key: json.loads(value)
        for key, _, value in (line.partition(": ") for line in str(error.value).splitlines())
        if key in ("missing_codes", "not_missing")
    }


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([0, 3000, -999], [-999]),
        ([-3.5, 2.5, -99], [-99]),
        (np.float32([1.5, 3, -99.9]), [-99.9]),
        ([1, 5, 7777, 9999], [7777, 9999]),
        (tally({0: 2000, 1: 600, 2: 200, 3: 100, 7: 1, 9: 2}), [7, 9]),
        (tally({-999: 3, 0: 200, 1: 60, 2: 40, 3: 40, 9: 1}), [-999, 9]),
        (tally({1: 50, 2: 60, 3: 70, 4: 60, 5: 50, 7: 1}), [7]),
        (tally({0: 2900, 1: 100, 9: 15}), [9]),
        (tally({-1: 2, 1: 50, 2: 60, 3: 70}), [-1]),
        (tally({-1: 20} | dict.fromkeys(range(12), 30)), [-1]),
        (tally(dict.fromkeys(range(20, 81), 9) | {99: 12}), [99]),
        (tally(dict.fromkeys(range(20, 81), 50) | {99: 1}), []),
        (tally(dict.fromkeys(range(-2, 3), 50)), []),
        (tally(dict.fromkeys(range(1, 10), 50)), []),
        (tally(dict.fromkeys([1, 3, 5, 7, 9], 50)), []),
        (tally(dict.fromkeys([0, 1, 2, 3, 4, 5, 7], 50)), []),
        (tally({0: 4000, 1: 90, 2: 20, 3: 4, 8: 1}), []),
        (tally({-3: 2, -2: 6, -1: 15} | dict.fromkeys(range(24), 30)), []),
        ([-12, -9, 4], []),
        ([4, 3, -1], []),
        ([np.nan], []),
    ],
)
def test_only_codes_that_stand_apart_are_suspect(values, codes):
    assert suspects(a=values).get("a", []) == codes


def test_a_code_on_one_item_is_suspect_on_the_others_of_its_scale():
    clear, faint = tally({0: 200, 1: 60, 2: 40, 3: 40, 9: 1}), tally({0: 330, 1: 8, 2: 2, 9: 1})
    assert suspects(a=faint, b=faint) == {}
    assert suspects(a=faint, b=faint, c=faint) == {"a": [9], "b": [9], "c": [9]}
    assert suspects(faint=faint, clear=clear, count=[0, 2, 3, 5, 9]) == {"faint": [9], "clear": [9]}


@pytest.mark.parametrize("n", [100, 3_000])
def test_thousands_of_ordinary_counts_hold_no_suspect(n):
    rng = np.random.default_rng(0)
    mean, size = np.exp(rng.uniform(-3, 6, 2_000)), np.exp(rng.uniform(-2.5, 3, 2_000))
    counts = rng.negative_binomial(size, size / (size + mean), (n, 2_000))
    assert suspects(**{str(j): column for j, column in enumerate(counts.T)}) == {}


def test_a_run_stops_once_and_either_line_lets_it_go_on(load, write):
    table = pd.DataFrame({"q": tally({0: 40, 1: 30, 2: 30, 3: 30, 7: 1, 9: 1})}).rename_axis("id")
    table = table.assign(age=[-999, *np.arange(131) % 50], weight=[2.5] * 131 + [9999], note=[-5] + [1] * 131)
    path = write(table.to_csv())
    settings = {"block": {"columns": "q"}, "confounds": "age", "weights": "weight", "missing_codes": [-5]}
    with pytest.raises(DataError, match="look like codes") as error:
        load(path, **settings)
    lines = lines_of(error)
    assert lines["not_missing"] == {"q": [7, 9], "age": [-999], "weight": [9999]}
    blanked = load(path, **settings | {"missing_codes": lines["missing_codes"]})
    assert (blanked.blocks["a"]["q"].max(), blanked.confounds["age"].min(), blanked.weights.max()) == (
        3,
        0,
        2.5,
    )
    assert lines["missing_codes"]["*"] == ["-5"]
    assert load(path, **settings, not_missing=lines["not_missing"]).blocks["a"]["q"].max() == 9


def test_a_code_cannot_pass_a_filter(load, write):
    with pytest.raises(DataError, match="999"):
        load(
            write("id,a,age\n1,1,30\n2,5,999\n3,2,41\n"),
            {"columns": "a"},
            filters={"column": "age", "min": 18},
        )


def test_in_nhanes_only_the_depression_screen_has_suspects(load, shared):
    folder = shared / "data" / "nhanes-2011"
    for path in sorted(set(folder.glob("*.csv")) - {folder / "labels.csv", folder / "depression_raw.csv"}):
        assert not load(path, id="SEQN").blocks["a"].empty
    with pytest.raises(DataError) as error:
        load(folder / "depression_raw.csv", id="SEQN")
    codes = lines_of(error)["missing_codes"]
    assert (load(folder / "depression_raw.csv", id="SEQN", missing_codes=codes).blocks["a"].max() == 3).all()


def test_single_precision_matches_codes_and_bounds(load, tmp_path):
    table = pd.DataFrame({"id": [1, 2, 3], "hba1c": [5.1, 6.4, 6.5], "x": [1.5, -99.9, 2.5]})
    table.astype("float32").to_stata(tmp_path / "t.dta", write_index=False)
    cohort = load(tmp_path / "t.dta", missing_codes=[-99.9], filters=[{"column": "hba1c", "max": 6.4}])
    np.testing.assert_array_equal(cohort.blocks["a"]["x"], [1.5, np.nan])


def test_values_beyond_a_detection_limit_are_tied_beyond_all_others(load, write):
    path = write("id,a\n1,0.2\n2,<0.5\n3,< 0.1\n4,<LOD\n5,ND\n6,-999\n7,3\n8,>2\n")
    cohort = load(path, missing_codes=[-999], below_limit=["ND"])
    values = cohort.blocks["a"]["a"]
    assert values[[2, 3, 4, 5]].tolist() == [pytest.approx(0.1 / np.sqrt(2))] * 4
    assert values[8] > values[7] == 3
    assert cohort.ledger.set_index("reason")["count"].filter(like="detection limit").tolist() == [4, 1]
    with pytest.raises(DataError, match="-999"):
        load(path, below_limit=["ND"])


def test_text_and_declared_codes_in_a_block_are_categories(load, write):
    path = write("id,group,centre,health\n1,AD,10,good\n2,cn,2,poor\n3,CN,2,Good\n4,CN,-9,\n")
    settings = {"missing_codes": [-9], "levels": {"health": ["poor", "fair", "good"]}}
    block = load(path, {"categorical": "centre", "ordered": "health"}, **settings).blocks["a"]
    assert block["group"].tolist() == ["AD", "CN", "CN", "CN"]
    assert block["centre"].cat.categories.tolist() == ["2", "10"]
    assert block["health"].cat.codes.tolist() == [2, 0, 2, -1]
    assert [block[name].cat.ordered for name in block] == [False, False, True]


def test_levels_name_codes_in_their_order_for_every_part(load, write):
    path = write("id,a,sex\n1,0.5,1\n2,0.1,2.0\n3,0.3,1\n4,0.2,3\n")
    settings = {"block": {"columns": "a"}, "confounds": "sex", "compare": "sex"}
    with pytest.raises(DataError, match="row 5: '3' is not among its `levels`"):
        load(path, **settings, levels={"sex": {2: "Women", 1: "Men"}})
    levels = {"sex": {2: "Women", 1: "Men", 3: "Other"}}
    cohort = load(path, **settings, levels=levels, filters=[{"column": "sex", "drop": "Other"}])
    for column in (cohort.confounds["sex"], cohort.others["sex"]):
        assert column.tolist() == ["Men", "Women", "Men"]
        assert column.cat.categories.tolist() == ["Women", "Men"]


def test_settings_by_column_reach_a_confound_by_its_short_name(load, write):
    path = write("id,a,V7\n1,0.5,30\n2,0.1,45\n3,0.3,0\n")
    confounds = {"terms": "age", "names": {"age": "V7"}}
    cohort = load(path, {"columns": "a"}, confounds=confounds, missing_codes={"age": [0]})
    np.testing.assert_array_equal(cohort.confounds["age"], [30, 45, np.nan])


def test_parquet_keeps_a_pandas_categorical(load, tmp_path):
    table = pd.DataFrame({"id": [1, 2, 3], "site": pd.Categorical([3, 1, 3])})
    table["dose"] = pd.Categorical(["low", "high", "low"], ["low", "high"], ordered=True)
    table["stage"] = pd.Categorical([2, 1, 3], ordered=True)
    table.to_parquet(tmp_path / "t.parquet")
    block = load(tmp_path / "t.parquet").blocks["a"]
    assert block["stage"].tolist() == [2, 1, 3]
    assert (block["site"].tolist(), block["site"].cat.ordered) == (["3", "1", "3"], False)
    assert (block["dose"].cat.codes.tolist(), block["dose"].cat.ordered) == ([0, 1, 0], True)


def test_text_that_a_block_takes_unasked_gets_a_notice(load, write):
    path = write("id,a,remarks\n1,0.5,late\n2,0.1,\n")
    assert "remarks" in load(path).notices[0]
    assert load(path, {"categorical": "remarks"}).notices == []


def test_a_study_wide_setting_may_name_a_column_of_a_block_that_is_not_read(write):
    blocks = {name: {"file": write(f"id,{name}\n1,0.5\n", f"{name}.csv")} for name in "ab"}
    spec = smcca.StudySpec(id="id", blocks=blocks, missing_codes={"b": [9]})
    assert list(smcca.load_study(spec.only(["a"])).blocks) == ["a"]
    with pytest.raises(DataError, match="no column 'c'"):
        smcca.load_study(spec.model_copy(update={"missing_codes": {"c": ["9"]}}))
