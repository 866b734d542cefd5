from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from keras_zoo_core.media import ExtractorSettings, extract_features
from keras_zoo_core.media.speech import transcription
from keras_zoo_core.media.speech.checkpoint import WhisperCheckpoint
from tests.helpers import run_python
from tests.media.recordings import RATE, face, vowel, write_recording, write_wav

pytestmark = pytest.mark.media

TEXT_ONLY = ExtractorSettings(acoustic=None, visual=None, speech_model="openai/whisper-tiny")
THANKS = "Thank you very much for your help."


def speak(text, language="English (America)"):
    """Synthetic speech from the eSpeak that Praat contains."""
    from parselmouth.praat import call

    _, sound = call(call("Create SpeechSynthesizer", language, "Male1"), "To Sound", text, True)
    return sound.resample(RATE).values[0].astype(np.float32)


def test_only_blank_texts_are_transcribed_each_in_its_language(tmp_path):
    write_wav(tmp_path / "en.wav", speak(THANKS))
    greeting = "Buenos días, muchas gracias por todo. La casa es muy grande y está en el centro."
    write_wav(tmp_path / "es.wav", speak(greeting, "Spanish (Spain)"))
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
    assert english.startswith(THANKS[:-1])
    assert "muchas gracias" in spanish.lower()
    assert table["problem"][:4].tolist() == ["", "", "", "no speech recognised"]
    pd.testing.assert_frame_equal(extract_features(clips, TEXT_ONLY, root=tmp_path), table)

    as_english = extract_features(tmp_path / "es.wav", replace(TEXT_ONLY, language="en"))
    assert as_english["text"][0] != spanish


def test_speech_after_thirty_seconds_is_heard(tmp_path):
    sound = np.concatenate([speak(THANKS), np.zeros(29 * RATE), speak("Please close the door.")])
    text = extract_features(write_wav(tmp_path / "a.wav", sound), TEXT_ONLY)["text"][0]
    assert text.startswith(THANKS[:-1]) and "the door" in text


def test_given_texts_need_no_speech_model(tmp_path):
    clips = pd.DataFrame({"path": ["a.wav"], "text": ["As given"]})
    table = extract_features(clips, replace(TEXT_ONLY, speech_model=str(tmp_path)))
    assert table["text"][0] == "As given"


def test_a_wrong_model_or_language_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"must be a Whisper model with the files"):
        extract_features(["a.wav"], replace(TEXT_ONLY, speech_model=str(tmp_path)))
    with pytest.raises(ValueError, match="must be a folder or a model on"):
        extract_features(["a.wav"], replace(TEXT_ONLY, speech_model=str(tmp_path / "absent")))
    with pytest.raises(ValueError, match=r"`language` must be.*es, et.*'Spanish'"):
        extract_features(["a.wav"], replace(TEXT_ONLY, language="Spanish"))


def test_a_changed_model_folder_gets_a_new_fingerprint(tmp_path):
    for file in WhisperCheckpoint(TEXT_ONLY.speech_model).files.folder.iterdir():
        (tmp_path / file.name).symlink_to(file)
    before = WhisperCheckpoint(str(tmp_path)).fingerprint
    assert WhisperCheckpoint(str(tmp_path)).fingerprint == before
    (tmp_path / "model.safetensors").unlink()
    (tmp_path / "model.safetensors").write_bytes(b"other weights")
    assert WhisperCheckpoint(str(tmp_path)).fingerprint != before
    with pytest.raises(ValueError, match="has a damaged file"):
        WhisperCheckpoint(str(tmp_path)).tensor("encoder.conv1.weight")


def test_long_sound_is_split_in_its_pause_and_loses_nothing():
    sound = np.random.default_rng(0).normal(0, 0.1, 70 * RATE + 1)
    sound[24 * RATE : 25 * RATE] = 0
    pieces = transcription.windows(sound)
    assert 24 * RATE <= len(pieces[0]) < 25 * RATE
    assert max(map(len, pieces)) <= 30 * RATE
    np.testing.assert_array_equal(np.concatenate(pieces), sound)


