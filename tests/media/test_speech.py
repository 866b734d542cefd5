from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from keras_zoo_core.media import ExtractorSettings, extract_features
from keras_zoo_core.media.speech import transcription
from keras_zoo_core.media.speech.checkpoint import WhisperCheckpoint
from keras_zoo_core.media.speech.transcripts import Transcripts
from tests.helpers import run_python
from tests.media.recordings import (
    RATE,
    face,
    placed,
    ringing,
    speak,
    tune,
    write_recording,
    write_tracks,
    write_wav,
)

pytestmark = pytest.mark.media

TEXT_ONLY = ExtractorSettings(acoustic=None, visual=None, speech_model="openai/whisper-tiny")
THANKS = "Thank you very much for your help."
DOOR = "Please close the door."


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
    # On synthetic Spanish, what the tiny model writes changes with the processor's rounding.
    settings = ExtractorSettings(acoustic=None, visual=None)
    table = extract_features(clips, settings, root=tmp_path)
    given, english, spanish, noise, kept = table["text"]
    assert (given, noise, kept) == ("As given", "", "Kept")
    assert english.startswith(THANKS[:-1])
    assert "muchas gracias" in spanish.lower()
    assert table["problem"][:4].tolist() == ["", "", "", "no speech recognised"]
    pd.testing.assert_frame_equal(extract_features(clips, settings, root=tmp_path), table)

    as_english = extract_features(tmp_path / "es.wav", replace(settings, language="en"))
    assert as_english["text"][0] != spanish


def test_speech_after_thirty_seconds_is_heard(tmp_path):
    sound = np.concatenate([speak(THANKS), np.zeros(29 * RATE), placed(2, (0, speak(DOOR)))])
    text = extract_features(write_wav(tmp_path / "a.wav", sound), TEXT_ONLY)["text"][0]
    assert text.startswith(THANKS[:-1]) and "the door" in text


def test_what_holds_no_speech_gets_no_words(tmp_path):
    sounds = [tune(8), ringing(8), np.append(tune(12), speak(THANKS))]
    paths = [write_wav(tmp_path / f"{n}.wav", sound) for n, sound in enumerate(sounds)]
    table = extract_features(paths, replace(TEXT_ONLY, acoustic="builtin"), require_speech=True)
    assert table["text"].tolist() == ["", "", THANKS]
    assert table["problem"].tolist() == ["no speech recognised"] * 2 + [""]
    assert table["acoustic_energy_mean"].notna().tolist() == [False, False, True]


def test_voices_that_talk_at_once_on_two_tracks_are_both_transcribed(tmp_path):
    thanks, door = placed(4, (0, speak(THANKS))), placed(4, (1.2, speak(DOOR, voice="Male3")))
    text = extract_features(write_tracks(tmp_path / "a.mka", door, thanks), TEXT_ONLY)["text"][0]
    assert text.startswith(THANKS[:-1]) and "the door" in text


def test_a_transcript_does_not_depend_on_the_rest_of_its_batch(tmp_path):
    texts = [THANKS, DOOR, "The hotel was clean and quiet, but the breakfast was cold."]
    paths = [write_wav(tmp_path / f"{n}.wav", speak(text)) for n, text in enumerate(texts)]
    together = extract_features(paths, TEXT_ONLY, workers=1, resume=False)["text"].tolist()
    assert together == [extract_features(p, TEXT_ONLY, resume=False)["text"][0] for p in paths]
    assert len(set(together)) == 3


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


