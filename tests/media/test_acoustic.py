import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from keras_zoo_core.media.sound.acoustic import AcousticFeatures
from keras_zoo_core.media.sound.pitch import parabola_peak, track_pitch
from keras_zoo_core.media.sound.spectra import frequencies, mel_filters
from keras_zoo_core.media.sound.voice_change import VoiceChange
from keras_zoo_core.media.summaries import summarise
from tests.media.recordings import RATE, vowel

TIME = np.arange(RATE, dtype=np.float32) / RATE


def tone(hertz, amplitude=0.5):
    return amplitude * np.sin(2 * np.pi * hertz * TIME)


def noise(level, length=RATE):
    return np.random.default_rng(0).normal(0, level, length).astype(np.float32)


def measure(sound, sequences=False):
    features = AcousticFeatures(sequences)
    return dict(zip(features.columns, features(sound, []), strict=True))


@given(st.floats(62, 590))
def test_pitch_is_found_over_the_whole_range(hertz):
    pitch, _ = track_pitch(vowel(hertz, 0.3))
    np.testing.assert_allclose(pitch[4:-5], hertz, rtol=0.005)


def test_pitch_follows_a_glide_in_time():
    pitch, _ = track_pitch(np.sin(2 * np.pi * (100 * TIME + 100 * TIME**2)))
    np.testing.assert_allclose(pitch[5:95], 100 + 2 * np.arange(5, 95), rtol=0.005)


def test_pitch_survives_noise_and_a_missing_fundamental():
    pitch, _ = track_pitch(tone(240) + tone(360) + tone(480) + noise(0.2))
    assert np.mean(np.abs(pitch - 120) < 2) > 0.9


def test_noise_is_unvoiced_and_reported():
    notes = []
    AcousticFeatures()(noise(0.1), notes)
    assert notes == ["no voiced speech, so pitch and voice quality are 0"]


def test_a_tone_has_its_textbook_values():
    values = measure(tone(220))
    assert values["pitch_p50"] == pytest.approx(36, abs=0.02)  # three octaves above 27.5 Hz
    assert values["energy_p50"] == pytest.approx(10 * np.log10(0.5**2 / 2), abs=0.1)
    assert values["centroid_p50"] == pytest.approx(220, abs=1)


def test_balance_of_two_tones():
    assert measure(tone(200) + tone(400, 0.05))["h1_h2_p50"] == pytest.approx(20, abs=0.5)
    values = measure(tone(500) + tone(3000, 0.05))
    assert values["alpha_ratio_p50"] == pytest.approx(-20, abs=0.1)
    assert values["hammarberg_p50"] == pytest.approx(20, abs=0.1)


def test_jitter_and_shimmer_each_measure_their_own_disturbance():
    steady, uneven, pulsing = (
        measure(vowel(**how)) for how in ({}, {"jitter": 0.005}, {"shimmer": 1})
    )
    assert uneven["jitter_p50"] == pytest.approx(0.005, abs=0.0005)
    assert pulsing["shimmer_p50"] == pytest.approx(1, abs=0.05)
    assert max(steady["jitter_p50"], pulsing["jitter_p50"]) < 0.0005
    assert max(steady["shimmer_p50"], uneven["shimmer_p50"]) < 0.05


def test_noise_lowers_harmonicity_by_the_known_amount():
    clean = vowel()
    # Half of white noise lies above the band that the pitch tracker hears.
    noisy = measure(clean + noise(clean.std() * np.sqrt(2 / 10)))
    assert noisy["hnr_p50"] == pytest.approx(10, abs=1)
    assert noisy["cpp_p50"] < measure(clean)["cpp_p50"] - 5


def test_gain_changes_only_energy_and_loudness():
    sound = vowel() + noise(0.003)
    loud, quiet = measure(sound), measure(sound / 10)
    assert loud["energy_mean"] - quiet["energy_mean"] == pytest.approx(20, abs=0.01)
    for name in loud:
        if not name.startswith(("energy", "loudness")):
            assert quiet[name] == pytest.approx(loud[name], rel=0.01, abs=0.01), name


