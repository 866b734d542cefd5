"""Short-time spectra of 16 kHz sound, shared by the acoustic features and speech-to-text."""

from functools import cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from keras_zoo_core.media.decoding import SAMPLE_RATE

FRAME_RATE = 100
HOP = SAMPLE_RATE // FRAME_RATE
POWER_FLOOR = 1e-10


def frames(sound: np.ndarray, length: int) -> np.ndarray:
    """Return a view of `length` samples around every 10 ms, the first centred on time 0."""
    padded = np.pad(sound, length // 2, mode="reflect")
    return sliding_window_view(padded, length)[::HOP][: len(sound) // HOP]


def hann(length: int) -> np.ndarray:
    """Return the periodic Hann window."""
    return np.hanning(length + 1)[:-1].astype(np.float32)


def power_spectra(windows: np.ndarray, fft_size: int) -> np.ndarray:
    """Return the squared magnitude of each Hann-weighted row's Fourier transform."""
    spectra = fft.rfft(windows * hann(windows.shape[-1]), fft_size)
    return spectra.real**2 + spectra.imag**2


def frequencies(fft_size: int) -> np.ndarray:
    """Return the frequency of each bin of `power_spectra`, in Hz."""
    return fft.rfftfreq(fft_size, 1 / SAMPLE_RATE).astype(np.float32)


def decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, POWER_FLOOR))


@cache
def mel_filters(bands: int, fft_size: int) -> np.ndarray:
    """Return (bins, bands) triangles of equal area on Slaney's mel scale, up to 8 kHz."""
    log_step = np.log(6.4) / 27  # the scale is linear up to 1 kHz, which is mel 15
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / log_step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * log_step))
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = frequencies(fft_size)[:, None]
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre))
    return (np.maximum(triangles, 0) * 2 / (high - low)).astype(np.float32)


def in_blocks(count: int) -> list[slice]:
    """Cut `count` frames into slices, so that a long clip needs no large temporary arrays."""
    return [slice(first, first + 512) for first in range(0, count, 512)]


def cut_at_quietest(levels: np.ndarray, first: int, end: int, most: int) -> list[tuple[int, int]]:
    """Cut the frames from `first` to `end` into spans of at most `most`, where `levels` is low.

    Each cut leaves at least a third of `most` on either side.
    """
    cuts = [first]
    while end - cuts[-1] > most:
        earliest, latest = cuts[-1] + most // 3, min(cuts[-1] + most, end - most // 3)
        cuts.append(earliest + int(levels[earliest:latest].argmin()))
    return list(pairwise([*cuts, end]))
