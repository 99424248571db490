import numpy as np
import pandas as pd
import pyreadstat
import pytest

import smcca
from smcca.data.facts import PRESETS
from smcca.data.spec import field_numbers
from smcca.data.ukbiobank.codes import coding_of, fields
from smcca.data.ukbiobank.names import parse_name
from smcca.errors import DataError
from tests.data.export import synthetic_export

FIELDS = {name: field_numbers(*b["fields"]) for name, b in PRESETS["blocks"].items() if "fields" in b}
STUDY = {
    "id": None,
    "blocks": {"food": {"fields": "20600-20607"}, "brain": {"fields": ["25488-25492"], "instance": 2}},
    "confounds": {"preset": "ukb"},
}


def rap(column):
    once = column.field in (31, 189, 22189) or 20600 <= column.field <= 20749
    return "" if once else f"_i{column.instance}"


SPELLINGS = {
    "ukbconv csv": ("eid", str),
    "ukbconv r": ("f.eid", lambda c: "f.{}.{}.{}".format(*c)),
    "ukbtools": ("eid", lambda c: "some_title_f{}_{}_{}".format(*c)),
    "read.csv": ("eid", lambda c: "X{}.{}.{}".format(*c)),
    "Stata": ("n_eid", lambda c: "n_{}_{}_{}".format(*c)),
    "Table Exporter": ("eid", lambda c: f"p{c.field}{rap(c)}"),
    "extract_dataset": ("participant.eid", lambda c: f"participant.p{c.field}{rap(c)}"),
    "titles": ("Participant ID", lambda c: fields()[c.field].title + rap(c).replace("_i", " | Instance ")),
}
FORMATS = {
    "csv.gz": lambda table, path: table.to_csv(path, index=False, quoting=1),
    "tab": lambda table, path: table.to_csv(path, index=False, sep="\t", na_rep="NA"),
    "txt": lambda table, path: table.to_csv(path, index=False, sep=" ", na_rep="."),
    "csv": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
    "parquet": lambda table, path: table.to_parquet(path),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "dta": lambda table, path: table.to_stata(path, write_index=False),
    "sav": lambda table, path: pyreadstat.write_sav(table, path),
    "xpt": lambda table, path: pyreadstat.write_xport(table, path),
}


@pytest.fixture(scope="module")
def export():
    table = synthetic_export(200)
    return table[[*table.columns[:11], *table.filter(regex="^(2060|2548|2549)")]]


@pytest.fixture(scope="module")
def reference(load):
    return load(example="synthetic-ukbiobank", synthetic_participants=200, **STUDY)


def respell(export, spelling):
    id_column, spell = SPELLINGS[spelling]
    return export.rename(columns=lambda name: id_column if name == "eid" else spell(parse_name(name)[0]))


def assert_same(study, reference):
    for name, block in reference.blocks.items():
        pd.testing.assert_frame_equal(study.blocks[name], block, check_names=False, rtol=1e-13)
    pd.testing.assert_frame_equal(study.confounds, reference.confounds, check_names=False, rtol=1e-13)
    assert study.labels == reference.labels
    pd.testing.assert_frame_equal(study.ledger, reference.ledger)
    fits = [smcca.CCA(2).fit(*s.blocks.values(), confounds=s.confounds) for s in (study, reference)]
    np.testing.assert_allclose(fits[0].correlations_, fits[1].correlations_, rtol=1e-9)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_result(load, export, reference, tmp_path, spelling):
    respell(export, spelling).to_csv(tmp_path / "ukb.csv", index=False)
    assert_same(load(tmp_path / "ukb.csv", **STUDY), reference)


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_gives_the_same_result(load, export, reference, tmp_path, suffix):
    FORMATS[suffix](respell(export, "Stata"), tmp_path / f"ukb.{suffix}")
    assert_same(load(tmp_path / f"ukb.{suffix}", **STUDY), reference)


