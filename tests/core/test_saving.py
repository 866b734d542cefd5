import io
import json
import os
import subprocess
import sys
import zipfile

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import keras_zoo_core.training  # noqa: F401
from keras_zoo_core.files import atomic_output
from keras_zoo_core.saving import ModelFileError, load_state, save_state
from keras_zoo_core.saving import archive as saving

STATE = {"name": "café", "layers": [{"kernel": np.arange(6.0).reshape(2, 3)}], "none": None}

leaves = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | arrays.arrays(
        st.sampled_from(["float64", "float16", "int8", "bool", "U3"]),
        arrays.array_shapes(min_dims=0, min_side=0),
    )
)
keys = st.text(max_size=4)
trees = st.recursive(
    leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=8
)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("saving") / "scratch.keras"


@pytest.fixture
def saved(tmp_path):
    save_state(tmp_path / "model.keras", "finder", STATE)
    return tmp_path / "model.keras"


def rewrite(path, name, content, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w", compression) as archive:
        for member, data in (members | {name: content}).items():
            archive.writestr(member, data)


def config_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("config.json"))


@given(st.dictionaries(keys, trees, max_size=3))
def test_any_state_comes_back_and_gives_the_same_bytes_again(scratch, state):
    save_state(scratch, "finder", state)
    first = scratch.read_bytes()
    loaded = load_state(scratch, "finder")
    np.testing.assert_equal(loaded, state)
    save_state(scratch, "finder", loaded)
    assert scratch.read_bytes() == first


def test_the_file_holds_no_date(saved):
    with zipfile.ZipFile(saved) as archive:
        assert {member.date_time[0] for member in archive.infolist()} == {1980}


@given(st.data())
def test_a_damaged_file_gives_the_state_or_our_error(scratch, data):
    save_state(scratch, "finder", STATE)
    content = bytearray(scratch.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    scratch.write_bytes(content)
    try:
        np.testing.assert_equal(load_state(scratch, "finder"), STATE)
    except ModelFileError as error:
        assert scratch.name in str(error)


@pytest.mark.parametrize("registered", [True, False])
def test_keras_says_which_load_to_call(tmp_path, monkeypatch, registered):
    save_state(tmp_path / "model.keras", "sentiment model", STATE)
    if not registered:
        monkeypatch.delitem(keras.saving.get_custom_objects(), "keras_zoo>SavedState")
    with pytest.raises((TypeError, ValueError), match=r"Open it with keras_sal.load_model\(path"):
        keras.saving.load_model(tmp_path / "model.keras")


def test_loading_imports_neither_tensorflow_nor_a_module_that_the_file_names(saved):
    rewrite(saved, "config.json", json.dumps(config_of(saved) | {"module": "colorsys"}))
    code = (
        "import sys; from keras_zoo_core.saving import load_state;"
        f"assert load_state({str(saved)!r}, 'finder')['name'] == 'caf\\xe9';"
        "assert not {'tensorflow', 'keras', 'colorsys'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_pickled_array_is_refused(saved):
    content = io.BytesIO()
    np.save(content, np.array([{}], object), allow_pickle=True)
    rewrite(saved, "assets/0.npy", content.getvalue())
    with pytest.raises(ModelFileError, match="damaged.*allow_pickle"):
        load_state(saved, "finder")


def test_truncated(saved):
    saved.write_bytes(saved.read_bytes()[:-30])
    with pytest.raises(ModelFileError, match="truncated or is not a .keras archive"):
        load_state(saved, "finder")


def test_foreign(tmp_path):
    keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]).save(tmp_path / "other.keras")
    with pytest.raises(ModelFileError, match="not written by keras-multimodal-zoo"):
        load_state(tmp_path / "other.keras", "finder")


def test_wrong_kind_newer_format_and_missing(saved):
    with pytest.raises(ModelFileError, match="holds a 'finder', not a 'sentiment'"):
        load_state(saved, "sentiment")
    newer = config_of(saved) | {"config": {"format_version": saving.FORMAT_VERSION + 1}}
    rewrite(saved, "config.json", json.dumps(newer))
    with pytest.raises(ModelFileError, match="newer format version 4.*Upgrade"):
        load_state(saved, "finder")
    with pytest.raises(FileNotFoundError, match="no model file at"):
        load_state(saved.with_name("absent.keras"), "finder")


def test_oversized(saved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(saving, "MAX_ARCHIVE_BYTES", 100)
        with pytest.raises(ModelFileError, match="too large"):
            load_state(saved, "finder")
    rewrite(saved, "assets/0.npy", bytes(2**22), zipfile.ZIP_DEFLATED)
    with pytest.raises(ModelFileError, match="too large: it unpacks to 4,"):
        load_state(saved, "finder")


@pytest.mark.parametrize("value", [{1: 2}, np.array([None]), {"__array__": 0}, {1.0}])
def test_a_state_that_would_not_come_back_leaves_the_old_file(saved, value):
    with pytest.raises(TypeError, match=r"state\['bad'\] must be a JSON value"):
        save_state(saved, "finder", {"bad": value})
    assert list(saved.parent.iterdir()) == [saved]
    np.testing.assert_equal(load_state(saved, "finder"), STATE)


def test_an_interrupted_write_changes_nothing(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_output(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_a_write_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "private.csv", tmp_path / "link.csv"
    path.touch(0o600)
    link.symlink_to(path)
    with atomic_output(link) as temporary:
        assert temporary.suffix == ".csv"
        temporary.write_text("new")
    assert link.is_symlink() and path.read_text() == "new"
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with atomic_output(tmp_path / "pipe") as target:
        assert target == tmp_path / "pipe"
    assert (tmp_path / "pipe").is_fifo()
