import os
import pickle
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from tests.builders.made_up.files import Call, pandas_1_pickle
from tfds_builders import SourceError
from tfds_builders.common.pickles import load_frame, load_pickle

COLUMNS = {"text": ["olá", "b"], "class": [1, -1], "vector": [[1.0], [2.0]], "fold": [3, 4]}
PLAIN_TYPES = st.one_of(
    arrays.floating_dtypes(),
    arrays.integer_dtypes(),
    arrays.boolean_dtypes(),
    arrays.byte_string_dtypes(),
    arrays.unicode_string_dtypes(endianness="="),
)


@given(arrays.arrays(PLAIN_TYPES, arrays.array_shapes(min_side=0)), st.integers(2, 5))
def test_arrays_come_back_as_they_were(array, protocol):
    loaded = load_pickle(pickle.dumps({"c": array, "f": array.T}, protocol), "file")
    np.testing.assert_array_equal(loaded["c"], array)
    np.testing.assert_array_equal(loaded["f"], array.T)


def test_the_layout_of_pandas_1_1():
    frame = load_frame(pandas_1_pickle(COLUMNS), "file")
    assert list(frame.to_dict("list").items()) == list(COLUMNS.items())


def test_the_layout_since_pandas_1_3_with_dates_and_categories():
    columns = {
        "text": pd.Series(["a", "b"], dtype=object),
        "date": pd.to_datetime(["2020-01-02", "2021-03-04"]),
        "kind": pd.Categorical([None, "x"], pd.Index(["x"], dtype=object)),
        "score": [np.float32(0.5), 2],
    }
    original = pd.DataFrame(columns).set_axis(pd.Index(list(columns), dtype=object), axis=1)
    frame = load_frame(pickle.dumps(original.iloc[::-1]), "file")
    assert frame.to_dict("list") == {
        "text": ["b", "a"],
        "date": [pd.Timestamp("2021-03-04"), pd.Timestamp("2020-01-02")],
        "kind": ["x", None],
        "score": [2, 0.5],
    }


def test_code_in_a_pickle_does_not_run(tmp_path):
    contents = pickle.dumps(Call(os.mkdir, str(tmp_path / "ran")))
    with pytest.raises(
        SourceError, match=r"x.plk is not a pickle of plain data: it names \w+.mkdir"
    ):
        load_pickle(contents, "x.plk")
    assert not (tmp_path / "ran").exists()
    pickle.loads(contents)
    assert (tmp_path / "ran").exists()


def test_a_pandas_function_does_not_run(tmp_path):
    contents = pickle.dumps(Call(pd.to_pickle, [1], str(tmp_path / "ran")))
    with pytest.raises(SourceError, match="must hold a pandas DataFrame"):
        load_frame(contents, "file")
    assert not (tmp_path / "ran").exists()
    pickle.loads(contents)
    assert (tmp_path / "ran").exists()


def test_bytes_never_become_object_pointers():
    raw = Call(np.ndarray, (1,), np.dtype(object), bytes(8))
    assert not isinstance(load_pickle(pickle.dumps(raw), "file"), np.ndarray)
    function, arguments, state = np.array([None]).__reduce__()
    short = Call(function, *arguments, state=(1, (1000,), *state[2:]))
    with pytest.raises(SourceError, match="shape and contents disagree"):
        load_pickle(pickle.dumps(short), "file")


def test_a_file_cannot_change_how_the_next_one_is_read():
    assign_to_dtype = b"\x80\x03cnumpy\ndtype\nN}X\x08\x00\x00\x00__init__Ns\x86b."
    with suppress(SourceError):
        load_pickle(assign_to_dtype, "file")
    assert load_pickle(pickle.dumps(np.arange(2)), "file").tolist() == [0, 1]


def test_a_few_bytes_cannot_claim_much_memory():
    with pytest.raises(SourceError, match="slot 1000000, past its own length"):
        load_pickle(b"\x80\x03Nr" + (10**6).to_bytes(4, "little") + b".", "file")


@given(st.data())
def test_a_damaged_frame_is_read_or_refused_by_name(data):
    contents = bytearray(pandas_1_pickle(COLUMNS))
    del contents[data.draw(st.integers(0, len(contents) - 1))]
    try:
        assert isinstance(load_frame(bytes(contents), "news.plk"), pd.DataFrame)
    except SourceError as error:
        assert "news.plk" in str(error)
