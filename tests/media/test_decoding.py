import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import wavfile

from keras_zoo_core.media import decoding
from keras_zoo_core.media.channels import BLOCK, Channels
from keras_zoo_core.media.clips import Clip, ClipError
from keras_zoo_core.media.decoding import read_pictures, read_sound
from tests.media.recordings import (
    RATE,
    blank,
    face,
    vowel,
    write_recording,
    write_tracks,
    write_wav,
)

pytestmark = pytest.mark.media


def counting_pictures(count):
    """Pictures whose brightness is twice their number."""
    return [np.full((32, 32, 3), 2 * number, np.uint8) for number in range(count)]


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (16000, 2), (44100, 2), (96000, 10)])
def test_any_rate_and_channel_count_give_the_same_sound(tmp_path, rate, channels):
    def tone(rate):
        return 0.5 * np.sin(2 * np.pi * 300 * np.arange(rate) / rate)

    path = write_wav(tmp_path / "a.wav", np.tile(tone(rate)[:, None], channels), rate)
    sound = read_sound(Clip(path), [])
    assert len(sound) == RATE
    np.testing.assert_allclose(sound[100:-100], tone(RATE)[100:-100], atol=1e-3)


@given(st.lists(st.floats(0.05, 1) | st.floats(-1, -0.05), min_size=2, max_size=6))
def test_copies_at_any_gain_and_polarity_are_one_voice_and_never_cancel(gains):
    sound = np.outer(gains, vowel(seconds=0.3)[:BLOCK])
    channels = Channels(dict.fromkeys(range(1, len(gains) + 1), 1), [sound])
    assert len(channels.voices()) == 1
    assert abs(channels.weights() @ gains) == pytest.approx(np.abs(gains).mean())


def test_every_track_is_in_the_mix_and_an_empty_one_changes_nothing(tmp_path):
    low, high = vowel(110), vowel(190, seconds=2)
    path = write_tracks(tmp_path / "a.mka", low, np.array([high, -high]), 0 * high)
    notes = []
    expected = (np.pad(low, (0, RATE)) + 2 * high) / 3
    np.testing.assert_allclose(read_sound(Clip(path), []), expected, atol=1e-4)
    np.testing.assert_allclose(read_sound(Clip(path, channels=(1,)), []), low, atol=1e-4)
    np.testing.assert_allclose(read_sound(Clip(path, channels=(3,)), []), -high, atol=1e-4)
    np.testing.assert_allclose(read_sound(Clip(path, 1.6), notes), high[25_600:], atol=1e-4)
    assert notes == ["sound track 1: start is past the end of the sound (1.00 s)"]
    with pytest.raises(ClipError, match="no such channel: the sound has 4"):
        read_sound(Clip(path, channels=(5,)), [])


def test_a_wav_is_cut_to_the_sample(tmp_path):
    path = write_wav(tmp_path / "a.wav", np.random.default_rng(0).uniform(-1, 1, 4 * RATE))
    whole, part = read_sound(Clip(path), []), read_sound(Clip(path, 2.25, 3), [])
    np.testing.assert_array_equal(part, whole[36_000:48_000])


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".flv", ".ts", ".mp3", ".flac", ".ogg"])
def test_seeking_finds_the_right_sound(tmp_path, suffix):
    sound = np.concatenate([np.zeros(3 * RATE, np.float32), vowel()])
    path = write_recording(tmp_path / f"a{suffix}", sound=sound)
    notes = []
    part, whole = read_sound(Clip(path, 2.5, 3.5), notes), read_sound(Clip(path), notes)
    assert (len(part), notes) == (RATE, [])
    assert onset(part) + 2.5 == pytest.approx(onset(whole), abs=0.002)
    assert onset(whole) == pytest.approx(3, abs=0.1)  # some containers keep the encoder's delay


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".flv", ".ts"])
def test_only_the_pictures_inside_the_clip_are_read(tmp_path, suffix):
    path = write_recording(tmp_path / f"a{suffix}", counting_pictures(120))
    pictures = [picture for _, picture in read_pictures(Clip(path, 1.99, 2.49), [])]
    np.testing.assert_allclose([each.mean() / 2 for each in pictures], range(60, 75), atol=0.8)


@pytest.mark.parametrize(("frame_rate", "expected"), [(10, 10), (25, 25), (30, 30), (60, 30)])
def test_at_most_thirty_pictures_a_second(tmp_path, frame_rate, expected):
    path = write_recording(tmp_path / "a.mkv", counting_pictures(frame_rate), frame_rate=frame_rate)
    assert len(list(read_pictures(Clip(path), []))) == expected


