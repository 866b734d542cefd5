"""The built-in acoustic features: energy, spectral shape, MFCC, pitch and voice quality."""

import numpy as np
from scipy import fft

from keras_zoo_core.media.sound.pitch import track_pitch
from keras_zoo_core.media.sound.spectra import (
    FRAME_RATE,
    POWER_FLOOR,
    decibels,
    frames,
    frequencies,
    in_blocks,
    mel_filters,
    power_spectra,
)
from keras_zoo_core.media.sound.voice_quality import VOICE_MEASURES, voice_quality
from keras_zoo_core.media.summaries import summarise, summary_names

_WINDOW, _FFT_SIZE, _MEL_BANDS = 400, 512, 26
_PAUSE_DECIBELS = 35  # below the loud frames of the clip

_SHAPE = ("energy", "loudness", "centroid", "alpha_ratio", "hammarberg", "flatness")
_MFCC = tuple(f"mfcc{number}" for number in range(1, 13))
_VOICE = ("pitch", *VOICE_MEASURES)
_RHYTHM = ("voiced_share", "pause_share", "voiced_runs_per_second", "voiced_run_seconds")
_BRIEF = ("mean", "std", "motion")


class AcousticFeatures:
    """Measure 16 kHz mono sound every 10 ms.

    In all but pauses, which are unvoiced and 35 dB below the clip's loud frames: `energy` (dB of
    full scale), `loudness` (sum of the cube roots of 26 mel bands), `centroid` (Hz), `alpha_ratio`
    (1-5 kHz over 0.05-1 kHz), `hammarberg` (peak below 2 kHz over peak at 2-5 kHz), `flatness`
    (geometric over arithmetic mean of the bands) and 12 MFCC. Only the first two depend on level.

    In voiced frames, and 0 elsewhere: `pitch` (semitones above 27.5 Hz, for 60-600 Hz), `jitter`
    and `shimmer` (change of length and level between cycles), `hnr` (harmonics over noise),
    `h1_h2` (first harmonic over second) and `cpp` (cepstral peak prominence). Ratios are in dB.

    Parameters
    ----------
    sequences : bool
        Return the frames, shape (columns, frames), instead of their statistics, shape (columns,).
    """

    def __init__(self, sequences: bool = False) -> None:
        self.sequences = sequences
        self.columns = (
            [*_SHAPE, *_MFCC, *_VOICE, "voiced"]
            if sequences
            else [
                *summary_names(_SHAPE),
                *summary_names(_MFCC, _BRIEF),
                *summary_names(_VOICE),
                *_RHYTHM,
            ]
        )

    def __call__(self, sound: np.ndarray, notes: list[str]) -> np.ndarray:
        sound = sound - sound.mean()
        windows = frames(sound, _WINDOW)
        spectral = np.concatenate([_spectral(windows[block]) for block in in_blocks(len(windows))])
        del windows  # It holds a copy of the sound.
        shape, mfcc = np.hsplit(spectral, [len(_SHAPE)])
        pitch, periodicity = track_pitch(sound)
        voiced = pitch > 0
        if not voiced.any():
            notes.append("no voiced speech, so pitch and voice quality are 0")
        semitones = 12 * np.log2(np.maximum(pitch / 27.5, 1))
        voice = np.column_stack([semitones, voice_quality(sound, pitch, periodicity)])
        if self.sequences:
            return np.column_stack([spectral, voice, voiced]).T

        energy = shape[:, 0]
        sounding = voiced | (energy > np.percentile(energy, 99) - _PAUSE_DECIBELS)
        return np.concatenate(
            [
                summarise(shape, sounding, FRAME_RATE),
                summarise(mfcc, sounding, FRAME_RATE, _BRIEF),
                summarise(voice, voiced, FRAME_RATE),
                _rhythm(voiced, sounding),
            ]
        )


def _spectral(windows: np.ndarray) -> np.ndarray:
    """Return the `_SHAPE` and `_MFCC` columns."""
    power = power_spectra(windows, _FFT_SIZE) + POWER_FLOOR
    hertz = frequencies(_FFT_SIZE)
    bands = power @ mel_filters(_MEL_BANDS, _FFT_SIZE)
    # The floor keeps bands that a codec emptied from dominating the cepstrum.
    band_levels = decibels(bands + 1e-7 * bands.max(axis=1, keepdims=True))

    def between(low: int, high: int) -> np.ndarray:
        return power[:, slice(*np.searchsorted(hertz, [low, high]))]

    return np.column_stack(
        [
            decibels(windows.var(axis=1)),
            np.cbrt(bands).sum(axis=1),
            power @ hertz / power.sum(axis=1),
            decibels(between(1000, 5000).sum(axis=1) / between(50, 1000).sum(axis=1)),
            decibels(between(0, 2000).max(axis=1) / between(2000, 5000).max(axis=1)),
            band_levels.mean(axis=1) - decibels(bands.mean(axis=1)),
            fft.dct(band_levels, norm="ortho")[:, 1 : len(_MFCC) + 1],
        ]
    )


def _rhythm(voiced: np.ndarray, sounding: np.ndarray) -> list[float]:
    """Return `_RHYTHM`, leaving out the silence before and after the utterance."""
    first, last = np.flatnonzero(sounding)[[0, -1]]
    voiced, sounding = voiced[first : last + 1], sounding[first : last + 1]
    runs = np.count_nonzero(np.diff(voiced.astype(int), prepend=0) == 1)
    return [
        voiced.mean(),
        1 - sounding.mean(),
        runs * FRAME_RATE / len(voiced),
        voiced.sum() / FRAME_RATE / max(runs, 1),
    ]