def reading_by(seconds, answer):
    """`answer` stands in for Whisper's decoder: from its frames and penalty to a text."""
    transcriber = transcription.Transcriber(TEXT_ONLY.speech_model)

    def generate(heard, prompts, max_length, repetition_penalty, **_):
        text = answer(heard.shape[1], repetition_penalty)
        tokens = transcriber._tokenizer.encode(text, add_special_tokens=False).ids
        found = SimpleNamespace(sequences_ids=[tokens[: max_length // 2]], scores=[0])
        return [SimpleNamespace(**vars(found), no_speech_prob=0)] * len(prompts)

    transcriber._loaded = SimpleNamespace(generate=generate, is_multilingual=True)
    sound = np.random.default_rng(0).normal(0, 0.1, seconds * RATE).astype(np.float32)
    sound[len(sound) // 2 - 1600 : len(sound) // 2 + 1600] = 0
    return transcriber([transcription.Passage(sound, "en")])[0]


def test_a_loop_is_read_again_and_never_returned():
    loop = "over and " * 15
    assert reading_by(1, lambda *_: "no, no, no") == ("no, no, no", True)
    assert reading_by(1, lambda _, penalty: "Once" if penalty > 1 else loop) == ("Once", True)
    assert reading_by(1, lambda *_: loop) == reading_by(1, lambda *_: ", , , ,") == ("", False)


def test_a_passage_that_reaches_the_token_limit_is_read_in_parts():
    fast = " ".join(map(str, np.random.default_rng(0).integers(1e6, size=150)))
    assert not transcription.is_loop(fast)
    reading = reading_by(12, lambda frames, _: fast if frames > 600 else "Half.")
    assert reading == ("Half. Half.", True)


def test_silence_needs_both_parts_of_whispers_rule():
    cases = [(0.9, -1.5), (0.9, -0.5), (0.1, -1.5)]
    assert [transcription.is_silence(*case) for case in cases] == [True, False, False]


def test_a_language_is_detected_once_for_each_speaker_or_file(tmp_path, monkeypatch):
    """The stand-in for Whisper names a language by the files that it has heard."""

    def detect(_, clips):
        detected.append("".join(clip.path.stem for clip in clips))
        return detected[-1]

    def read(_, passages):
        return [transcription.Transcription(passage.language) for passage in passages]

    detected = []
    monkeypatch.setattr(Transcripts, "language", detect)
    monkeypatch.setattr(transcription.Transcriber, "__call__", read)
    for name in "abcde":
        write_wav(tmp_path / f"{name}.wav", speak(THANKS))
    rows = [("a", 0, "Ana"), ("b", 0, "Ana"), ("c", 0.2, None), ("c", 0.5, None)]
    rows += [("d", 0.2, "channel 1"), ("e", 0.2, "channel 1")]
    clips = pd.DataFrame([(f"{n}.wav", *r) for n, *r in rows], columns=["path", "start", "speaker"])
    texts = extract_features(clips[::-1], TEXT_ONLY, root=tmp_path, workers=3, resume=False)["text"]
    assert texts.sort_index().tolist() == ["ab", "ab", "cc", "cc", "d", "e"]
    assert sorted(detected) == ["ab", "cc", "d", "e"]


def test_a_transcript_is_reused_however_its_language_was_found(tmp_path, monkeypatch):
    paths = [write_wav(tmp_path / f"{n}.wav", speak(t) * 0.9) for n, t in enumerate([THANKS, DOOR])]
    listed = extract_features(pd.DataFrame({"path": paths, "speaker": "Ana"}), TEXT_ONLY)
    monkeypatch.delattr(transcription.Transcriber, "_read")
    assert extract_features(paths[0], TEXT_ONLY)["text"][0] == listed["text"][0] != ""


def test_a_short_word_is_read_in_its_speakers_language(tmp_path):
    sentences = ["Buenos días, muchas gracias por todo.", "La casa es muy grande.", "Sí, claro."]
    paths = [
        write_wav(tmp_path / f"{text}.wav", speak(text, "Spanish (Spain)")) for text in sentences
    ]
    clips = pd.DataFrame({"path": paths, "speaker": "ana", "text": [*sentences[:2], ""]})
    in_spanish = extract_features(paths[2], replace(TEXT_ONLY, language="es"), resume=False)
    assert extract_features(clips, TEXT_ONLY)["text"][2] == in_spanish["text"][0]


def test_all_three_modalities_beside_tensorflow_in_a_new_process(tmp_path):
    path = write_recording(tmp_path / "talk.mp4", [face()] * 62, placed(2.1, (0, speak(THANKS))))
    code = """
import sys, tensorflow as tf
from keras_zoo_core.media import ExtractorSettings, extract_features
tf.ones((9, 9)) @ tf.ones((9, 9))
settings = ExtractorSettings(acoustic="builtin", speech_model=sys.argv[2])
row = extract_features(sys.argv[1], settings).iloc[0]
print(row["text"][:19], row.isna().sum(), repr(row["problem"]))
"""
    assert run_python(code, path, TEXT_ONLY.speech_model).strip() == "Thank you very much 0 ''"
