import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_mvae.documents.duplicates import duplicate_of


def records(table):
    standing = duplicate_of(table)
    return np.where(standing < 0, np.arange(len(standing)), standing)


@pytest.mark.parametrize(
    ("first", "second", "are_one"),
    [
        ("CO2 &amp; <i>E. coli</i>", "co<sub>2</sub>  & e. coli", True),
        ("<jats:p>Aims</jats:p><p class='x'>None</p>", "Aims\nNone", True),
        ("my card has arrived", "my card has not arrived", False),
        ("exit code 0", "exit code 137", False),
        ("type 1 diabetes", "type 2 diabetes", False),
        ("great 👍", "great 👎", False),
        ("List<String>", "List<Integer>", False),
        ("if a<b and c>d", "if a<b or c>d", False),
        ("", " ", False),
    ],
)
def test_texts_are_one_but_for_case_spacing_and_markup(first, second, are_one):
    assert (len(set(records([first, second]))) == 1) == are_one


def test_identifiers_join_and_separate_records():
    table = pd.DataFrame(
        [
            ("Trial", "Full text.", "10.5555/A", None),
            ("A trial", "", "https://doi.org/10.5555/a", 12.0),  # by the DOI
            ("Ensayo", "", "n/a", "PMID: 12"),  # by the PubMed id of the second
            ("Trial", "Full text.", "10.5555/b", None),  # another DOI
            ("Trial", "Full text.", "n/a", None),  # could be either
            ("Walking.", "", None, None),
            ("walking", "It helps.", "10.5555/c", None),  # the one full record of that title
            ("Reply", "", None, None),
            ("Reply", "We agree.", None, None),
            ("Reply", "We do not.", None, None),
        ],
        columns=["Title", "Abstract", "DOI", "pmid"],
    )
    assert records(table).tolist() == [0, 0, 0, 3, 4, 6, 6, 7, 8, 9]


ROW = st.tuples(*map(st.sampled_from, (["a", "A", "b"], ["", "x"], ["", "1", "2"], ["", "1", "2"])))


@given(st.lists(ROW, min_size=1, max_size=12), st.randoms())
def test_no_record_has_two_identifiers_and_the_order_does_not_matter(rows, random):
    table = pd.DataFrame(rows, columns=["title", "abstract", "doi", "pmid"])
    table["doi"] = table["doi"].map(lambda number: number and f"10.5555/{number}")
    of_rows = records(table)
    assert table[["doi", "pmid"]].replace("", None).groupby(of_rows).nunique().max(axis=None) <= 1
    order = random.sample(range(len(rows)), len(rows))
    shuffled, expected = records(table.iloc[order]), of_rows[order]
    assert ((shuffled[:, None] == shuffled) == (expected[:, None] == expected)).all()
