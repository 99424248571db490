import numpy as np
import pandas as pd
import pytest

from smcca.errors import DataError

STACK = np.random.default_rng(0).normal(size=(3, 4, 4))
STACK += STACK.transpose(0, 2, 1) + np.diag([np.inf] * 4)
UPPER = STACK[:, *np.triu_indices(4, 1)]


@pytest.fixture
def load_array(load, write, tmp_path):
    def load_array(array, block=None, ids="30\n10\n20\n", **settings):
        np.save(tmp_path / "edges.npy", array)
        block = {"file": tmp_path / "edges.npy", "ids": write(ids, "ids.txt")} | (block or {})
        return load(block=block, **settings)

    return load_array


@pytest.mark.parametrize("array", [STACK, np.moveaxis(STACK, 0, -1), np.asfortranarray(STACK)])
def test_a_stack_gives_upper_triangles_named_by_node(load_array, write, array):
    cohort = load_array(
        array, {"names": write("V1\nV2\nleft M1\nS1\n", "n.txt")}, withdrawn=write("10", "w.txt")
    )
    block = cohort.blocks["a"]
    np.testing.assert_array_equal(block.loc[[30, 20]], UPPER[[0, 2]])
    assert (len(block), block.columns[3]) == (2, "V2 \u2013 left M1")
    assert cohort.origin.nodes == {"a": ["V1", "V2", "left M1", "S1"]}


@pytest.mark.parametrize(
    "ids",
    ["30\n10\n20\n", "id\n30\n10\n20\n", "3.00e+01\n1.00e+01\n2.00e+01\n", "age,id\n1,30\n2,10\n3,20\n"],
)
def test_an_array_takes_its_ids_from_a_list_or_a_table(load_array, ids):
    for array, block in [(UPPER, {}), (UPPER.T, {"participants": "columns"})]:
        cohort = load_array(array, block, ids)
        np.testing.assert_array_equal(cohort.blocks["a"].loc[[30, 10, 20]], UPPER)
        assert not cohort.origin.nodes


def test_an_arrays_codes_stop_the_run_until_declared(load_array):
    array = np.float32([[0.1, 1], [-99.9, 2], [0.3, 4]])
    with pytest.raises(DataError, match="edges_1"):
        load_array(array)
    assert load_array(array, missing_codes={"edges_1": -99.9}).blocks["a"].isna().sum().tolist() == [1, 0]


@pytest.mark.parametrize(
    ("array", "ids", "message"),
    [
        (np.triu(STACK), "1\n2\n3", "matrix 1 is not symmetric"),
        (UPPER, "1\n2", "3 participants, but ids.txt has 2 IDs"),
        (UPPER.T, "1\n2\n3", "participants: columns"),
        (UPPER, "1\n2\n1", "ID 1 is repeated"),
        (UPPER, "age,id\n1,30\n2,\n3,20\n4,10", "blank"),
        (np.where(UPPER > 0, np.inf, UPPER), "1\n2\n3", "infinite"),
        (np.array([{}, {}, {}]), "1\n2\n3", "edges.npy could not be read"),
        (np.zeros((3, 2, 4)), "1\n2\n3", "shape"),
        (np.zeros((3, 1_001, 1_001), bool), "1\n2\n3", "500,500 variables"),
    ],
)
def test_a_faulty_array_is_refused(load_array, array, ids, message):
    with pytest.raises(DataError, match=message):
        load_array(array, ids=ids)


@pytest.mark.parametrize("form", ["csv", "R", "parquet", "parquet with an index"])
def test_a_table_with_participants_as_columns_is_turned(load, write, tmp_path, form):
    table = pd.DataFrame(UPPER.T, pd.Index(list("ABCDEF"), name="gene"), ["s1", "s2", "s3"]).assign(length=5)
    path = write(table.to_csv(sep="\t", index_label=None if form == "csv" else False))
    if "parquet" in form:
        (table if "index" in form else table.reset_index()).to_parquet(path := tmp_path / "t.parquet")
    block = load(path, {"participants": "columns", "exclude": ["length", "F"]}).blocks["a"]
    np.testing.assert_array_equal(block.loc[["s1", "s2", "s3"]], UPPER[:, :5])
    assert list(block) == list("ABCDE")
    with pytest.raises(DataError, match="length would be taken for participants"):
        load(path, {"participants": "columns"})
