"""Pitch by the autocorrelation method of Boersma (1993)."""

import numpy as np
from scipy import fft

from keras_zoo_core.media.decoding import SAMPLE_RATE
from keras_zoo_core.media.sound.spectra import frames, frequencies, in_blocks, power_spectra

MIN_PITCH, MAX_PITCH = 60, 600
MAX_LAG = SAMPLE_RATE // MIN_PITCH
WINDOW = 3 * SAMPLE_RATE // MIN_PITCH
FFT_SIZE = 1152  # room for the longest lag without wrapping round

_MIN_LAG = SAMPLE_RATE // MAX_PITCH
_CANDIDATES = 6
_VOICING_THRESHOLD = 0.45
_SILENCE_THRESHOLD = 0.03
_OCTAVE_COST = 0.01
_OCTAVE_JUMP_COST = 0.35
_VOICING_SWITCH_COST = 0.14


def track_pitch(sound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return pitch in Hz and the periodic share of the power every 10 ms; 0 where unvoiced."""
    windows = frames(sound, WINDOW)
    blocks = [_candidates(windows[block]) for block in in_blocks(len(windows))]
    pitches, periodicities, peaks = map(np.concatenate, zip(*blocks, strict=True))

    # Of two equally good periods the shorter is right, since its multiples fit as well.
    voiced_scores = periodicities - _OCTAVE_COST * np.log2(MAX_PITCH / pitches)
    loudness = peaks / max(peaks.max(), 1e-10) * (1 + _VOICING_THRESHOLD) / _SILENCE_THRESHOLD
    unvoiced_scores = _VOICING_THRESHOLD + np.maximum(0, 2 - loudness)
    path = _best_path(np.column_stack([unvoiced_scores, voiced_scores]), np.log2(pitches))

    chosen = np.arange(len(path)), path - 1
    return np.where(path, pitches[chosen], 0), np.where(path, periodicities[chosen], 0)


def parabola_peak(
    before: np.ndarray, at: np.ndarray, after: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the offset and height of the peak through three neighbouring samples."""
    curvature = np.maximum(2 * at - before - after, 1e-9)
    offset = np.clip((after - before) / (2 * curvature), -0.5, 0.5)
    return offset, at + (after - before) * offset / 4


def _candidates(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each frame's likeliest pitches, their correlations, and its peak amplitude."""
    windows = windows - windows.mean(axis=1, keepdims=True)
    # Above 4 kHz speech is mostly noise, and peaks get too narrow to interpolate.
    low_pass = np.clip((5000 - frequencies(FFT_SIZE)) / 2000, 0, 1)
    correlation = _autocorrelation(power_spectra(windows, FFT_SIZE) * low_pass)
    correlation /= _autocorrelation(power_spectra(np.ones((1, WINDOW), np.float32), FFT_SIZE))

    lags = np.arange(_MIN_LAG, MAX_LAG + 1, dtype=np.float32)
    before, at, after = (correlation[:, _MIN_LAG + s : MAX_LAG + 1 + s] for s in (-1, 0, 1))
    offsets, heights = parabola_peak(before, at, after)
    # A correlation above 1 comes from a change of level within the window, not from periodicity.
    heights = np.where((at > before) & (at >= after), np.minimum(heights, 2 - heights), -1)
    best = np.argpartition(_OCTAVE_COST * np.log2(lags) - heights, _CANDIDATES)[:, :_CANDIDATES]
    rows = np.arange(len(windows))[:, None]
    centre = windows[:, (WINDOW - MAX_LAG) // 2 : (WINDOW + MAX_LAG) // 2]
    pitches = SAMPLE_RATE / (lags[best] + offsets[rows, best])
    return pitches, heights[rows, best], np.abs(centre).max(axis=1)


def _autocorrelation(power: np.ndarray) -> np.ndarray:
    correlation = fft.irfft(power, FFT_SIZE)[:, : MAX_LAG + 2]
    return correlation / np.maximum(correlation[:, :1], 1e-20)


def _best_path(scores: np.ndarray, octaves: np.ndarray) -> np.ndarray:
    """Choose one column of `scores` for each frame (0 = unvoiced) by the Viterbi algorithm."""
    count, states = scores.shape
    gains = np.full((count - 1, states, states), -_VOICING_SWITCH_COST, np.float32)
    gains[:, 0, 0] = 0
    gains[:, 1:, 1:] = -_OCTAVE_JUMP_COST * np.abs(octaves[1:, :, None] - octaves[:-1, None, :])
    gains += scores[1:, :, None]

    totals = np.empty((count, states))
    totals[0] = scores[0]
    for frame, gain in enumerate(gains):
        np.maximum.reduce(gain + totals[frame], axis=1, out=totals[frame + 1])
    came_from = (gains + totals[:-1, None, :]).argmax(axis=2)

    path = [totals[-1].argmax()]
    for choices in came_from[::-1]:
        path.append(choices[path[-1]])
    return np.array(path[::-1])
