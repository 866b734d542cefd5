"""A table of recordings to a table of features."""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

from keras_zoo_core.checks import as_texts
from keras_zoo_core.media.clip_extractor import ClipExtractor, ClipJob
from keras_zoo_core.media.clips import Clip, ClipSource, PathLike, clip_table, parse_clips
from keras_zoo_core.media.extras import import_extra
from keras_zoo_core.media.parallel import in_parallel, worker_count
from keras_zoo_core.media.resume import Outcome, OutcomeStore
from keras_zoo_core.media.settings import ExtractorSettings
from keras_zoo_core.media.sound.voice_change import VoiceChange
from keras_zoo_core.media.speech.language import language_groups
from keras_zoo_core.media.timeline import durations

_BATCH_CLIPS, _BATCH_SECONDS = 16, 120

_Row = tuple[dict[str, np.ndarray], str]  # the values of each modality it has, and its problem


def extract_features(
    clips: ClipSource,
    settings: ExtractorSettings | None = None,
    *,
    root: PathLike | None = None,
    workers: int | None = None,
    resume: bool = True,
    verbose: bool = False,
    voice: VoiceChange | None = None,
    require_speech: bool = False,
) -> pd.DataFrame:
    """Extract text, acoustic and visual features from recordings, one row for each utterance.

    Parameters
    ----------
    clips : DataFrame, path or list of paths
        A table, or its file, with the column `path` and optionally `start`, `end` (seconds or
        [h:]m:s), `text`, `speaker` and `sound_channel`; a folder, which is searched with its
        subfolders; or recordings. A clip lasts from 0.1 s to one hour.
    settings : ExtractorSettings, optional
        What to compute. For a saved model, ``ExtractorSettings.from_dict(model.extractor_)``.
    root : path, optional
        The folder that relative paths start from; by default the table file's folder, or else
        the working folder.
    workers : int, optional
        Threads to work in; by default one for each core.
    resume : bool, default=True
        Keep finished rows in the cache folder, and reuse them while file and settings are the same.
    verbose : bool, default=False
        Show a progress bar, if the output is a terminal.
    voice : VoiceChange, optional
        Take the acoustic features from a changed voice, to get an extra speaker for training.
    require_speech : bool, default=False
        Give no acoustic features to a clip that has neither speech nor a given text, such as hold
        music. Use it before predicting. About one clip of real speech in 800 is lost to it.

    Returns
    -------
    DataFrame
        The input's rows and columns, with `text`, `acoustic_*`, `visual_*` and `problem`. A
        modality that a row lacks is NaN in all its columns (empty arrays for sequences), and
        `problem` says why. ``attrs["extractor"]`` holds ``settings.to_dict()``.
    """
    settings = ExtractorSettings() if settings is None else settings
    if not isinstance(settings, ExtractorSettings):
        raise TypeError(
            f"`settings` must be an ExtractorSettings; received {type(settings).__name__}. "
            "ExtractorSettings.from_dict restores recorded settings."
        )
    cores = worker_count(workers)
    table, folder = clip_table(clips, root)
    import_extra("av")  # before anything downloads
    texts = as_texts(table["text"], "text") if "text" in table else [""] * len(table)
    transcribing = min(cores, sum(not text.strip() for text in texts))
    store = OutcomeStore(resume)
    extractor = ClipExtractor(settings, store, voice, require_speech, transcribing, cores)
    _refuse_overwriting(table, extractor.columns)

    parsed = parse_clips(table, folder)
    found = {row: clip for row, clip in enumerate(parsed) if isinstance(clip, Clip)}
    speakers = table.get("speaker", pd.Series(index=table.index)).astype("str").fillna("")
    groups = language_groups(found.values(), speakers.iloc[list(found)])
    jobs = {
        row: ClipJob(clip, None if texts[row].strip() else group)
        for (row, clip), group in zip(found.items(), groups, strict=True)
    }
    batches = [[row] for row in jobs]
    if settings.speech_model and transcribing:
        batches = list(_batches(pd.Series(durations(table, folder))[list(jobs)], cores))
    title = "Extracting" if verbose else None
    outcomes = in_parallel(lambda own: extractor([jobs[row] for row in own]), batches, cores, title)
    store.trim()  # Only now, so that a job of any size can resume.
    done = dict(zip(chain(*batches), map(_merge, chain(*outcomes)), strict=True))
    rows = [done.get(row, ({}, str(fault))) for row, fault in enumerate(parsed)]
    result = table.copy()
    if settings.speech_model:
        texts = [
            str(values.get("text", text)) for (values, _), text in zip(rows, texts, strict=True)
        ]
        result["text"] = pd.array(texts, dtype="str")
    blocks = [
        _feature_block([values.get(modality) for values, _ in rows], columns, settings.sequences)
        for modality, columns in extractor.columns.items()
    ]
    problems = pd.Series([problem for _, problem in rows], name="problem", dtype="str")
    result = pd.concat([result.reset_index(drop=True), *blocks, problems], axis=1)
    result.index = table.index
    result.attrs = {"extractor": settings.to_dict()}
    return result


def _refuse_overwriting(table: pd.DataFrame, columns: dict[str, list[str]]) -> None:
    added = {"problem"}.union(*columns.values())
    if taken := [name for name in table.columns if name in added]:
        raise ValueError(
            f"`clips` must not have columns that the extractor adds; received {len(taken)} such, "
            f"among them {taken[:3]}. Rename or drop them."
        )


def _batches(seconds: pd.Series, cores: int) -> Iterator[list[int]]:
    """Group rows of about one length, to be transcribed together. Every core gets some."""
    longest_first = seconds.fillna(0).sort_values(ascending=False, kind="stable")
    most, first = min(_BATCH_CLIPS, math.ceil(len(seconds) / cores)), 0
    while first < len(seconds):
        size = min(math.ceil(_BATCH_SECONDS / max(longest_first.iloc[first], 1)), most)
        yield longest_first.index[first : first + size].tolist()
        first += size


def _merge(outcomes: dict[str, Outcome]) -> _Row:
    notes = dict.fromkeys(note for outcome in outcomes.values() for note in outcome.notes)
    present = {name: outcome.values for name, outcome in outcomes.items() if outcome.values.size}
    return present, "; ".join(notes)


def _feature_block(
    rows: list[np.ndarray | None], columns: list[str], sequences: bool
) -> pd.DataFrame:
    if sequences:
        absent = np.empty((len(columns), 0), np.float32)
        cells = [list(absent if row is None else row) for row in rows]
        return pd.DataFrame(cells, columns=columns, dtype=object)
    values = np.full((len(rows), len(columns)), np.nan, np.float32)
    for number, row in enumerate(rows):
        if row is not None:
            values[number] = row
    return pd.DataFrame(values, columns=columns)
