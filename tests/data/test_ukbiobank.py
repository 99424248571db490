import numpy as np
import pandas as pd
import pyreadstat
import pytest

import smcca
from smcca.data.synthetic import synthetic_export
from smcca.data.ukbiobank import presets
from smcca.data.ukbiobank.catalogue import codings, fields
from smcca.data.ukbiobank.codes import labels_of
from smcca.data.ukbiobank.names import parse_name
from smcca.errors import DataError

STUDY = {
    "id": None,
    "blocks": {"food": {"fields": "20600-20607"}, "brain": {"fields": ["25488-25492"], "instance": 2}},
    "confounds": {"preset": "ukb"},
}


def rap(column):
    once = column.field in presets.RECORDED_ONCE or 20600 <= column.field <= 20749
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
            labels = labels_of(field) | {-3: "Prefer not to answer", -818: "Do not wish to answer"}
            labelled[name] = labelled[name].map(lambda code, labels=labels: labels.get(code, code))
    assert {"Female", "18,000 to 30,999", "Prefer not to answer"} <= set(labelled.to_numpy().ravel())
    respell(labelled, "titles").to_csv(tmp_path / "ukb.csv", index=False)
    assert_same(load(tmp_path / "ukb.csv", **STUDY), reference)


def test_negative_codes_depend_on_the_field(load, write):
    columns = {
        "1289-0.0": ([-1, -3, -10], [np.nan, np.nan, 0.5]),  # vegetables a day
        "6155-0.0": ([-7, -3, 2], [0, np.nan, 2]),  # vitamins taken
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
        ({"fields": 4080}, "instances 0, 2. Choose with `instance`"),
        ({"fields": 4080, "instance": 0}, "Set `array`"),
        ({"fields": 4080, "instance": 1}, "only at instance 0, 2"),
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
    assert study.confounds.to_numpy().tolist() == [["11010", "Female"], ["11011", "Male"]]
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
    blocks = {name: {"preset": name, "fields": presets.fields_of(name)[:6]} for name in presets.BLOCKS}
    study = load(example="synthetic-ukbiobank", synthetic_participants=46_471, blocks=blocks)
    dmri, food, nmr, eyes = (block.notna().any(axis=1) for block in study.blocks.values())
    assert study.synthetic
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
    for preset in presets.BLOCKS:
        rows = listed.loc[presets.fields_of(preset)]
        assert rows["group"].nunique() == 1
        assert rows["instance_min"].eq(presets.BLOCKS[preset].instance[0]).all()
        assert not rows["title"].str.contains("unreliable|device|Duration|best|irregular").any()
    for number, row in listed.query("value_type != 41").iterrows():
        assert fields()[number].title == " ".join(row["title"].split())
        if pd.notna(codes := row["funpack_na_values"]):
            assert codings()[fields()[number].coding].no_answer == tuple(map(float, codes.split(",")))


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
