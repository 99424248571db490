import csv
import io

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from smcca.data import delimited
from smcca.data.splitting import find_cells, gather
from smcca.data.tables import open_table

PIECES = st.sampled_from([",", ",", ",,,,,,,,", '"', '""', '","', "a", "12.5", " ", "é", "\n", "\r\n", "\r"])
LONG_PIECES = st.sampled_from([",1.25" * 9, ',""' * 14, ',"a,b"' * 7, "x" * 70])


@settings(max_examples=600)
@given(st.lists(PIECES | LONG_PIECES, max_size=40), st.sets(st.integers(0, 60), min_size=1, max_size=4))
def test_any_text_splits_as_in_pythons_csv_module(pieces, wanted):
    text = "".join(pieces) + "\nend\n"
    expected = [row or [""] for row in csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)]
    if expected[-1] != ["end"]:  # a quote was left open, so the last row is not whole
        expected.pop()
    data, wanted = np.frombuffer(bytearray(text.encode()), np.uint8), np.array(sorted(wanted))
    bounds, rows = np.empty((60, len(wanted), 2), np.int32), np.empty((60, 2), np.intp)

    kept = np.empty_like(data)
    count = find_cells(data, ord(","), wanted, kept, bounds, rows)
    offsets, out = gather(kept, bounds[:count])

    assert rows[:count, 1].tolist() == [len(row) for row in expected]
    cells = [cell.tobytes().decode() for cell in np.split(out, offsets[1:])[:-1]]
    assert cells == [row[j] if j < len(row) else "" for j in wanted for row in expected]


def test_rows_survive_every_chunk_boundary(write, monkeypatch):
    path = write("\ufeffid,note\r\n" + "".join(f'{i},"é,\r\n""{i}"""\r\n' for i in range(12)))
    monkeypatch.setattr(delimited, "_CELLS_PER_BATCH", 4)
    for size in range(3, 45):
        monkeypatch.setattr(delimited, "_CHUNK_BYTES", size)
        cells = open_table(path, ["id"]).read([0, 1])
        assert cells.columns[1].to_pylist() == [f'é,\r\n"{i}"' for i in range(12)]
        assert cells.rows.tolist() == list(range(2, 14))
