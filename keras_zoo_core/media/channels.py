"""How a recording's channels relate: which carry the same voice, and how to mix them."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage, sparse

BLOCK = 4096  # samples, about a quarter of a second
SILENCE = 1e-4  # three steps of 16-bit sound

_WINDOW = 1024
_SPEECH_BAND = slice(12, 256)  # 200 to 4000 Hz; hum and hiss lie outside it

# Chosen on the development part of `python -m benchmarks.turns`.
_ALIKE = 0.5  # correlation of two channels' harmonics
_CLEARLY_LOUDER = 4  # times the power


class Channels:
    """Compares channels block by block. Spectra ignore the delays and polarity that waves do not.

    Parameters
    ----------
    tracks : dict
        The sound track of each channel, by the channel's number.
    blocks : iterable of arrays (channels, samples)
        The sound, `BLOCK` samples at a time. It is not read if there is only one channel.
    """

    def __init__(self, tracks: dict[int, int], blocks: Iterable[np.ndarray]) -> None:
        self._numbers, self._tracks = np.array(list(tracks)), np.array(list(tracks.values()))
        count = len(tracks)
        self._products = np.zeros((count, count))
        self._sounding = np.full(count, count == 1)
        powers, alike = [], []
        for block in blocks if count > 1 else ():
            block = block - block.mean(axis=1, keepdims=True)
            self._products += block @ block.T
            self._sounding |= np.ptp(block, axis=1) >= 2 * SILENCE
            spectra = _power_spectra(block)
            powers.append(spectra.sum(axis=1))
            alike.append(_similarity(spectra) > _ALIKE)
        self._power = np.reshape(powers, (-1, count))
        self._alike = np.array(alike, bool).reshape(-1, count, count)

    def voices(self) -> list[tuple[int, ...]]:
        """Group the channels that sound. Two stay apart if each has mostly a sound of its own."""
        is_copy = self._alike & (self._power[:, :, None] < _CLEARLY_LOUDER * self._power[:, None])
        copied = np.einsum("bi,bij->ij", self._power, is_copy)
        same = copied > self._power.sum(axis=0)[:, None] / 2
        count, groups = sparse.csgraph.connected_components(same[self._sounding][:, self._sounding])
        numbers = self._numbers[self._sounding]
        return [tuple(numbers[groups == group].tolist()) for group in range(count)]

    def weights(self, voice: Sequence[int] = ()) -> np.ndarray:
        """Return the mean of a voice's channels, or of all, in which none cancels another."""
        with_sound = np.isin(self._tracks, self._tracks[self._sounding])
        chosen = np.isin(self._numbers, voice) if voice else with_sound
        weights = np.zeros(len(chosen), np.float32)
        for channel in np.flatnonzero(chosen):
            with_mix = self._products[channel] @ weights
            weaker = min(self._products[channel, channel], weights @ self._products @ weights)
            weights[channel] = -1 if with_mix < -weaker / 4 else 1
        return weights / max(int(chosen.sum()), 1)

    def crosstalk(self, voice: Sequence[int]) -> np.ndarray:
        """Mark the blocks around which a voice's channels hold a weaker copy of another channel."""
        own = np.isin(self._numbers, voice)
        power = self._power[:, own].max(axis=1)
        is_louder = self._power > 2 * power[:, None]
        is_copy = (self._alike[:, own].any(axis=1) & is_louder).any(axis=1)
        return ndimage.convolve1d(np.where(is_copy, power, -power), np.ones(3)) > 0


def _power_spectra(block: np.ndarray) -> np.ndarray:
    whole = np.pad(block, [(0, 0), (0, BLOCK - block.shape[1])])
    windows = sliding_window_view(whole, _WINDOW, axis=1)[:, :: _WINDOW // 2]
    spectra = fft.rfft(windows * np.hanning(_WINDOW).astype(np.float32))[..., _SPEECH_BAND]
    return (np.abs(spectra) ** 2).mean(axis=1)


def _similarity(spectra: np.ndarray) -> np.ndarray:
    """Correlate the spectra's fine structure. Their outlines are alike for any two voices."""
    harmonics = spectra**0.25 - ndimage.uniform_filter1d(spectra**0.25, 20)
    harmonics /= np.linalg.norm(harmonics, axis=1, keepdims=True) + 1e-12
    return harmonics @ harmonics.T
