"""Whether a timeline's rows hold one speaker, and whether channels are told apart rightly.

Time: about 2 minutes.
Data: speech/ and emodb/ in KERAS_ZOO_DATA.
"""

import tempfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal
from scipy.io import wavfile

from benchmarks.common import command_line, data_folder, print_table
from benchmarks.speech_corpora import emodb_clips, sound_of, speech_clips
from keras_zoo_core.media import split_at_pauses
from keras_zoo_core.media.decoding import SAMPLE_RATE
from keras_zoo_core.media.turns import Turn, read_turns

CONVERSATIONS = {"dev": ("dev00", "trn05"), "report": ("sample", "trn03", "trn09")}
CORPORA = {"dev": ("ased", "emodb"), "report": ("ravdess", "urdu")}
PAUSE_SECONDS, TURNS = 0.25, 10
PURE = 0.9  # A row holds one speaker if one has this share of the time in it that anyone has alone.
STEPS = 100  # a second

Dialogue = tuple[np.ndarray, list[Turn]]  # a channel for each of two speakers


def trimmed(sound: np.ndarray) -> np.ndarray:
    """Without the quiet at both ends, which would lengthen the pauses."""
    power = sound[: len(sound) // 320 * 320].reshape(-1, 320).var(axis=1)
    first, last = np.flatnonzero(power > power.max() / 300)[[0, -1]]
    return sound[first * 320 : (last + 1) * 320] * 0.2 / np.sqrt(power.max())


def dialogues(corpus: str) -> Iterator[Dialogue]:
    """Two speakers, drawn at random, take turns."""
    clips = emodb_clips() if corpus == "emodb" else speech_clips(corpus)
    paths = [list(own) for _, own in clips.groupby("speaker")["path"] if len(own) >= TURNS // 2]
    rng = np.random.default_rng(0)
    while True:
        pair = [rng.permutation(paths[n]) for n in rng.choice(len(paths), 2, replace=False)]
        parts, turns, time = [], [], 0.0
        for number in range(TURNS):
            who = number % 2
            sound = trimmed(sound_of(data_folder() / "speech" / corpus / pair[who][number // 2]))
            turns.append(Turn(time, time + len(sound) / SAMPLE_RATE, f"channel {who + 1}"))
            parts.append(
                np.pad(sound[None], [(who, 1 - who), (0, int(PAUSE_SECONDS * SAMPLE_RATE))])
            )
            time = turns[-1].end + PAUSE_SECONDS
        yield np.hstack(parts), turns


def timeline_of(channels: np.ndarray) -> pd.DataFrame:
    noise = np.random.default_rng(0).normal(0, 3e-4, channels.shape)
    with tempfile.TemporaryDirectory() as folder:
        wavfile.write(path := Path(folder, "a.wav"), SAMPLE_RATE, (channels + noise).T.astype("f4"))
        return split_at_pauses(path, resume=False)


def speaking(turns: Sequence[Turn]) -> pd.DataFrame:
    """Whether each speaker speaks, at each step of time."""
    times = np.arange(max(turn.end for turn in turns) * STEPS) / STEPS
    table = pd.DataFrame(False, times, sorted({turn.speaker for turn in turns}))
    for turn in turns:
        table.loc[turn.start : turn.end, turn.speaker] = True
    return table


def seconds_in_rows(rows: pd.DataFrame, turns: Sequence[Turn]) -> dict[str, float]:
    truth = speaking(turns)
    voices = truth.sum(axis=1)
    covered, pure, strictly = (pd.Series(False, truth.index) for _ in range(3))
    for start, end in rows[["start", "end"]].dropna().to_numpy():
        inside, count = truth.loc[start:end], voices.loc[start:end]
        alone = inside[count == 1].sum()
        covered.loc[start:end] = True
        pure.loc[start:end] = alone.max() >= PURE * alone.sum() > 0
        strictly.loc[start:end] = alone.max() >= PURE * (count > 0).sum()
    kinds = {"speech": True, "two at once": voices > 1, "in a row": covered}
    kinds |= {"in rows of one speaker": pure, "with overlap counted against": strictly}
    seconds = {name: ((voices > 0) & kind).sum() / STEPS for name, kind in kinds.items()}
    return {"turns": len(turns), "rows": len(rows), **seconds}


def purity_table(part: str, count: int) -> pd.DataFrame:
    rows = []
    for name in CONVERSATIONS[part][:count]:
        path = data_folder() / "speech" / "conversations" / f"{name}.wav"
        turns = read_turns(path.with_suffix(".rttm"), [path])[path]
        figures = seconds_in_rows(split_at_pauses(path, resume=False), turns)
        rows += [{"recordings": label, **figures} for label in (name, "those together")]
    for corpus in CORPORA[part]:
        for sound, turns in islice(dialogues(corpus), count):
            figures = seconds_in_rows(timeline_of(sound.sum(axis=0, keepdims=True)), turns)
            rows.append({"recordings": f"{corpus} dialogues", **figures})
    table = pd.DataFrame(rows).groupby("recordings").sum()
    shares = table.loc[:, "two at once":].div(table["speech"], axis=0)
    return pd.concat([table.loc[:, :"speech"].round().astype(int), shares], axis=1)


def layouts(sound: np.ndarray) -> Iterator[tuple[str, int, np.ndarray]]:
    """Ways to record a dialogue on two channels, each with the speakers that it should give."""
    mono, rng = sound.sum(axis=0), np.random.default_rng(0)

    def in_room(voice: np.ndarray, delay: int) -> np.ndarray:
        """The echoes are as strong as the direct sound, and fade by 60 dB in 0.4 s."""
        echoes = rng.normal(size=6400) * np.logspace(0, -3, 6400)
        response = echoes / np.linalg.norm(echoes) + (np.arange(6400) == delay)
        return signal.fftconvolve(voice, response / 1.4)[: len(voice)]

    yield "a channel each", 2, sound
    yield "a channel each, one 20 dB lower", 2, sound * [[1], [0.1]]
    yield "a channel each, talking at once", 2, np.array([mono, np.roll(mono, len(mono) // 2)])
    yield "a channel each, with an echo of 50 ms", 2, sound + np.roll(sound[::-1], 800, axis=1) / 10
    yield "two lapel microphones, 12 dB apart", 2, sound + [in_room(v, 60) / 4 for v in sound[::-1]]
    yield "stereo, panned by 3 dB", 1, sound + sound[::-1] * 0.7
    yield "stereo, opposite polarity", 1, np.array([mono, -mono])
    yield "stereo, spaced microphones in a room", 1, np.array([in_room(mono, d) for d in (0, 40)])
    yield "two copies, 40 ms apart", 1, np.array([mono, np.roll(mono, 640)])


def channel_table(part: str, count: int) -> pd.DataFrame:
    rows = []
    for corpus in CORPORA[part]:
        for sound, turns in islice(dialogues(corpus), count):
            spoken = speaking(turns).any(axis=1).sum() / STEPS
            for name, speakers, channels in layouts(sound):
                found = timeline_of(channels)
                lengths = found["end"] - found["start"]
                rows.append(
                    {
                        "recorded as": name,
                        "right number of speakers": found["speaker"].nunique() == speakers,
                        "time in rows, over time spoken": lengths.sum()
                        / (spoken * (2 if "at once" in name else 1)),
                    }
                )
    return pd.DataFrame(rows).groupby("recorded as", sort=False).mean()


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--part", choices=CORPORA, default="report")
    given = parser.parse_args()
    print_table("Shares of speech time", purity_table(given.part, 1 if given.quick else 20))
    print_table("Two channels", channel_table(given.part, 1 if given.quick else 5))


if __name__ == "__main__":
    main()