def test_labels_give_the_same_result_as_codes(load, export, reference, tmp_path):
    labelled = export.astype(object)
    for name in export.columns[1:]:
        if fields()[field := parse_name(name)[0].field].categorical:
            labels = {float(code): label for code, label in coding_of(field).labels.items()}
            labelled[name] = labelled[name].map(lambda code, labels=labels: labels.get(code, code))
    assert {"Female", "18,000 to 30,999", "Prefer not to answer"} <= set(labelled.to_numpy().ravel())
    respell(labelled, "titles").to_csv(tmp_path / "ukb.csv", index=False)
    assert_same(load(tmp_path / "ukb.csv", **STUDY), reference)


def test_food_preferences_as_labels_give_their_scale(load, write):
    cells = ["Extremely dislike", "4", "neither like nor dislike", "Never tried", "Do not wish to answer"]
    block = load(write(pd.DataFrame({"20600-0.0": cells}).to_csv(index_label="eid")), id=None).blocks["a"]
    np.testing.assert_array_equal(block["20600-0.0"], [1, 4, 5, np.nan, np.nan])


def test_negative_codes_depend_on_the_field(load, write):
    columns = {
        "1289-0.0": ([-1, -3, -10], [np.nan, np.nan, 0.5]),  # vegetables a day
        "2804-0.0": ([-11, -1, 40], [np.nan, np.nan, 40]),  # age when the pill was last taken
        "3710-0.0": ([-6, 28, 30], [np.nan, 28, 30]),  # days in a menstrual cycle
        "20442-0.0": ([-999, 2, 1], [np.nan, 2, 1]),  # periods of depression
        "864-0.0": ([-2, -1, 7], [0, np.nan, 7]),  # days of walking
        "20600-0.0": ([-121, -818, 9], [np.nan, np.nan, 9]),
        "32221-0.0": ([-997, 400000, 5000], [np.nan, 400000, 5000]),  # a home's coordinate
        "22189-0.0": ([-1, -3, -7], [-1, -3, -7]),  # Townsend
        "5084-0.0": ([-1, -3, -10], [-1, -3, -10]),  # spherical power
        "999001-0.0": ([-1, -818, 4], [np.nan, np.nan, 4]),  # newer than the catalogue
        "999002-0.0": ([-1, -2.5, 4], [-1, -2.5, 4]),
    }
    table = pd.DataFrame({name: stored for name, (stored, _) in columns.items()})
    block = load(write(table.to_csv(index_label="eid")), id=None).blocks["a"]
    np.testing.assert_array_equal(block.T, [meant for _, meant in columns.values()])


VISITS = """eid,p31,p54_i0,p4080_i0_a0,p4080_i0_a1,p4080_i2_a0,p4080_i2_a1
1,0,11010,120,130,140,
2,1,11011,,,110,100
"""


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({"instance": 0, "array": 1}, {"4080-0.1": [130, np.nan]}),
        ({"instance": 2, "array": "all"}, {"4080-2.0": [140, 110], "4080-2.1": [np.nan, 100]}),
        ({"instance": [0, 2], "array": "mean"}, {"4080-0.mean": [125, np.nan], "4080-2.mean": [140, 105]}),
    ],
)
def test_instance_and_array_choose_the_readings(load, write, choice, expected):
    study = load(write(VISITS), {"fields": 4080} | choice, id=None)
    pd.testing.assert_frame_equal(
        study.blocks["a"].reset_index(drop=True), pd.DataFrame(expected, dtype=float)
    )
    assert len(set(study.labels.values())) == len(expected)


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"fields": 4080}, "instances 0 and 2. Choose with `instance`"),
        ({"fields": 4080, "instance": 0}, "Set `array`"),
        ({"fields": 4080, "instance": 1}, "only at instance 0 and 2"),
        ({"fields": 4079}, "no column of UK Biobank field 4079"),
        ({"columns": "4080"}, "Name one: 4080-0.0"),
    ],
)
def test_an_unclear_choice_of_fields_is_refused(load, write, block, message):
    with pytest.raises(DataError, match=message):
        load(write(VISITS), block, id=None)