@pytest.mark.parametrize(
    ("no_speech", "log_probability", "expected"),
    [(0.9, -1.5, ""), (0.9, -0.5, "Words"), (0.1, -1.5, "Words")],
)
def test_silence_needs_both_parts_of_whispers_rule(
    monkeypatch, no_speech, log_probability, expected
):
    reading = transcription._Reading("Words", "en", no_speech, log_probability)
    monkeypatch.setattr(transcription.Transcriber, "_read", lambda *_, **__: reading)
    assert transcription.Transcriber(TEXT_ONLY.speech_model)(np.ones(RATE)) == expected


@pytest.mark.parametrize(
    ("no_speech", "log_probability", "expected"),
    [(0.1, -0.2, "thinned"), (0.1, -0.5, "full"), (0.5, -0.2, "full")],
)
def test_only_doubtful_speech_is_read_again(monkeypatch, no_speech, log_probability, expected):
    def read(*_, thinned):
        text = "thinned" if thinned else "full"
        return transcription._Reading(text, "en", no_speech, log_probability)

    monkeypatch.setattr(transcription.Transcriber, "_read", read)
    assert transcription.Transcriber(TEXT_ONLY.speech_model)(np.ones(RATE)) == expected


def test_a_language_is_detected_once_for_each_speaker_or_file(tmp_path, monkeypatch):
    """The stand-in for Whisper names a language by how many seconds it has heard."""

    def detect(_, sound):
        detected.append(str(len(sound) // RATE))
        return detected[-1]

    detected = []
    monkeypatch.setattr(transcription.Transcriber, "detect_language", detect)
    monkeypatch.setattr(transcription.Transcriber, "__call__", lambda _, __, code: code or "own")
    for number, name in enumerate("abcd"):
        write_wav(tmp_path / f"{name}.wav", vowel(100 + number, seconds=3))
    rows = [
        ("a.wav", 0, 7),
        ("b.wav", 1, 7),
        ("c.wav", 1, None),
        ("c.wav", 2, None),
        ("d.wav", 0, 8),
    ]
    clips = pd.DataFrame(rows, columns=["path", "start", "speaker"])
    for table in (clips, clips[::-1]):
        texts = extract_features(table, TEXT_ONLY, root=tmp_path, workers=3)["text"]
        assert texts.sort_index().tolist() == ["5", "5", "3", "3", "own"]
    assert sorted(detected) == ["3", "5"]


def test_a_short_word_is_read_in_its_speakers_language(tmp_path):
    sentences = ["Buenos días, muchas gracias por todo.", "La casa es muy grande.", "Sí, claro."]
    paths = [
        write_wav(tmp_path / f"{text}.wav", speak(text, "Spanish (Spain)")) for text in sentences
    ]
    clips = pd.DataFrame({"path": paths, "speaker": "ana", "text": [*sentences[:2], ""]})
    in_spanish = extract_features(paths[2], replace(TEXT_ONLY, language="es"), resume=False)
    assert extract_features(clips, TEXT_ONLY)["text"][2] == in_spanish["text"][0]


def test_all_three_modalities_beside_tensorflow_in_a_new_process(tmp_path):
    path = write_recording(tmp_path / "talk.mp4", [face()] * 62, speak(THANKS))
    code = """
import sys, tensorflow as tf
from keras_zoo_core.media import ExtractorSettings, extract_features
tf.ones((9, 9)) @ tf.ones((9, 9))
settings = ExtractorSettings(acoustic="builtin", speech_model=sys.argv[2])
row = extract_features(sys.argv[1], settings).iloc[0]
print(row["text"][:19], row.isna().sum(), repr(row["problem"]))
"""
    assert run_python(code, path, TEXT_ONLY.speech_model).strip() == "Thank you very much 0 ''"