def test_phone_rotation_and_wide_pixels_are_undone(tmp_path):
    turned = write_recording(tmp_path / "a.mp4", [np.rot90(face(), -1)] * 2, display=(90,))
    squeezed = write_recording(tmp_path / "b.mp4", [face()[:, ::2]] * 2, pixel_aspect=2)
    for path in (turned, squeezed):
        _, picture = next(read_pictures(Clip(path), []))
        assert np.abs(picture - face().astype(float)).mean() < 4


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize(("mirrored", "upended"), [(False, False), (True, False), (False, True)])
def test_pictures_come_as_a_player_shows_them(tmp_path, degrees, mirrored, upended):
    stored = np.kron(np.arange(6).reshape(2, 3, 1) * 40, np.ones((16, 16, 3))).astype(np.uint8)
    path = write_recording(tmp_path / "a.mp4", [stored] * 2, display=(degrees, mirrored, upended))
    shown = np.rot90(stored, degrees // 90)[:: -1 if upended else 1, :: -1 if mirrored else 1]
    for _, picture in read_pictures(Clip(path), []):
        np.testing.assert_allclose(picture, shown, atol=8)


def onset(sound):
    return np.argmax(np.abs(sound) > 0.05) / RATE


@pytest.mark.parametrize("suffix", [".mka", ".mkv", ".mp4", ".ts"])
def test_a_gap_in_the_timestamps_is_silence(tmp_path, suffix):
    quiet = np.zeros(RATE * 2, np.float32)
    path = write_recording(
        tmp_path / f"a{suffix}", sound={0: quiet, 4: np.append(quiet[:RATE], vowel())}
    )
    for start in (0, 1, 3, 4.5):
        sound = read_sound(Clip(path, start, 5.5), [])
        assert len(sound) == (5.5 - start) * RATE
        assert start + onset(sound) == pytest.approx(5, abs=0.07)  # the encoder's delay


def test_many_small_gaps_do_not_add_up(tmp_path):
    pieces = {step * 0.08: np.zeros(1024, np.float32) for step in range(50)}
    path = write_recording(tmp_path / "a.mka", sound={**pieces, 4: vowel()})
    assert onset(read_sound(Clip(path), [])) == pytest.approx(4, abs=0.05)


def test_a_sound_track_that_starts_late_keeps_its_place(tmp_path):
    path = write_recording(tmp_path / "a.mkv", [blank()] * 60, {1: vowel()})
    assert onset(read_sound(Clip(path), [])) == pytest.approx(1, abs=0.07)


def test_joined_recordings_whose_timestamps_start_again_are_read_whole(tmp_path):
    path = write_recording(tmp_path / "a.ts", sound=vowel(seconds=3))
    path.write_bytes(path.read_bytes() * 2)
    assert len(read_sound(Clip(path), [])) / RATE == pytest.approx(6, abs=0.2)


def test_tags_in_a_legacy_encoding_do_no_harm(tmp_path):
    path = write_recording(tmp_path / "a.mka", sound=vowel())
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\xe9\xff\xe0f"))
    assert len(read_sound(Clip(path), [])) == RATE


def test_a_file_cut_short_is_reported(tmp_path):
    path = write_recording(tmp_path / "a.mkv", [blank()] * 2, vowel(seconds=8))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    notes = []
    assert 2 * RATE < len(read_sound(Clip(path), notes)) < 6 * RATE
    assert "the sound stops at" in notes[-1]


def test_damaged_packets_are_skipped_and_reported(tmp_path):
    path = write_recording(tmp_path / "a.mp4", sound=vowel(seconds=4))
    content = bytearray(path.read_bytes())
    content[5000:7000] = b"\xff" * 2000
    path.write_bytes(content)
    notes = []
    assert len(read_sound(Clip(path), notes)) > 3 * RATE
    assert notes == ["damaged parts of the sound were skipped"]


def test_a_playlist_cannot_open_another_file(tmp_path):
    import av

    write_wav(tmp_path / "other.wav", vowel())
    playlist = tmp_path / "a.mp4"
    playlist.write_text("ffconcat version 1.0\nfile other.wav\n")
    with av.open(str(playlist)) as unguarded:
        assert next(unguarded.decode(audio=0)).samples
    with pytest.raises(ClipError, match="not a readable recording"):
        read_sound(Clip(playlist), [])


def test_unusable_sound_is_refused(tmp_path, monkeypatch):
    path = write_wav(tmp_path / "a.wav", vowel(seconds=3))
    wavfile.write(tmp_path / "nan.wav", RATE, np.append(vowel(), np.float32("nan")))
    monkeypatch.setattr(decoding, "MAX_SECONDS", 2)
    for clip, message in [
        (Clip(path), "longer than 2 s: cut it"),
        (Clip(path, 5), r"start is past the end of the sound \(3.00 s\)"),
        (Clip(path, 1, 1.05), "less than 0.1 s"),
        (Clip(tmp_path / "nan.wav"), "not finite"),
    ]:
        with pytest.raises(ClipError, match=message):
            read_sound(clip, [])
    assert len(read_sound(Clip(path, 1, 2.5), [])) == 1.5 * RATE