def test_rhythm_ignores_silence_around_the_utterance():
    gap = np.zeros(RATE, np.float32)
    values = measure(np.concatenate([gap, vowel(), gap, vowel(), gap, gap]))
    assert values["voiced_share"] == pytest.approx(2 / 3, abs=0.02)
    assert values["pause_share"] == pytest.approx(1 / 3, abs=0.02)
    assert values["voiced_runs_per_second"] == pytest.approx(2 / 3, abs=0.02)
    assert values["voiced_run_seconds"] == pytest.approx(1, abs=0.03)


def test_sequences_run_on_across_blocks():
    frames = measure(np.concatenate([vowel(110, 5), vowel(220, 2)]), sequences=True)
    np.testing.assert_allclose(frames["pitch"][5:495], 24, atol=0.05)
    np.testing.assert_allclose(frames["pitch"][505:695], 36, atol=0.05)
    assert frames["mfcc1"].shape == (700,)


@given(arrays(np.float32, st.integers(2, 400), elements=st.floats(-1, 1, width=32)))
def test_any_sound_gives_finite_features(pattern):
    assert np.isfinite(list(measure(np.resize(pattern, 1600)).values())).all()


def test_mel_filters_have_unit_area_and_even_spacing_below_1_khz():
    filters = mel_filters(40, 16_000)
    np.testing.assert_allclose(filters.sum(axis=0), 1, rtol=1e-3)
    centres = frequencies(16_000)[filters.argmax(axis=0)]
    assert np.ptp(np.diff(centres[centres < 1000])) <= 1


def test_parabola_peak():
    offset, height = parabola_peak(*(2 - (np.array([-1.0, 0, 1]) - 0.25) ** 2))
    assert (offset, height) == pytest.approx((0.25, 2))


def test_summaries_use_only_the_chosen_frames():
    values = np.array([0.0, 1, 2, 3, 4, 99])[:, None]
    summary = summarise(values, values[:, 0] < 99, frame_rate=10)
    np.testing.assert_allclose(summary, [2, np.sqrt(2), 0.4, 2, 3.6, 10])


def test_a_changed_voice_has_the_pitch_and_formant_asked_for():
    sound = np.concatenate([np.zeros(RATE // 2, np.float32), vowel(100)])

    def formant(sound):
        """The middle of the power around the vowel's lower resonance, at 600 Hz."""
        hertz, power = np.fft.rfftfreq(len(sound), 1 / RATE), np.abs(np.fft.rfft(sound)) ** 2
        return np.average(hertz, weights=power**2)

    for pitch, formants in [(1, 1), (1.3, 1), (0.75, 1), (1, 1.2), (1.25, 0.85)]:
        changed = VoiceChange(pitch=pitch, formants=formants)(sound)
        hertz, _ = track_pitch(changed)
        assert np.median(hertz[hertz > 0]) == pytest.approx(100 * pitch, rel=0.02)
        assert formant(changed) == pytest.approx(formant(sound) * formants, rel=0.05)
        assert np.argmax(hertz > 0) == pytest.approx(50, abs=3)
        assert (len(changed), changed.std()) == pytest.approx((len(sound), sound.std()))


@given(st.floats(0.5, 2), st.floats(0.5, 2), st.integers(1600, 4000), st.booleans())
def test_any_voice_change_keeps_the_length(pitch, formants, length, voiced):
    sound = vowel(65)[:length] if voiced else noise(0.1, length)
    changed = VoiceChange(pitch=pitch, formants=formants)(sound)
    assert changed.shape == sound.shape and np.isfinite(changed).all()


def test_a_voice_change_out_of_range_is_refused():
    with pytest.raises(ValueError, match=r"`pitch` must be a ratio from 0\.5 to 2; received 20"):
        VoiceChange(pitch=20)