def test_categorical_fields_are_categories_and_filters_take_labels_or_codes(load, write):
    settings = {"id": "eid", "confounds": {"terms": ["centre", "31"], "names": {"centre": "f.54.0.0"}}}
    study = load(write(VISITS), {"columns": "4080-2.0"}, **settings)
    assert study.confounds.to_numpy().tolist() == [["Leeds", "Female"], ["Bristol", "Male"]]
    for male in ("Male", 1):
        study = load(write(VISITS), {"columns": "4080-2.0"}, filters=[{"column": 31, "keep": male}], id=None)
        assert study.blocks["a"].index.tolist() == [2]


def test_ethnicity_comes_from_the_first_visit_with_an_answer(load, export, tmp_path):
    table = export.head(4).assign(
        **{"21000-0.0": [1001, -3, 3001, np.nan], "21000-2.0": [np.nan, 1001, 1001, -1]}
    )
    table.rename(columns={"22189-0.0": "189-0.0", "22688-2.0": "20074-2.0"}).to_parquet(
        tmp_path / "t.parquet"
    )
    confounds = load(tmp_path / "t.parquet", **STUDY).confounds
    np.testing.assert_array_equal(confounds["white_british"], [1, 1, 0, np.nan])
    np.testing.assert_array_equal(confounds["townsend"], table["22189-0.0"])


def test_a_preset_says_how_many_of_its_fields_are_absent(load, export, write):
    study = load(write(export.to_csv(index=False)), {"preset": "ukb-food-preferences"}, id=None)
    assert study.notices == ["table.csv lacks 140 of the 150 fields of a."]


def test_other_studies_names_are_not_taken_for_fields(load, write):
    study = load(write("Participant ID,p31,p738,Weight,a,b\n1,-1,-3,70,1,2\n"), id="Participant ID")
    assert study.blocks["a"].iloc[0].to_dict() == {"p31": -1, "p738": -3, "Weight": 70, "a": 1, "b": 2}


def test_the_synthetic_export_has_the_papers_overlaps(load):
    blocks = {name: {"preset": name, "fields": FIELDS[name][:6]} for name in FIELDS}
    study = load(example="synthetic-ukbiobank", synthetic_participants=46_471, blocks=blocks)
    dmri, food, nmr, eyes = (block.notna().any(axis=1) for block in study.blocks.values())
    assert study.origin.synthetic
    assert (dmri & food).mean() == pytest.approx(0.77, abs=0.005)
    assert (nmr & eyes).mean() == pytest.approx(0.055, abs=0.005)


def test_the_synthetic_export_links_only_what_was_planted(load):
    blocks = {"nmr": {"fields": "23400-23459"}, "eyes": {"preset": "ukb-refractometry"}}
    study = load(
        example="synthetic-ukbiobank",
        synthetic_participants=40_000,
        blocks=blocks,
        confounds={"preset": "ukb"},
    )
    model = smcca.CCA(1, missing="mean", rows="complete-blocks")
    assert (
        abs(smcca.cross_validate(model, *study.blocks.values(), confounds=study.confounds).correlations[0])
        < 0.07
    )


def test_the_catalogue_and_presets_agree_with_the_showcase_extract(shared):
    listed = pd.read_csv(shared / "data" / "ukbiobank" / "fields.csv", index_col="field_id")
    for preset in FIELDS:
        rows = listed.loc[FIELDS[preset]]
        assert rows["group"].nunique() == 1
        assert rows["instance_min"].eq(PRESETS["blocks"][preset]["instance"][0]).all()
        assert not rows["title"].str.contains("unreliable|device|Duration|best|irregular").any()
    for number, row in listed.query("value_type != 41").iterrows():
        assert fields()[number].title == " ".join(row["title"].split())
        if pd.notna(codes := row["funpack_na_values"]):
            assert coding_of(number).no_answer >= set(codes.split(","))


