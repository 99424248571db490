"""IDs, visits, withdrawals and joins: each value goes to its own participant."""

import gzip

import numpy as np
import pandas as pd
import pytest

import smcca
from smcca.errors import DataError

LONG = """id,visit,age,family,score,stroke
1,baseline,30,A,1.5,no
1,year_2,,,2.5,
2,baseline,40,A,3.5,yes
2,year_2,,,4.5,
3,baseline,50,B,5.5,no
4,year_2,,C,6.5,
"""


def at(visit, **settings):
    return {"columns": "score", "filters": [{"column": "visit", "keep": visit}]} | settings


def scores(cohort, block="a"):
    return cohort.blocks[block]["score"].to_dict()


def test_a_filter_chooses_the_visit_in_every_long_table(load, write):
    other = write("id,visit,score\n1,year_2,0.1\n1,baseline,0.2\n5,baseline,0.3\n", "b.csv")
    blocks = {"a": {"file": write(LONG), "columns": "score"}, "b": {"file": other, "columns": "score"}}
    cohort = load(blocks=blocks, filters=[{"column": "visit", "keep": "baseline"}])
    assert (scores(cohort), scores(cohort, "b")) == ({1: 1.5, 2: 3.5, 3: 5.5}, {1: 0.2, 5: 0.3})
    with pytest.raises(DataError, match=r"blocks.a: The ID 1 is repeated .* rows 2 and 3.*`filters"):
        load(blocks=blocks)


def test_visits_can_be_blocks(load, write):
    settings = {"blocks": {"a": at("baseline"), "b": at("year_2")}, "groups": "family"}
    confounds = {"terms": "age", "filters": {"column": "visit", "keep": "baseline"}}
    cohort = load(write(LONG), **settings, confounds=confounds, filters=[{"column": "stroke", "drop": "yes"}])
    assert (scores(cohort), scores(cohort, "b")) == ({1: 1.5, 3: 5.5}, {1: 2.5, 4: 6.5})
    assert cohort.groups.to_dict() == {1: "A", 3: "B", 4: "C"}
    with pytest.raises(DataError, match=r"filters\.0: The ID 1 is repeated"):
        load(write(LONG), **settings, filters=[{"column": "score", "min": 2}])


def test_the_ledger_leads_from_those_listed_to_those_kept(load, write):
    cohort = load(write(LONG), at("baseline"))
    left = cohort.ledger.query("unit == 'participants'")["count"].sum()
    assert (cohort.origin.n_listed, left, len(cohort.ids)) == (4, 1, 3)


def test_withdrawals_and_filters_come_before_the_check_for_repeats(load, write):
    path = write("id,score,age\n1,1.5,30\n2,2.5,9\n2,3.5,9\n")
    assert scores(load(path, withdrawn=write("2\n", "w.txt"))) == {1: 1.5}
    assert scores(load(path, filters=[{"column": "age", "min": 18}])) == {1: 1.5}


@pytest.mark.parametrize(("listed", "cause"), [("x9\n", "matches nobody"), ("s1\nS2\n", "case differs")])
def test_a_withdrawal_list_that_misses_is_refused(load, write, listed, cause):
    with pytest.raises(DataError, match=cause):
        load(write("id,score\nS1,1\nS2,5\nS3,2\n"), withdrawn=write(listed, "w.txt"))


def test_a_setting_accepts_a_list_that_matches_nobody(load, write):
    cohort = load(write("id,score\n1,5\n"), withdrawn=write("9\n", "w.txt"), withdrawn_already_removed=True)
    assert scores(cohort) == {1: 5}


@pytest.mark.parametrize(
    "condition",
    [
        {"column": "scan", "drop": [880013, 880017, 880999]},
        {"column": "scan", "min": 880013, "max": 880037},
        {"column": "family", "drop": "F771"},
        {"column": "disease", "drop": "Huntington"},
    ],
)
def test_no_filter_writes_a_value_that_picks_out_a_few(load, write, condition):
    rows = "".join(
        f"{i},{i % 7}.5,{880000 + i},F77{i // 6},{'none' if i else 'Huntington'}\n" for i in range(200)
    )
    cohort = load(write("id,a,scan,family,disease\n" + rows), {"columns": "a"}, filters=[condition])
    written = cohort.ledger.to_csv() + str(cohort.notices)
    assert len(cohort.ids) < 200
    assert not any(secret in written for secret in ("880", "F77", "Huntington"))


def test_a_filter_on_a_common_value_names_it_and_matches_any_of_several_answers(load, write):
    path = write("id,a,ill\n" + "".join(f"{i},0.5,{['3|4', '4', '13'][i % 3]}\n" for i in range(30)))
    cohort = load(path, {"columns": "a"}, filters=[{"column": "ill", "drop": 3}])
    assert cohort.ledger[["count", "reason"]].to_numpy().tolist() == [
        [10, "Did not meet the filter: ill is not 3"]
    ]


