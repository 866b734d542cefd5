"""A table of recordings to a table of features."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from joblib import cpu_count
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from keras_zoo_core.checks import as_texts
from keras_zoo_core.files import cache_limit
from keras_zoo_core.media.clip_extractor import ClipExtractor
from keras_zoo_core.media.clips import (
    Clip,
    ClipError,
    ClipSource,
    PathLike,
    clip_table,
    parse_clip,
    places_of,
)
from keras_zoo_core.media.extras import import_extra
from keras_zoo_core.media.resume import Outcome, OutcomeStore
from keras_zoo_core.media.settings import ExtractorSettings
from keras_zoo_core.media.sound.voice_change import VoiceChange
from keras_zoo_core.media.speech.language import language_groups

if TYPE_CHECKING:
    from keras_zoo_core.media.speech.transcription import Transcriber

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
) -> pd.DataFrame:
    """Extract text, acoustic and visual features from recordings, one row for each utterance.

    Parameters
    ----------
    clips : DataFrame, path or list of paths
        A table, or its file, with the column `path` and optionally `start`, `end` (seconds),
        `text` and `speaker`; a folder, which is searched with its subfolders; or recordings.
    settings : ExtractorSettings, optional
        What to compute. For a saved model, ``ExtractorSettings.from_dict(model.extractor_)``.
    root : path, optional
        The folder that relative paths start from; by default the table file's folder, or else
        the working folder.
    workers : int, optional
        Rows to work on at once; by default one for each core.
    resume : bool, default=True
        Keep finished rows in the cache folder, and reuse them while file and settings are the same.
    verbose : bool, default=False
        Show a progress bar, if the output is a terminal.
    voice : VoiceChange, optional
        Take the acoustic features from a changed voice, to get an extra speaker for training.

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
    if workers is not None and not (isinstance(workers, int | np.integer) and workers >= 1):
        raise ValueError(f"`workers` must be None or a whole number from 1; received {workers!r}.")
    table, folder = clip_table(clips, root)
    import_extra("av")  # before anything downloads
    cores = int(workers or cpu_count())
    texts = as_texts(table["text"], "text") if "text" in table else [""] * len(table)
    transcriber = _transcriber(settings, sum(not text.strip() for text in texts), cores)
    store = OutcomeStore() if resume and cache_limit() else None
    extractor = ClipExtractor(settings, store, voice, transcriber)
    _refuse_overwriting(table, extractor.columns)

    found: dict[int, Clip] = {}
    faults = {}
    for row, place in enumerate(places_of(table)):
        try:
            found[row] = parse_clip(place, folder)
        except ClipError as error:
            faults[row] = str(error)
    speakers = table.get("speaker", pd.Series(index=table.index)).astype("str").fillna("")
    in_order = language_groups(found.values(), speakers.iloc[list(found)])
    groups = dict(zip(found, in_order, strict=True))

    def extract_row(row: int) -> _Row:
        if row in faults:
            return {}, faults[row]
        return _merge(extractor(found[row], None if texts[row].strip() else groups[row]))

    rows = _in_parallel(extract_row, len(table), cores, verbose)
    if store:  # Only now, so that a job of any size can resume.
        store.trim()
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


def _transcriber(settings: ExtractorSettings, blank_rows: int, cores: int) -> "Transcriber | None":
    if not (settings.speech_model and blank_rows):
        return None
    from keras_zoo_core.media.speech.transcription import Transcriber  # imports TensorFlow

    at_once = min(cores, blank_rows)
    transcriber = Transcriber(settings.speech_model, at_once, cores // at_once)
    if settings.language not in (None, *transcriber.languages):
        raise ValueError(
            f"`language` must be None or a code that {settings.speech_model} knows "
            f"({', '.join(transcriber.languages)}); received {settings.language!r}."
        )
    return transcriber


def _merge(outcomes: dict[str, Outcome]) -> _Row:
    notes = dict.fromkeys(note for outcome in outcomes.values() for note in outcome.notes)
    present = {name: outcome.values for name, outcome in outcomes.items() if outcome.values.size}
    return present, "; ".join(notes)


def _in_parallel(
    work: Callable[[int], _Row], count: int, workers: int, verbose: bool
) -> list[_Row]:
    # Threads suffice: FFmpeg, LiteRT, CTranslate2 and the transforms all release the GIL.
    with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(workers) as pool:
        try:
            rows = pool.map(work, range(count))
            return list(
                tqdm(rows, "Extracting", count, unit="clip", disable=None if verbose else True)
            )
        finally:
            pool.shutdown(cancel_futures=True)


def _feature_block(rows: list[Any], columns: list[str], sequences: bool) -> pd.DataFrame:
    if sequences:
        absent = np.empty((len(columns), 0), np.float32)
        cells = [list(absent if row is None else row) for row in rows]
        return pd.DataFrame(cells, columns=columns, dtype=object)
    values = np.full((len(rows), len(columns)), np.nan, np.float32)
    for number, row in enumerate(rows):
        if row is not None:
            values[number] = row
    return pd.DataFrame(values, columns=columns)
