"""The claims of docs/results/media.md, except speed."""

import pytest
from sklearn.linear_model import LogisticRegression

from benchmarks import media
from benchmarks.speech_corpora import SOUND_ONLY, emodb_clips
from keras_zoo_core.media import ExtractorSettings, extract_features

pytestmark = pytest.mark.media


@pytest.mark.parametrize("tracker", [media.praat_pitch, media.opensmile_pitch])
def test_pitch_agrees_with_other_trackers(real_data, tracker):
    agreement = media.pitch_agreement(emodb_clips()["path"][::17], tracker)
    assert agreement["within 5%, of those"] > 0.85


def test_the_encoder_recognises_more_emotions_than_the_builtin_measures(real_data):
    clips = emodb_clips()[::3]
    table = extract_features(clips, SOUND_ONLY).filter(like="acoustic_")
    builtin, default = (
        media.emotion_hits(features, clips, LogisticRegression(max_iter=2000)).mean()
        for features in (table.iloc[:, :112], table)
    )
    assert 0.65 < builtin < default - 0.05


def test_every_video_has_sound_and_a_face(real_data):
    paths = [*media.small_videos(real_data), *real_data.glob("ravdess/*.mp4")]
    table = extract_features(paths, media.SOUND_AND_FACE)
    assert set(table["problem"]) == {""}
    assert table["visual_face_share"].min() > 0.95
    widths = table.set_index(table["path"].str.extract("DFA_(...)")[0])["visual_mouth_width_mean"]
    assert widths["HAP"] > max(widths["SAD"], widths["NEU"])


def test_a_scripted_clip_is_transcribed(real_data):
    settings = ExtractorSettings(acoustic=None, visual=None, speech_model="openai/whisper-tiny")
    table = extract_features(real_data / "ravdess" / "01-01-01-01-01-01-01.mp4", settings)
    assert table["text"][0].lower().startswith("kids are talking by the door")