def test_a_block_joins_files_side_by_side_and_one_under_another(load, write):
    files = [
        write("id,a\n1,1.5\n2,2.5\n", "north.csv"),
        write("ID;A\n3;3,5\n", "south.csv"),
        write("subject,b\n3,30\n1,10\n", "more.csv"),
    ]
    block = load(blocks={"a": {"file": files}}, id=["id", "subject"]).blocks["a"]
    np.testing.assert_array_equal(block.loc[[1, 2, 3], ["a", "b"]], [[1.5, 10], [2.5, np.nan], [3.5, 30]])
    with pytest.raises(DataError, match=r"north\.csv.*again\.csv.*different values"):
        load(blocks={"a": {"file": [files[0], write("id,a\n1,1.5\n2,9.5\n", "again.csv")]}})


def test_a_file_whose_participants_all_withdrew_leaves_gaps(load, write):
    files = [write("id,a\n1,1.5\n2,2.5\n"), write("id,b\n2,3.5\n", "b.csv")]
    block = load(files, withdrawn=write("2\n", "w.txt")).blocks["a"]
    np.testing.assert_array_equal(block, [[1.5, np.nan]])


def test_a_detection_limit_keeps_its_bound_in_joined_files_with_decimal_commas(load, write):
    files = [write("id;a\n1;<0,5\n2;2,5\n"), write("id;a\n2;2,50\n3;1,5\n", "b.csv")]
    np.testing.assert_allclose(load(files).blocks["a"]["a"], [0.5 / np.sqrt(2), 2.5, 1.5])


def test_confounds_come_from_several_files_with_logs(load, write):
    files = [write("id,bmi,a\n1,20,0.1\n2,30,0.2\n"), write("id,units,sex\n2,0,F\n1,4,M\n", "b.csv")]
    blocks = {"a": {"file": files[0], "columns": "a"}}
    terms = ["log(bmi)", "log(units+1)^2*bmi", "sex"]
    cohort = load(blocks=blocks, confounds={"file": files, "terms": terms}, compare="sex")
    expected = [[np.log(20), np.log(5) ** 2 * 20], [np.log(30), 0]]
    np.testing.assert_allclose(cohort.confounds.iloc[:, :2], expected)
    assert cohort.confounds["sex"].tolist() == cohort.others["sex"].tolist() == ["M", "F"]
    with pytest.raises(DataError, match=r"Use log\(units\+1\)"):
        load(blocks=blocks, confounds={"file": files, "terms": "log(units)"})


def test_design_and_other_variables_reach_the_cohort(load, write):
    path = write("id,stratum,unit,w,a,bmi,dx\n1,1,1,2.5,0.1,20,AD\n2,2,1,1.5,0.3,25,CN\n3,2,2,1,0.2,,CN\n")
    design = {"groups": ["stratum", "unit"], "strata": {"column": "stratum"}, "weights": {"column": "w"}}
    cohort = load(path, {"exclude": ["bmi", "dx"]}, **design, outcomes=["bmi", "dx"], compare=["dx", "unit"])
    assert list(cohort.blocks["a"]) == ["a"]
    assert (cohort.groups.nunique(), cohort.strata.nunique(), cohort.weights.tolist()) == (
        3,
        2,
        [2.5, 1.5, 1],
    )
    assert (cohort.origin.outcomes, cohort.origin.compare) == (["bmi", "dx"], ["dx", "unit"])
    assert cohort.others.dtypes.astype(str).tolist() == ["float64", "category", "category"]


def test_a_params_file_brings_its_transforms(write):
    write("id,a,b\n1,0.5,2.5\n2,0.1,1.5\n")
    text = "id: id\nfile: table.csv\ntransform: none\nn_resamples: 1e3\nblocks:\n"
    cohort = smcca.load_study(
        write(text + "  a: {columns: a, transform: rank-normal}\n  b: {columns: b}", "p.yaml")
    )
    assert cohort.transform == {"a": "rank-normal", "b": "none"}
    assert isinstance(cohort, smcca.Cohort)


@pytest.mark.parametrize(("ids", "kept"), [(["7", "12"], [7, 12]), (["007", "12"], ["007", "12"])])
def test_ids_keep_their_type(load, write, tmp_path, ids, kept):
    table = pd.DataFrame({"id": ids, "a": [0.5, 0.1]})
    assert load(write(table.to_csv(index=False))).blocks["a"].index.tolist() == kept
    table.to_parquet(tmp_path / "t.parquet")
    assert load(tmp_path / "t.parquet").blocks["a"].index.tolist() == ids


