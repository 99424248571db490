import numpy as np
import pandas as pd

from smcca.display import Captioned, Paragraph, Section

FRAME = pd.DataFrame(
    {"p": [0.0004, 0.25], "r": [-0.001, np.nan], "n": [1200, 30]}, pd.Index(["<b>", "a_$ b_$"], name="name")
)


def test_a_table_shows_its_caption_rounded_rows_and_the_meanings_of_its_columns():
    table = Captioned(FRAME, "Links.", digits={"p": "p"}, meanings={"r": "A correlation.", "gone": "No."})
    assert repr(table).splitlines() == [
        "Links.",
        "name     p       r     n",
        "<b>      <0.001  0.00  1,200",
        "a_$ b_$  0.250   \N{EN DASH}     30",
        "  r: A correlation.",
    ]


def test_names_stay_text_in_html():
    html = Section([Paragraph("<i>", "$x$"), Captioned(FRAME, "<u>", meanings={"r": "<s>"})])._repr_html_()
    assert [tag for tag in ("<i>", "<u>", "<s>", "<td><b>") if tag in html] == []
    assert html.count("$") == html.count("<span>$</span>") == 4


def test_a_long_table_says_that_it_is_cut_and_a_section_keeps_it_whole():
    section = Section(["Text.", "", Captioned(FRAME, "Links.", name="links", max_rows=1)])
    assert "The first 1 of 2 rows" in repr(section)
    assert "a_$" not in repr(section)
    assert section["links"] is FRAME
