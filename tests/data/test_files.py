"""Files as people save them give the clean file's result, or a message that names the cause."""

import csv
import gzip
import io
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from smcca import limits
from smcca.data.sentinels import CODES
from smcca.data.tables import read_table
from smcca.errors import DataError

CLEAN = "id,größe,b\n007,1.5,-2\n8,,1200.25\n9,0,3e-2\n"
VALUES = [[1.5, -2], [np.nan, 1200.25], [0, 0.03]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(change, text=CLEAN):
    return "".join(change(line) + "\n" for line in text.splitlines())


FORMS = {
    "semicolons and decimal commas": GERMAN,
    "grouped thousands": GERMAN.replace("1200", "1.200"),
    "quoted thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": each_line(lambda line: "".join(f"{c or 'NA':>9}" for c in line.split(",")) + " "),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "titles": "Study export, by id, 2024, final, v2\n\nVisit 1,,\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + GERMAN,
    "blank rows": "\n" + CLEAN.replace("\n8", "\n\n,,\n  \n8") + ",,\n\n",
    "trailing separators": each_line(lambda line: line + ",,"),
    "trailing separators below the header": each_line(lambda line: line + "," * (line[0] != "i")),
    "trailing separators in the header": CLEAN.replace(",b", ",b,"),
    "mixed spaces and tabs": CLEAN.replace(",,", ",NA,").replace(",", " ", 1).replace(",", "\t"),
    "descriptions under the header": CLEAN.replace("\n", "\nKey of the child,Height (m),Score\n", 1),
    "padding and case": CLEAN.replace(",", " , ").replace("id", " ID").replace("b", "B"),
    "all quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "whole floats as IDs": CLEAN.replace("\n8,", "\n8.0,"),
    "a typographic minus": CLEAN.replace(",-2", ",\u22122"),
    "an index column": each_line(lambda line: ("," if line[0] == "i" else "5,") + line),
    "a note below": CLEAN + "Source: the clinic,,\n",
} | {f"{word} for missing": CLEAN.replace(",,", f",{word},") for word in ("NA", ".", "n/a", "#N/A", "NULL")}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_gives_the_clean_result(load, write, form):
    block = load(write(FORMS[form]), {"columns": ["größe", "b"]}).blocks["a"]
    assert block.index.tolist() == ["007", "8", "9"]
    assert block.columns.tolist() == ["größe", "b"]
    np.testing.assert_array_equal(block, VALUES)


REFUSED = {
    "id,a,b\n1,2,3\n2,4\n3,5,6\n": r"table.csv, row 3, has 2 fields.*cut short",
    "id,a,b\n1,2,3\n2,4,5,\n3,5,6\n": r"row 3, has 4 fields.*shifted",
    "a,id\n1,0.5,11\n2,0.7,12\n": r"row.names = FALSE",
    "id,a,a\n1,2,3\n": r"several columns named 'a'",
    "id,a\n1,2\n2,oops\n": r"table.csv, column 'a', row 3: 'oops' is not a number.*missing_codes",
    "id,a\n1,2\n2,-Inf\n": r"table.csv, column 'a', row 3: '-Inf' is not a finite",
    "id,a\n1,2\n2,1e999\n": r"row 3: '1e999' is not a finite",
    "id,a\n1,5%\n2,3%\n": r"'5%' is not a number",
    "id,a,,b\n1,2,3,4\n": r"row 2, has a value in column 3, which has no name",
    'id,a,b\n1,"5 ft,1\n2,ok,2\n3,6",3\n4,ok,4\n': r"row 2: a quotation mark",
    "id,a\n17,2\n5,1\n17.0,3\n": r"blocks.a: The ID 17 is repeated in table.csv, in rows 2 and 4",
    'id,a\n1,"1,234"\n2,5\n': r"'1,234'.*decimal",
    "id;a\n1;1.234\n2;987\n": r"'1.234'.*decimal",
    "id;a\n1;1,5\n2;2.5\n": r"Decimal marks are mixed",
    'id,a\n1,2\n2,"3\n3,4\n': r"row 3: a quotation mark",
    "id,a\n1,2\n2,3\nTotal,5\n": r"row 4: 'Total' marks a summary",
    "id,a\n1,2\nid,a\n2,3\n": r"row 3: 'id' marks a summary or a header",
    "idd,a\n1,2\n": r"no column 'id'. Did you mean 'idd'",
    "1,2\n3,4\n": r"no column 'id'",
    "id,a\n": r"no participants",
    "id\n1\n2\n": r"takes no column",
    "": r"holds no table",
    "\0\1\2\3": r"could not be read as text",
}


@pytest.mark.parametrize("text", REFUSED)
def test_a_faulty_or_ambiguous_file_is_refused_with_its_cause(load, write, text):
    with pytest.raises(DataError, match=REFUSED[text]):
        load(write(text))


@pytest.mark.parametrize(
    "text", ['id,a\n"62,000",0.5\n12,1\n', "id;a\n62.000;0,5\n12;1\n", "id;a\n62000,0;0,5\n12,0;1\n"]
)
def test_ids_formatted_as_numbers_match_plain_ones(load, write, text):
    assert load(write(text)).blocks["a"].index.tolist() == [62000, 12]


def test_decimal_settles_a_doubtful_mark(load, write):
    path = write("id;a\n1;1,234\n")
    assert load(path, {"decimal": ","}).blocks["a"].iloc[0, 0] == 1.234
    assert load(path, decimal=".").blocks["a"].iloc[0, 0] == 1234


def test_encoding_settles_another_code_page(load, write):
    path = write("id,рост\n1,2\n", encoding="cp1251")
    assert load(path, {"encoding": "cp1251"}).blocks["a"].columns.tolist() == ["рост"]


def test_a_shifted_row_is_noticed_beyond_the_columns_asked_for(load, write):
    rows = [["id", *(f"v{j}" for j in range(200))]] + [[str(i), *["1.5"] * 200] for i in range(5)]
    rows[4].append("9")
    with pytest.raises(DataError, match="row 5, has 202 fields"):
        load(write("\n".join(map(",".join, rows))), {"columns": ["v0"]})


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet", "t.xlsx", "t.dta", "t.sav", "t.xpt"])
def test_a_damaged_file_is_named(load, write, name):
    with pytest.raises(DataError, match=f"{name} could not be read"):
        load(write(gzip.compress(CLEAN.encode())[:-12], name))


def test_an_absent_file_is_named(load, tmp_path):
    with pytest.raises(DataError, match=r"no file .*absent\.csv"):
        load(tmp_path / "absent.csv")


def test_excel_needs_a_sheet_only_if_several_have_the_id(load, tmp_path):
    path, table = tmp_path / "book.xlsx", pd.DataFrame({"id": [1, 2], "a": [0.1, np.nan]})
    with pd.ExcelWriter(path) as book:
        pd.DataFrame().to_excel(book, sheet_name="Empty")
        pd.DataFrame({"Notes": ["Exported on Monday"]}).to_excel(book, sheet_name="Read me")
        table.to_excel(book, sheet_name="First", index=False, startrow=2, startcol=1)
        book.sheets["First"]["A1"] = "A title"
    np.testing.assert_array_equal(load(path).blocks["a"], [[0.1], [np.nan]])
    with pd.ExcelWriter(path, mode="a") as book:
        table.assign(a=5).to_excel(book, sheet_name="Second", index=False)
    with pytest.raises(DataError, match="Set `sheet` to one of: First, Second"):
        load(path)
    assert load(path, {"sheet": "second"}).blocks["a"]["a"].tolist() == [5, 5]


def test_parquet_keeps_long_ids_and_a_named_index(load, tmp_path):
    table = pd.DataFrame({"a": [True, False], "b": pd.array([1, None], "Int64")})
    for ids, spelled in [([2**60 + 1, 5], str(2**60 + 1)), ([123456789012.0, 5.0], "123456789012")]:
        table.set_axis(pd.Index(ids, name="id")).to_parquet(tmp_path / "t.parquet")
        block = load(tmp_path / "t.parquet").blocks["a"]
        assert block.index.tolist() == [int(spelled), 5]
        np.testing.assert_array_equal(block, [[1, 1], [0, np.nan]])


def test_a_date_is_no_measurement(load, tmp_path):
    pd.DataFrame({"id": [1], "a": pd.to_datetime(["2020-01-02"])}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(DataError, match="'2020-01-02"):
        load(tmp_path / "t.parquet")


def test_nhanes_transport_file_equals_its_csv_and_keeps_its_zeros(load, shared):
    folder = shared / "data" / "nhanes-2011"
    expected = pd.read_csv(folder / "fatty_acids.csv", index_col="SEQN")
    study = load(folder / "FAS_G.xpt.gz", id="SEQN")
    block = study.blocks["a"]
    np.testing.assert_allclose(block.loc[expected.index, expected.columns], expected, rtol=1e-12)
    assert (block == 0).any().any()
    assert not ((block != 0) & (block.abs() < 1e-30)).any().any()
    assert "Docosahexaenoic" in study.labels["LBXDHA"]


@pytest.mark.parametrize(("what", "limit"), [("participants", 50_000), ("cells", 100_000)])
def test_too_large_a_file_is_refused_before_its_cells_are_cut_out(load, write, monkeypatch, what, limit):
    path = write("id,a,b\n" + "".join(f"{i},1,2\n" for i in range(60_000)))
    monkeypatch.setitem(limits.LIMITS, what, (limit, "Advice."))
    monkeypatch.setattr("smcca.data.delimited.read_csv", None)
    with pytest.raises(DataError, match=f"{what}; the limit is {limit:,}. Advice."):
        load(path)


def test_too_many_variables_are_refused_from_the_header(load, write, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "variables", (1_000, "Advice."))
    path = write("id," + ",".join(f"v{j}" for j in range(1_001)) + "\nthis row is never read\n")
    with pytest.raises(DataError, match="1,001 variables"):
        load(path)


@pytest.mark.parametrize("size", [7, 40, 101])
def test_chunks_change_neither_the_rows_nor_their_numbers(load, write, monkeypatch, size):
    monkeypatch.setattr("smcca.data.delimited._BLOCK_BYTES", size)
    monkeypatch.setattr("smcca.data.delimited._BLOCK_BYTES_PER_COLUMN", 0)
    text = "id,note,a\r\n" + "".join(f'{i},"one\r\ntwo",{i / 4}\r\n\r\n' for i in range(30))
    np.testing.assert_array_equal(load(write(text), {"columns": "a"}).blocks["a"]["a"], np.arange(30) / 4)
    with pytest.raises(DataError, match="row 62, has 2 fields"):
        load(write(text + "30,1\r\n"), {"columns": "a"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ", ")
def test_a_compressed_file_of_many_blocks_reads_whole(load, write, monkeypatch, encoding, delimiter):
    monkeypatch.setattr("smcca.data.delimited._BLOCK_BYTES", 101)
    monkeypatch.setattr("smcca.data.delimited._BLOCK_BYTES_PER_COLUMN", 0)
    text = "id,größe,a" + "".join(f"\n{i},groß,{i / 8}" for i in range(500))
    content = text.replace(",", delimiter).encode(encoding)
    path = write(gzip.compress(content[:1001]) + gzip.compress(content[1001:]), "t.csv.gz")
    np.testing.assert_array_equal(load(path, {"columns": "a"}).blocks["a"]["a"], np.arange(500) / 8)


def test_an_open_quotation_mark_is_placed_however_far_it_runs(load, write, monkeypatch):
    monkeypatch.setattr("smcca.data.delimited._BLOCK_BYTES", 200)
    monkeypatch.setattr("smcca.data.delimited._BLOCK_BYTES_PER_COLUMN", 0)
    for opened, closed in [(150, 152), (150, 290), (150, None), (0, None)]:
        notes = {opened: '"5 ft', closed: '6"'}
        text = "id,a,note,b\n" + "".join(f"{i},0.5,{notes.get(i, 'ok')},1\n" for i in range(300))
        with pytest.raises(DataError, match=f"row {opened + 2}: a quotation mark"):
            load(write(text), {"columns": "a"})


def test_valid_utf8_is_never_taken_for_a_code_page(load, write):
    block = load(write("id,a,b\n1,3,4\n2,4,\n3,\u22127,\n4,1,3\n5,2,\n"), not_missing=[-7]).blocks["a"]
    assert block["a"].tolist() == [3, 4, -7, 1, 2]


def test_another_encoding_far_down_a_file_is_named(load, write, monkeypatch):
    monkeypatch.setattr("smcca.data.delimited._SAMPLE_BYTES", 100)
    path = write("id,a\n" + "".join(f"{i},Bern\n" for i in range(99)) + "99,Zürich\n", encoding="cp1252")
    with pytest.raises(DataError, match="`encoding: cp1252`"):
        load(path)
    assert load(path, encoding="cp1252").blocks["a"]["a"][99] == "Zürich"


PEAK = """
import sys, tracemalloc, pyarrow, smcca.data.delimited, smcca.data.load
smcca.data.delimited._BLOCK_BYTES = 2**17  # so that both files span many blocks
tracemalloc.start()
smcca.load_study(smcca.StudySpec.model_validate_json(sys.argv[1]))
print(tracemalloc.get_traced_memory()[1] + pyarrow.default_memory_pool().max_memory())
"""


def test_memory_does_not_grow_with_the_columns_left_unread(write):
    two_threads = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}

    def peak(n_rows):
        row = ",0.125" * 2000
        path = write(
            "id" + "".join(f",v{j}" for j in range(2000)) + "".join(f"\n{i}{row}" for i in range(n_rows))
        )
        spec = json.dumps({"file": str(path), "id": "id", "blocks": {"a": {"columns": "v5"}}})
        return int(subprocess.check_output([sys.executable, "-c", PEAK, spec], env=two_threads))

    assert peak(5000) - peak(500) < 10e6  # the file grows by 54 MB


def test_read_table_types_each_column(write):
    table = read_table(write("A list\n\nstudy;n;r\nSmith 2020;100;0,5\n;;\nJones;;0,25\n"))
    assert table["study"].tolist() == ["Smith 2020", "Jones"]
    np.testing.assert_array_equal(table[["n", "r"]], [[100, 0.5], [np.nan, 0.25]])


NUMBERS = st.none() | st.floats(allow_nan=False, allow_infinity=False) | st.integers(-9999, 9999).map(float)
TEXT = st.text(' ,;\t"\n|aé0', max_size=6)


@settings(max_examples=80)
@given(
    rows=st.lists(st.tuples(NUMBERS, TEXT, NUMBERS), min_size=1, max_size=8),
    dialect=st.sampled_from([(",", "."), (",", ","), (";", ","), (";", "."), ("\t", ","), ("|", ".")]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    titles=st.integers(0, 3),
)
def test_any_table_in_any_dialect_reads_back_exactly(
    load, tmp_path_factory, rows, dialect, quoting, ending, encoding, titles
):
    (delimiter, mark), text = dialect, io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending)
    writer.writerows([["Study, part; 1"]] * titles + [["x", "id", "note", "y é"], [f"0{mark}5", 99, "", ""]])
    for i, (x, note, y) in enumerate(rows):
        assume(note.count(delimiter) < 3)  # with more, the lines of a note could each be a whole row
        x, y = ("" if value is None else repr(value).replace(".", mark) for value in (x, y))
        writer.writerow([x, i, note, y])
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes(text.getvalue().encode(encoding))
    block = load(path, {"exclude": ["note"]}, not_missing=list(CODES.values())).blocks["a"]
    assert block.columns.tolist() == ["x", "y é"]
    np.testing.assert_array_equal(block[1:], np.array([(x, y) for x, _, y in rows], float))


@settings(max_examples=200)
@given(st.binary(max_size=40) | st.text('id,a;1.\n\r"\t ', max_size=30).map(str.encode), st.booleans())
def test_any_bytes_give_a_table_or_a_message_of_our_own(load, tmp_path_factory, content, headed):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(b"id,a\n" * headed + content)
    try:
        assert load(path).blocks["a"].index.is_unique
    except DataError as error:
        assert "any.csv" in str(error)
        assert "could not be read (" not in str(error)