@pytest.mark.parametrize("name", ["Unnamed: 0", "X", "FID", "row_no", "scan_id", "copy"])
def test_bookkeeping_is_no_variable_unless_named(load, write, name):
    rng = np.random.default_rng(0)
    ids = rng.permutation(300) + 5_000
    values = {"scan_id": rng.permutation(300), "copy": ids}.get(name, np.arange(300))
    table = pd.DataFrame(
        {name: values, "id": ids, "x": rng.integers(20, 60, 300), "kept": np.arange(300) % 10}
    )
    path, filters = write(table.to_csv(index=False)), [{"column": "kept", "keep": 1}]
    cohort = load(path, filters=filters, confounds={"adjust": "as-given"})
    assert (list(cohort.blocks["a"]), list(cohort.confounds)) == (["x"], ["x"])
    assert name in cohort.ledger.to_csv()
    assert list(load(path, {"columns": name}).blocks["a"]) == [name]


@pytest.mark.parametrize("text", ['"","x"\n"s1",1.5\n"s2",2.5\n', '"x"\t"y"\n"s1"\t1.5\t0\n"s2"\t2.5\t0\n'])
@pytest.mark.parametrize("id_column", ["id", None])
def test_row_names_are_ids(load, write, text, id_column):
    assert load(write(text), id=id_column).blocks["a"]["x"].to_dict() == {"s1": 1.5, "s2": 2.5}


def test_one_file_needs_no_id_but_two_are_never_joined_on_row_numbers(load, write):
    assert scores(load(write("score\n1.5\n2.5\n"), id=None)) == {0: 1.5, 1: 2.5}
    with pytest.raises(DataError, match="Set `id`"):
        load(write("subject,score\n1,1.5\n1,2.5\n"), id=None)
    for text, message in [("score\n1.5\n", "Set `id`"), (",score\n0,1.5\n1,2.5\n", "counts the rows")]:
        blocks = {name: {"file": write(text, f"{name}.csv")} for name in "ab"}
        with pytest.raises(DataError, match=message):
            load(blocks=blocks, id=None)
    assert scores(load(blocks=blocks, id="")) == {0: 1.5, 1: 2.5}


@pytest.mark.parametrize("separator", ["\t", ",", " "])
def test_quotes_escaped_as_r_does_lose_no_row(load, write, separator):
    notes = [r"5'11\" tall", "ok", r"6'0\"", "a, b", r"6'1\"", "ok"]
    rows = [['"id"', '"note"', '"score"'], *([str(i), f'"{note}"', f"{i}.5"] for i, note in enumerate(notes))]
    path = write("".join(separator.join(row) + "\n" for row in rows))
    assert scores(load(path, {"columns": "score"})) == {i: i + 0.5 for i in range(6)}


def test_names_under_merged_cells_are_joined_to_them(load, write):
    block = load(write("id,Visit 1,,Visit 2,\n,sbp,dbp,sbp,dbp\n1,120,80,121,81\n")).blocks["a"]
    assert block.loc[1].to_dict() == {
        "Visit 1 sbp": 120,
        "Visit 1 dbp": 80,
        "Visit 2 sbp": 121,
        "Visit 2 dbp": 81,
    }


def test_other_containers_are_read(load, write, tmp_path):
    table = pd.DataFrame({"score": [1.5, 2.5], "größe": [0.5, 0.1]}, pd.RangeIndex(1, 3, name="id"))
    (tmp_path / "parts").mkdir()
    for i in (1, 2):
        table.reset_index().iloc[i - 1 : i].to_parquet(tmp_path / "parts" / f"{i}.parquet")
    table.to_parquet(tmp_path / "range.parquet")
    table.to_stata(tmp_path / "utf8.dta", version=118)
    write(gzip.compress(table.to_csv().encode("cp1252")), "T.CSV.GZ")
    for name in ("parts", "range.parquet", "utf8.dta", "T.CSV.GZ"):
        pd.testing.assert_frame_equal(load(tmp_path / name, encoding="cp1252").blocks["a"], table)


@pytest.mark.parametrize("size", [3, 4])
def test_palms_matrix_is_read_either_way_round(write, size):
    matrix = np.array([[1, 2, 3, 4], [2, 1, 4, 3], [4, 2, 1, 3], [1, 3, 2, 4]])[:size].T
    for saved in (matrix, matrix.T):
        path = write(pd.DataFrame(saved).to_csv(index=False, header=False))
        np.testing.assert_array_equal(smcca.read_permutations(path), matrix)
    path = write(pd.DataFrame(matrix, list("abcd")).to_csv(index_label="id"))
    assert smcca.read_permutations(path, "id").loc["b"].tolist() == matrix[1].tolist()


def test_a_confound_that_is_an_id_is_named(load, write):
    path = write("id,a,scan\n" + "".join(f"{i},0.{i},S{i}\n" for i in range(60)))
    with pytest.raises(DataError, match=r"'scan'.*looks like an ID"):
        load(path, {"columns": "a"}, confounds=["scan"])
