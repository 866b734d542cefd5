"""Long recordings cut into utterances, each of one speaker."""

import logging
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from keras_zoo_core.media.clips import (
    CHANNEL_COLUMN,
    Clip,
    ClipError,
    ClipSource,
    PathLike,
    clip_table,
    parse_clips,
)
from keras_zoo_core.media.decoding import RESTARTS, channel_tracks, declared_seconds
from keras_zoo_core.media.parallel import in_parallel
from keras_zoo_core.media.resume import OutcomeStore
from keras_zoo_core.media.turns import Turn, read_turns
from keras_zoo_core.media.utterances import find_utterances

log = logging.getLogger(__name__)

MAX_RECORDING_SECONDS = 24 * 3600

_Cells = dict[str, str | float]


def split_at_pauses(
    clips: ClipSource,
    root: PathLike | None = None,
    *,
    turns: PathLike | Sequence[PathLike] = (),
    workers: int | None = None,
    resume: bool = True,
    verbose: bool = False,
) -> pd.DataFrame:
    """Cut recordings into utterances, as a table that `extract_features` takes.

    A speech model ends an utterance at a pause of half a second or at a change of speaker. Where
    people share a channel, a clear silence of 0.2 s ends one too. One that would pass 15 s is cut
    at its quietest moment. Recordings may last up to 24 hours, and are never in memory whole.

    Parameters
    ----------
    clips, root, workers, resume, verbose
        As in `extract_features`. A row with `start` or `end` is cut within those times.
    turns : path or list of paths, optional
        RTTM, WebVTT or SRT files, or folders of them, each named like its recording. Their
        turns become the rows, with their speakers and words.

    Returns
    -------
    DataFrame
        A row for each utterance, with `start` and `end` in seconds from the start of its file and
        the recording's other columns. Where tracks or channels carry different voices, `speaker`
        names them and `sound_channel` says which to read; otherwise both are blank. A recording's
        `text` is blanked if it has several utterances. A recording with none keeps its row, and
        `extract_features` says what is wrong.
    """
    table, folder = clip_table(clips, root)
    parsed, store = parse_clips(table, folder), OutcomeStore(resume)
    recordings = dict.fromkeys(clip.path for clip in parsed if isinstance(clip, Clip))
    given = read_turns(turns, recordings) if turns else {}

    def utterances(clip: Clip | ClipError) -> list[_Cells]:
        if isinstance(clip, ClipError):
            return [{}]
        found = _given(clip, given[clip.path]) if clip.path in given else _heard(clip, store)
        return found or [{}]

    found = in_parallel(utterances, parsed, workers, "Finding speech" if verbose else None)
    store.trim()
    counts = np.array(list(map(len, found)), int)
    result = table.iloc[np.repeat(np.arange(len(table)), counts)].reset_index(drop=True)
    if "text" in result:
        spread = np.repeat(counts > 1, counts) & (result["text"].fillna("") != "")
        if spread.any():
            log.warning("A `text` given for several utterances at once is left out.")
        result["text"] = result["text"].mask(spread)
    return _with_cells(result, pd.DataFrame([cells for own in found for cells in own]))


def durations(clips: ClipSource, root: PathLike | None = None) -> np.ndarray:
    """Return each clip's length in seconds, by its file's header; NaN where that cannot be read."""
    parsed = parse_clips(*clip_table(clips, root))
    seconds = np.full(len(parsed), np.nan)
    for row, clip in enumerate(parsed):
        with suppress(ClipError):
            seconds[row] = declared_seconds(clip) if isinstance(clip, Clip) else np.nan
    return seconds


def _given(clip: Clip, turns: list[Turn]) -> list[_Cells]:
    return [
        {name: cell for name, cell in turn._asdict().items() if cell != ""}
        for turn in turns
        if clip.start <= (turn.start + turn.end) / 2 < clip.end
    ]


def _heard(clip: Clip, store: OutcomeStore) -> list[_Cells]:
    utterances, notes = find_utterances(clip, store, MAX_RECORDING_SECONDS)
    if RESTARTS in notes:  # A time would then stand for several places in the file.
        return []
    for note in dict.fromkeys(notes if utterances else ()):  # No utterance's row would say it.
        log.warning("%s: %s.", clip.path, note)
    voices = {each.channels for each in utterances} - {clip.channels}
    named = {voice: _voice_cells(voice, channel_tracks(clip.path)) for voice in voices}
    return [{"start": u.start, "end": u.end} | named.get(u.channels, {}) for u in utterances]


def _voice_cells(voice: tuple[int, ...], tracks: dict[int, int]) -> _Cells:
    own = sorted({tracks[channel] for channel in voice})
    are_whole_tracks = len(voice) == sum(track in own for track in tracks.values())
    channels = "+".join(map(str, voice))
    name = f"track {'+'.join(map(str, own))}" if are_whole_tracks else f"channel {channels}"
    return {"speaker": name, CHANNEL_COLUMN: channels}


def _with_cells(table: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Put the utterances' cells in place of their recordings'. A given speaker joins the name."""
    blanks = {"start": np.nan, "end": np.nan, "speaker": "", CHANNEL_COLUMN: ""}
    table = table.assign(**{name: blank for name, blank in blanks.items() if name not in table})
    if "speaker" in cells:
        given = table["speaker"].astype("str").fillna("")
        cells["speaker"] = given.where(given == "", given + ", ") + cells["speaker"].astype("str")
    for name, column in cells.items():
        table[name] = column.astype(object).where(column.notna(), table.get(name, ""))
    return table.infer_objects()
