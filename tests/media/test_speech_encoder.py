from dataclasses import replace

import keras
import numpy as np
import pytest

from keras_zoo_core.huggingface import WHISPER_TINY
from keras_zoo_core.media import ENCODER_PREFIX, ExtractorSettings, extract_features
from keras_zoo_core.media.speech.checkpoint import WhisperCheckpoint
from keras_zoo_core.media.speech.encoder import WhisperEncoder
from tests.media.recordings import RATE, vowel, write_wav

pytestmark = pytest.mark.media

SOUND_ONLY = ExtractorSettings(visual=None, speech_model=None)
# Unit 7 of whisper-tiny in transformers, for `vowel()`, by benchmarks/whisper_reference.py.
BLOCKS_AT_OWN_LENGTH = [[0.1336, 0.2764, -0.074], [1.0336, 0.4029, 0.0159], [0.755, 0.4033, 0.584]]
OUTPUT_WHEN_PADDED = [1.5267, 1.8645, 5.7622, -0.117]
# The first units of whisper-small there, normalised and averaged over frames and blocks 4 to 7.
POOLED = [0.1641, 0.6257, -5.3117, -0.7114, -0.5425, 0.1994]


def tiny(number_format):
    return WhisperEncoder(WhisperCheckpoint(WHISPER_TINY), number_format)


@pytest.fixture(scope="module")
def exact():
    return tiny("float32")


def cosines(first, second):
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return np.vecdot(first, second) / lengths


def test_the_encoder_agrees_with_transformers(exact):
    states = np.array(exact.hidden_states(vowel(), depth=3))
    assert states.shape == (3, 50, 384)
    np.testing.assert_allclose(states[:, [0, 20, 49], 7], BLOCKS_AT_OWN_LENGTH, atol=1e-3)
    output = exact.for_decoder(vowel(), thinned=False)
    np.testing.assert_allclose(output[[0, 49, 700, 1499], 7], OUTPUT_WHEN_PADDED, atol=2e-3)


@pytest.mark.parametrize("samples", [1600, 29 * RATE + 9001, 30 * RATE])
def test_thinned_padding_is_short_and_fits_any_length(samples):
    encoder = tiny("int8")
    frames = len(encoder.for_decoder(vowel(seconds=30)[:samples]))
    assert frames == encoder.decoder_frames(samples)
    # 25 near frames, a 13th of the 1,500 and the rounding to 128 may be added.
    assert samples // 320 <= frames <= min(samples // 320 + 140 + 128, 1500)


@pytest.mark.parametrize(
    ("number_format", "policy"),
    [("int8", "mixed_float16"), ("float16", "float32"), ("float32", "mixed_bfloat16")],
)
def test_other_formats_and_policies_give_the_same_states(
    exact, number_format, policy, tmp_path, monkeypatch
):
    monkeypatch.setenv("KERAS_ZOO_CACHE", str(tmp_path))  # so that it converts under the policy
    keras.config.set_dtype_policy(policy)
    try:
        (states,) = tiny(number_format).hidden_states(vowel(), depth=1)
    finally:
        keras.config.set_dtype_policy("float32")
    assert states.dtype == np.float32
    assert cosines(states, exact.hidden_states(vowel(), depth=1)[0]).min() > 0.995


def test_the_default_adds_the_encoder_to_the_builtin_columns(tmp_path):
    path = write_wav(tmp_path / "a.wav", vowel())
    default = extract_features(path, SOUND_ONLY)
    builtin = extract_features(path, replace(SOUND_ONLY, acoustic="builtin"))
    assert default[builtin.columns].equals(builtin)
    added = default.drop(columns=builtin.columns)
    assert added.columns.tolist() == [f"{ENCODER_PREFIX}{unit:03}" for unit in range(768)]
    # Saved models rely on these values.
    np.testing.assert_allclose(added.iloc[0, :6], POOLED, atol=0.08)


def test_a_clips_features_depend_on_that_clip_alone(tmp_path):
    paths = [write_wav(tmp_path / f"{n}.wav", vowel(100 * n, seconds=n / 3)) for n in (3, 1, 2)]
    alone = extract_features(paths[1], SOUND_ONLY, resume=False).iloc[0]
    among = extract_features(paths, SOUND_ONLY, workers=3, resume=False)
    assert among.iloc[1].tolist() == alone.tolist() != among.iloc[2].tolist()


def test_the_frames_of_a_long_clip_line_up_and_average_to_its_row(tmp_path):
    sound = np.concatenate([vowel(seconds=7), np.zeros(4 * RATE + 170)])
    path = write_wav(tmp_path / "a.wav", sound)
    cells = extract_features(path, replace(SOUND_ONLY, sequences=True)).iloc[0]
    assert set(cells.filter(like="acoustic_").map(len)) == {1101}
    frames = np.column_stack(cells.filter(like=ENCODER_PREFIX).tolist())
    row = extract_features(path, SOUND_ONLY).filter(like=ENCODER_PREFIX).iloc[0]
    np.testing.assert_allclose(frames[::2].mean(axis=0), row, atol=1e-4)
    like_the_vowel = cosines(frames, frames[:500].mean(0)) > cosines(frames, frames[800:].mean(0))
    assert like_the_vowel[:690].mean() > 0.95 > 0.05 > like_the_vowel[710:].mean()
