from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from keras_zoo_core.media import ExtractorSettings, extract_features
from keras_zoo_core.media.speech import whisper_model
from tests.helpers import run_python
from tests.media.recordings import RATE, face, write_recording, write_wav

pytestmark = pytest.mark.media

TEXT_ONLY = ExtractorSettings(acoustic=None, visual=None, speech_model="openai/whisper-tiny")
WEATHER = "The weather is very nice today."


def speak(text, language="English (America)"):
    """Synthetic speech from the eSpeak that Praat contains."""
    from parselmouth.praat import call

    _, sound = call(call("Create SpeechSynthesizer", language, "Male1"), "To Sound", text, True)
    return sound.resample(RATE).values[0].astype(np.float32)


def test_only_blank_texts_are_transcribed_each_in_its_language(tmp_path):
    write_wav(tmp_path / "en.wav", speak(WEATHER))
    write_wav(
        tmp_path / "es.wav", speak("Buenos días, muchas gracias por todo.", "Spanish (Spain)")
    )
    write_wav(tmp_path / "noise.wav", np.random.default_rng(0).normal(0, 0.1, RATE))
    clips = pd.DataFrame(
        [
            ("en.wav", "As given"),
            ("en.wav", None),
            ("es.wav", " "),
            ("noise.wav", ""),
            ("x", "Kept"),
        ],
        columns=["path", "text"],
    )
    table = extract_features(clips, TEXT_ONLY, root=tmp_path)
    given, english, spanish, noise, kept = table["text"]
    assert (given, noise, kept) == ("As given", "", "Kept")
    assert english.startswith("The weather")
    assert "muchas gracias" in spanish.lower()
    assert table["problem"][:4].tolist() == ["", "", "", "no speech recognised"]
    pd.testing.assert_frame_equal(extract_features(clips, TEXT_ONLY, root=tmp_path), table)

    as_english = extract_features(tmp_path / "es.wav", replace(TEXT_ONLY, language="en"))
    assert as_english["text"][0] != spanish


def test_speech_after_thirty_seconds_is_heard(tmp_path):
    sound = np.concatenate([speak(WEATHER), np.zeros(29 * RATE), speak("Please close the door.")])
    text = extract_features(write_wav(tmp_path / "a.wav", sound), TEXT_ONLY)["text"][0]
    assert text.startswith("The weather") and "the door" in text


def test_given_texts_need_no_speech_model(tmp_path):
    clips = pd.DataFrame({"path": ["a.wav"], "text": ["As given"]})
    table = extract_features(clips, replace(TEXT_ONLY, speech_model=str(tmp_path)))
    assert table["text"][0] == "As given"


def test_a_wrong_model_or_language_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"must be a Whisper model.*lacks"):
        extract_features(["a.wav"], replace(TEXT_ONLY, speech_model=str(tmp_path)))
    with pytest.raises(OSError, match="must be a folder or a model on Hugging Face"):
        extract_features(["a.wav"], replace(TEXT_ONLY, speech_model=str(tmp_path / "absent")))
    with pytest.raises(ValueError, match=r"`language` must be.*es, et.*'Spanish'"):
        extract_features(["a.wav"], replace(TEXT_ONLY, language="Spanish"))


def test_a_changed_model_folder_gets_a_new_fingerprint(tmp_path):
    for file in whisper_model.find_checkpoint(TEXT_ONLY.speech_model).iterdir():
        (tmp_path / file.name).symlink_to(file)
    before = whisper_model.fingerprint(whisper_model.find_checkpoint(str(tmp_path)))
    assert whisper_model.fingerprint(tmp_path) == before
    (tmp_path / "model.safetensors").unlink()
    (tmp_path / "model.safetensors").write_bytes(b"other weights")
    assert whisper_model.fingerprint(tmp_path) != before


def test_all_three_modalities_beside_tensorflow_in_a_new_process(tmp_path):
    path = write_recording(tmp_path / "talk.mp4", [face()] * 62, speak(WEATHER))
    code = """
import sys, tensorflow as tf
from keras_zoo_core.media import ExtractorSettings, extract_features
tf.ones((9, 9)) @ tf.ones((9, 9))
row = extract_features(sys.argv[1], ExtractorSettings(speech_model=sys.argv[2])).iloc[0]
print(row["text"][:11], row.isna().sum(), repr(row["problem"]))
"""
    assert run_python(code, path, TEXT_ONLY.speech_model).strip() == "The weather 0 ''"
