"""The claims of docs/results/media.md, except speed."""

from dataclasses import replace

import pytest
from sklearn.svm import SVC

from benchmarks import media
from keras_zoo_core.media import ExtractorSettings, extract_features

pytestmark = pytest.mark.media


@pytest.mark.parametrize("tracker", [media.praat_pitch, media.opensmile_pitch])
def test_pitch_agrees_with_other_trackers(real_data, tracker):
    agreement = media.pitch_agreement(media.emodb_clips(real_data)[::17], tracker)
    assert agreement["within 5%, of those"] > 0.85


def test_emotions_are_recognised_as_well_as_with_egemaps(real_data):
    paths = media.emodb_clips(real_data)

    def accuracy(acoustic):
        table = extract_features(paths, replace(media.SOUND_ONLY, acoustic=acoustic), resume=False)
        return media.emotion_hits(table.filter(like="acoustic_"), paths, SVC()).mean()

    egemaps = accuracy("opensmile")
    assert egemaps > 0.7
    assert accuracy("builtin") > egemaps - 0.02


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
