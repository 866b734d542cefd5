"""Roughness and breathiness of voiced frames."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from keras_zoo_core.media.decoding import SAMPLE_RATE
from keras_zoo_core.media.sound.pitch import FFT_SIZE, MAX_LAG, WINDOW, parabola_peak
from keras_zoo_core.media.sound.spectra import decibels, frames, in_blocks, power_spectra

VOICE_MEASURES = ("hnr", "jitter", "shimmer", "h1_h2", "cpp")

_SEARCH = 8  # samples by which a cycle's length may differ from the frame's period


def voice_quality(sound: np.ndarray, pitch: np.ndarray, periodicity: np.ndarray) -> np.ndarray:
    """Return `VOICE_MEASURES` as columns for every frame, with 0 where unvoiced."""
    measures = np.zeros((len(pitch), len(VOICE_MEASURES)), np.float32)
    surroundings = frames(sound, 5 * (MAX_LAG + _SEARCH))
    margin = (surroundings.shape[1] - WINDOW) // 2
    windows = surroundings[:, margin : margin + WINDOW]
    voiced = np.flatnonzero(pitch)
    for block in in_blocks(len(voiced)):
        rows = voiced[block]
        periods = SAMPLE_RATE / pitch[rows]
        harmonic_share = np.clip(periodicity[rows], 1e-4, 1 - 1e-4)
        measures[rows] = np.column_stack(
            [
                decibels(harmonic_share / (1 - harmonic_share)),
                *_cycle_changes(surroundings[rows], np.rint(periods).astype(int)),
                *_harmonic_structure(windows[rows], periods),
            ]
        )
    return measures


def _cycle_changes(surroundings: np.ndarray, periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Match the cycle at each frame's centre to its two neighbours.

    Returns jitter, the relative difference of the two cycle lengths, and shimmer, the mean
    change of level in dB.
    """
    rows, longest = np.arange(len(periods)), periods.max()
    inside = (np.arange(longest) < periods[:, None]).astype(np.float32)
    stretches = sliding_window_view(surroundings, longest + 2 * _SEARCH, axis=1)

    # Begin the cycle just before its pulse, so that it holds parts of no other.
    first = surroundings.shape[1] // 2 - periods // 2
    first += np.abs(stretches[rows, first, :longest] * inside).argmax(axis=1) - periods // 4
    cycle = stretches[rows, first, :longest] * inside
    level = decibels((cycle**2).sum(axis=1))

    shifts, level_changes = [], []
    for step in (-periods, periods):
        nearby = stretches[rows, first + step - _SEARCH]
        energies = np.einsum("nsl,nl->ns", sliding_window_view(nearby**2, longest, axis=1), inside)
        products = np.einsum("nsl,nl->ns", sliding_window_view(nearby, longest, axis=1), cycle)
        match = products / np.sqrt(energies + 1e-20)
        best = match[:, 1:-1].argmax(axis=1) + 1
        offset, _ = parabola_peak(*(match[rows, best + side] for side in (-1, 0, 1)))
        shifts.append(best + offset - _SEARCH)
        level_changes.append(np.abs(decibels(energies[rows, best]) - level))
    return np.abs(shifts[0] + shifts[1]) / periods, (level_changes[0] + level_changes[1]) / 2


def _harmonic_structure(windows: np.ndarray, periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first harmonic's lead over the second and the cepstral peak's prominence (dB)."""
    levels = decibels(power_spectra(windows, FFT_SIZE))
    h1_h2 = _peak_near(levels, FFT_SIZE / periods) - _peak_near(levels, 2 * FFT_SIZE / periods)

    cepstra = decibels(fft.irfft(levels, FFT_SIZE)[:, : MAX_LAG + 3] ** 2)
    quefrencies = np.arange(SAMPLE_RATE // 1000, cepstra.shape[1])
    spread = quefrencies - quefrencies.mean()
    background = cepstra[:, quefrencies]
    slope = background @ spread / (spread @ spread)
    trend = background.mean(axis=1) + slope * (periods - quefrencies.mean())
    return h1_h2, _peak_near(cepstra, periods) - trend


def _peak_near(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    columns = np.rint(positions).astype(int)[:, None] + [-1, 0, 1]
    return np.take_along_axis(values, columns, axis=1).max(axis=1)