@pytest.mark.parametrize("name", ["ukbconv_csv_header_only.csv", "ukbconv_r_header_only.tab"])
def test_every_column_of_a_real_header_is_understood(shared, name):
    from smcca.data.tables import open_table

    header = open_table(shared / "data" / "ukbiobank" / name, ["eid", "f.eid"]).header
    assert len(header) > 30
    assert all(len(parse_name(name)) == 1 for name in header[1:])


def test_ukbwranglrs_dummy_export_reads_as_in_pandas(load, shared):
    path = shared / "data" / "ukbiobank" / "ukbwranglr_dummy_ukb_main.tsv"
    block = load(path, {"fields": [4080], "instance": 0, "array": "mean"}, id=None).blocks["a"]
    expected = pd.read_csv(path, sep="\t").filter(like="4080-0").mean(axis=1)
    np.testing.assert_allclose(block["4080-0.mean"], expected)


@pytest.mark.parametrize(
    ("field", "least_to_most", "off_the_scale"),
    [
        (1687, [1, 3, 2], -1),  # thinner, average, plumper
        (1100, [1, 2, 3, 4], 5),  # does not drive on the motorway
        (1558, [6, 5, 1], -3),
        (1210, [2, 1], -1),  # snoring: no, yes
        (21048, [-600, -601, -602], -818),
        (21057, [-600, -601, -602], -818),
        (4041, [0, 1], -2),
    ],
)
def test_higher_means_more_whether_codes_or_labels_were_exported(
    load, write, field, least_to_most, off_the_scale
):
    codes = [*least_to_most, off_the_scale]
    blocks = [
        load(write(pd.DataFrame({f"p{field}_i0": cells}).to_csv(index_label="eid")), id=None).blocks["a"]
        for cells in (codes, [coding_of(field).labels[str(code)] for code in codes])
    ]
    *scale, off = blocks[0].iloc[:, 0]
    assert (np.diff(scale) > 0).all()
    assert np.isnan(off)
    pd.testing.assert_frame_equal(*blocks)


def test_a_coding_with_no_known_order_is_a_category(load, write):
    block = load(
        write("eid,1418-0.0,29000-0.0\n1,4,1\n2,1,2\n3,-3,1\n"), {"columns": "1418"}, id=None
    ).blocks["a"]
    assert block.iloc[:, 0].cat.categories.tolist() == ["Full cream", "Soya"]
    assert block.iloc[:, 0].isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    "text",
    [
        "eid,p21001_i0,p6150_i0\n1,20,3|4\n2,21,4\n3,22,-7\n4,23,-3\n",
        'eid,p21001_i0,p6150_i0\n1,20,"[3,4]"\n2,21,[4]\n3,22,[-7]\n4,23,[-3]\n',
        "eid,21001-0.0,6150-0.0,6150-0.1\n1,20,4,3\n2,21,4,\n3,22,-7,\n4,23,-3,\n",
        "eid,p21001_i0,p6150_i0\n1,20,Stroke|High blood pressure\n2,21,High blood pressure\n"
        "3,22,None of the above\n4,23,Prefer not to answer\n",
    ],
)
def test_several_answers_give_indicators_and_a_filter_matches_any(load, write, text):
    cohort = load(write(text), {"fields": 6150, "array": "mean"}, id=None)
    np.testing.assert_array_equal(cohort.blocks["a"], [[1, 1], [0, 1], [0, 0], [np.nan, np.nan]])
    assert cohort.label(cohort.blocks["a"].columns[0]).endswith("by doctor: Stroke")
    for column, stroke in [("6150", 3), ("6150-0.0", "Stroke")]:
        cohort = load(write(text), {"fields": 21001}, id=None, filters=[{"column": column, "drop": stroke}])
        assert cohort.ids.tolist() == [2, 3, 4]


@pytest.mark.parametrize(
    "cell",
    ["E119|I639", '"[""E119"",""I639""]"', '"E11.9 Without complications|I63.9 Infarction, unspecified"'],
)
def test_a_diagnosis_covers_the_codes_under_it(load, write, cell):
    path = write(f"eid,p21001_i0,p41270\n1,20,{cell}\n2,21,I64\n3,22,\n")
    for code in ("I63", "I63.9", "I63*"):
        cohort = load(path, {"fields": 21001}, id=None, filters=[{"column": 41270, "drop": code}])
        assert cohort.ids.tolist() == [2, 3]


