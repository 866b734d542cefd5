"""The same utterance in another voice."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from keras_zoo_core.media.decoding import SAMPLE_RATE
from keras_zoo_core.media.sound.pitch import track_pitch
from keras_zoo_core.media.sound.spectra import HOP, hann

_UNVOICED_STEP = SAMPLE_RATE // 200


@dataclass(frozen=True, kw_only=True)
class VoiceChange:
    """Shift a voice's pitch and formants, and keep its timing, intonation and level.

    Resampling moves the formants. Pitch-synchronous overlap-add then lays the cycles of the voice
    out again at the wanted pitch and the original times.

    Parameters
    ----------
    pitch : float, default=1.0
        The ratio of the new pitch to the old, from 0.5 to 2.
    formants : float, default=1.0
        The same for the resonances of the vocal tract. Above 1, the speaker sounds smaller.

    Examples
    --------
    >>> higher = VoiceChange(pitch=1.2, formants=1.1)
    >>> higher(np.zeros(16_000, np.float32)).shape
    (16000,)
    """

    pitch: float = 1.0
    formants: float = 1.0

    def __post_init__(self) -> None:
        for name, ratio in vars(self).items():
            if not (isinstance(ratio, Real) and 0.5 <= float(ratio) <= 2):
                raise ValueError(f"`{name}` must be a ratio from 0.5 to 2; received {ratio!r}.")

    def __call__(self, sound: np.ndarray) -> np.ndarray:
        """Return 16 kHz mono `sound` in the changed voice."""
        from scipy.signal import resample_poly  # slow to import

        hertz, _ = track_pitch(sound - sound.mean())
        source = resample_poly(sound, 1000, round(1000 * self.formants))
        frame_of = (np.arange(len(source)) * self.formants / HOP).round().astype(int)
        marks, steps, voiced = _cycles(source, (hertz * self.formants).take(frame_of, mode="clip"))

        margin = int(steps.max()) + 1
        source, changed = np.pad(source, margin), np.zeros(len(sound) + 2 * margin + 1)
        times, time = marks * self.formants, 0.0
        while time < len(sound):
            cycle = min(int(np.searchsorted(times, time - steps[0] / 2)), len(marks) - 1)
            span = np.arange(-round(steps[cycle]), round(steps[cycle])) + margin
            stretch = self.formants / self.pitch if voiced[cycle] else 1.0
            # Cycles that lie further apart must be louder to give the same power.
            changed[round(time) + span] += (
                source[marks[cycle] + span] * hann(len(span)) * stretch**0.5
            )
            time += steps[cycle] * stretch
        changed = changed[margin : margin + len(sound)]
        return (changed * sound.std() / max(changed.std(), 1e-10)).astype(np.float32)


def _cycles(sound: np.ndarray, hertz: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the position of each cycle's peak, its length, and whether it is voiced."""
    cycles, mark = [], 0
    while mark < len(sound):
        voiced = hertz[mark] > 0
        step = SAMPLE_RATE / hertz[mark] if voiced else _UNVOICED_STEP
        if voiced:
            first = max(mark - int(step / 4), 0)
            mark = first + int(sound[first : mark + int(step / 4) + 1].argmax())
        cycles.append((mark, step, voiced))
        mark += round(step)
    marks, steps, voicing = map(np.array, zip(*cycles, strict=True))
    return marks, steps, voicing
