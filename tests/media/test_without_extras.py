"""What works, and what is refused, before any recording is opened."""

import hashlib
import json
import math
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_zoo_core.media import ExtractorSettings, extract_features
from keras_zoo_core.media.clips import ClipError, clip_table, parse_clip
from keras_zoo_core.media.face import models as face_models
from keras_zoo_core.media.face.geometry import measure_face
from tests.helpers import run_python


@pytest.fixture(autouse=True)
def no_remembered_download(monkeypatch):
    monkeypatch.setattr(face_models, "_download", face_models._download.__wrapped__)


def test_import_needs_no_extra_and_no_tensorflow():
    heavy = {"av", "ai_edge_litert", "ctranslate2", "onnxruntime", "opensmile", "tensorflow"}
    loaded = run_python("import sys, keras_zoo_core.media; print(*sys.modules)").split()
    assert heavy.isdisjoint(loaded)


@pytest.mark.parametrize(
    ("module", "settings", "extra"),
    [
        ("av", {"visual": None}, "media"),
        ("ctranslate2", {"visual": None, "speech_model": "any"}, "media"),
        pytest.param(  # without the media extra, that one is asked for first
            "opensmile",
            {"acoustic": "opensmile", "visual": None},
            "opensmile",
            marks=pytest.mark.media,
        ),
    ],
)
def test_a_missing_extra_names_the_install_command(monkeypatch, module, settings, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf'pip install "\.\[{extra}\]"'):
        extract_features(["talk.mp4"], ExtractorSettings(**{"speech_model": None} | settings))


def test_settings_survive_json():
    settings = ExtractorSettings(acoustic="opensmile", visual=None, language="es", sequences=True)
    assert ExtractorSettings.from_dict(json.loads(json.dumps(settings.to_dict()))) == settings


@pytest.mark.parametrize(
    ("recorded", "message"),
    [
        ({"acoustic": "covarep"}, "`acoustic` must be one of"),
        ({"visual": True}, "`visual` must be one of"),
        ({"speech_model": ""}, "`speech_model` must be a non-empty str"),
        ({"colour": 1}, r"Unknown extractor settings \['colour'\]"),
        ({"version": 0}, "Extract the features and fit again"),
    ],
)
def test_bad_settings_are_refused(recorded, message):
    with pytest.raises(ValueError, match=message):
        ExtractorSettings.from_dict(recorded)


def test_the_first_releases_record_keeps_its_features():
    recorded = {"acoustic": "builtin", "visual": "landmarks", "language": None, "version": 1}
    recorded |= {"speech_model": "openai/whisper-base", "sequences": False}
    settings = ExtractorSettings.from_dict(recorded)
    assert settings.to_dict() == recorded and settings.acoustic != ExtractorSettings().acoustic


def test_tables_may_differ_in_their_transcription_only():
    spanish = ExtractorSettings(language="es", speech_model=None).to_dict()
    assert ExtractorSettings.common([spanish, {}]) == ExtractorSettings()
    with pytest.raises(ValueError, match="acoustic is 'whisper' in one and 'builtin' in another"):
        ExtractorSettings.common([spanish, {"acoustic": "builtin"}])


def test_unused_modalities_are_switched_off():
    expected = ExtractorSettings(visual=None, speech_model=None)
    assert ExtractorSettings().only(["acoustic", "eeg"]) == expected


def test_bad_arguments_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"must have a column `path`.*'file'"):
        extract_features(pd.DataFrame({"file": ["a.wav"]}))
    with pytest.raises(ValueError, match="must hold recordings"):
        extract_features(tmp_path)
    with pytest.raises(FileNotFoundError, match="absent does not exist"):
        extract_features(tmp_path / "absent")
    with pytest.raises(ValueError, match="`workers` must be"):
        extract_features(["a.wav"], workers=0)
    with pytest.raises(TypeError, match="from_dict"):
        extract_features(["a.wav"], {"visual": None})


def test_a_folder_lists_its_visible_recordings_in_order(tmp_path):
    for name in ("b.WAV", "a/z.mp4", "._b.wav", ".trash/c.wav", "notes.txt"):
        (tmp_path / "talks" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "talks" / name).touch()
    table, _ = clip_table("talks", tmp_path)
    assert table["path"].tolist() == ["talks/a/z.mp4", "talks/b.WAV"]


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        (None, np.nan, (0, math.inf)),
        (" ", pd.NA, (0, math.inf)),
        ("1.5", 2, (1.5, 2)),
        ("1:02.5", "1:00:01", (62.5, 3601)),
        (pd.Timedelta(seconds=2), pd.NaT, (2, math.inf)),
        (-1, 2, "start must be seconds"),
        (0, "soon", "end must be seconds.*'soon'"),
        (2, 2, r"end \(2 s\) must come after start"),
    ],
)
def test_times(tmp_path, start, end, expected):
    (tmp_path / "a.wav").touch()
    row = {"path": "a.wav", "start": start, "end": end}
    if isinstance(expected, str):
        with pytest.raises(ClipError, match=expected):
            parse_clip(row, tmp_path)
    else:
        clip = parse_clip(row, tmp_path)
        assert (clip.start, clip.end) == expected


@given(st.floats(-3, 3), st.floats(0.1, 10), st.floats(-500, 500), st.floats(-500, 500))
def test_face_measures_ignore_position_size_and_roll(angle, size, right, down):
    mesh = np.random.default_rng(0).normal(size=(468, 3))
    cos, sin = np.cos(angle), np.sin(angle)
    moved = size * mesh @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]] + [right, down, 0]
    np.testing.assert_allclose(measure_face(moved), measure_face(mesh), atol=1e-6)
    assert not np.allclose(measure_face(mesh * [1, 1.2, 1]), measure_face(mesh), atol=0.01)


def test_only_face_models_with_the_right_checksum_are_used(tmp_path, monkeypatch):
    def pip(command, cwd, **_):
        with zipfile.ZipFile(Path(cwd, "made_up.whl"), "w") as wheel:
            wheel.writestr(face_models.MESH, b"made up")
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setenv("KERAS_ZOO_CACHE", str(tmp_path))
    monkeypatch.setattr(subprocess, "run", pip)
    stored = tmp_path / "face_models" / "face_landmark.tflite"
    stored.parent.mkdir()
    stored.write_bytes(b"damaged")
    monkeypatch.setattr(face_models, "_SHA256", {face_models.MESH: "0"})
    with pytest.raises(OSError, match="lacks the SHA-256 checksum"):
        face_models.face_model(face_models.MESH)
    face_models._SHA256[face_models.MESH] = hashlib.sha256(b"made up").hexdigest()
    assert face_models.face_model(face_models.MESH) == stored.read_bytes() == b"made up"


def test_a_failed_download_says_what_to_put_where(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_ZOO_CACHE", str(tmp_path))
    failure = subprocess.CompletedProcess([], 1, "", "no connection")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: failure)
    with pytest.raises(OSError, match=r"face_landmark\.tflite.*face_models.*no connection"):
        face_models.face_model(face_models.MESH)