@pytest.mark.parametrize(
    ("condition", "message"),
    [({"column": 1558, "max": 3}, "not amounts"), ({"column": 20002, "drop": 1081}, "as the file has them")],
)
def test_a_filter_that_could_mislead_is_refused(load, write, condition, message):
    with pytest.raises(DataError, match=message):
        load(write("eid,p1558_i0,p20002_i0_a0\n1,2,stroke\n"), {"fields": 1558}, id=None, filters=[condition])


def test_a_recoded_file_stops_the_run_until_it_is_declared(load, write):
    path = write("eid,1558-2.0\n1,5\n2,1\n3,0\n")
    with pytest.raises(DataError, match=r"row 4: '0' is not among the codes .* `recoded: true`"):
        load(path, id=None)
    assert load(path, id=None, recoded=True).blocks["a"]["1558-2.0"].tolist() == [5, 1, 0]


def test_one_of_several_answers_that_the_coding_lacks_stops_the_run(load, write):
    with pytest.raises(DataError, match=r"row 3: '12' is not among the codes of UK Biobank field 6150"):
        load(write("eid,p6150_i0\n1,3|4\n2,1|12\n"), id=None)


def test_ones_own_names_are_left_alone_beside_an_export(load, write):
    own = write("eid,p16,p21,p31,p53,Weight\n1,1.5,-1,2.5,1,3\n", "own.csv")
    blocks = {"own": {"file": own}, "export": {"file": write("eid,p20600\n1,-121\n"), "fields": 20600}}
    cohort = load(blocks=blocks, id=None)
    assert cohort.blocks["own"].loc[1].to_dict() == {"p16": 1.5, "p21": -1, "p31": 2.5, "p53": 1, "Weight": 3}
    assert list(cohort.labels) == ["20600-0.0"]


def test_negative_ids_are_left_out_and_counted(load, write):
    cohort = load(write("eid,21001-0.0\n-1,20\n5,21\n"), id=None)
    assert (cohort.ids.tolist(), cohort.ledger["count"].tolist()) == ([5], [1])


def test_labels_orders_and_no_answer_codes_agree_with_their_sources(shared):
    folder = shared / "data" / "ukbiobank"
    coding = {about.coding: coding_of(number) for number, about in fields().items() if about.categorical}
    for row in pd.read_csv(folder / "codings.csv", dtype={"code": str}, keep_default_na=False).itertuples():
        if row.coding in coding and row.code == row.code.strip():
            assert coding[row.coding].labels[row.code] == " ".join(row.meaning.split())
    for number, codes in pd.read_csv(folder / "funpack_navalues.tsv", sep="\t").to_numpy():
        if number in coding and coding[number].is_scale:
            assert coding[number].no_answer >= set(codes.split(","))
    compared = 0
    for number, raw, new in pd.read_csv(folder / "funpack_recoding.tsv", sep="\t").to_numpy():
        if number in coding and coding[number].is_scale:
            ours = pd.Series(coding[number].values)
            theirs = pd.Series(map(float, new.split(",")), raw.split(",")).reindex(ours.index)
            theirs = theirs.fillna(ours.index.to_series().astype(float))
            assert (
                np.subtract.outer(*[ours.values] * 2) * np.subtract.outer(*[theirs.values] * 2) >= 0
            ).all() or (
                number == 100416  # "it varies" lies between no and yes
            )
            compared += 1
    assert compared > 60


def test_a_recoded_category_never_gets_the_wrong_labels(load, write):
    path = write("eid,31-0.0\n1,1\n2,2\n")
    with pytest.raises(DataError, match="'2' is not among the codes"):
        load(path, id=None)
    assert load(path, id=None, recoded=True).blocks["a"]["31-0.0"].tolist() == ["1", "2"]
