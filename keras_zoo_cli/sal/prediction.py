"""`keras-sal predict`: from texts, a table or recordings to scored rows."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from keras_zoo_cli.arguments import READING_OPTIONS
from keras_zoo_cli.inputs import open_input, text_columns
from keras_zoo_cli.outputs import Results, Stream, check_paths, emit, with_results
from keras_zoo_cli.running import tensorflow_session
from keras_zoo_cli.sal.features import columns_of, described, input_for_model
from keras_zoo_cli.sal.models import Model, check_model, loaded_model
from keras_zoo_cli.sal.options import SentimentOptions
from keras_zoo_cli.sal.parser import PRETRAINED
from keras_zoo_cli.sal.recordings import Recordings, holds_recordings, read_recordings
from keras_zoo_cli.sal.utterances import EXTRACTOR_COLUMN
from keras_zoo_core.media import ExtractorSettings
from keras_zoo_core.media.clips import CHANNEL_COLUMN
from keras_zoo_core.tables import Table, find_column, read_speakers
from keras_zoo_core.tables.columns import require_column

log = logging.getLogger(__name__)

_EXTRACTED = ("acoustic", "visual")
_EXTRACTING_OPTIONS = ("speech_model", "language", "workers", "no_resume", "turns")
_NOTHING_TO_EXTRACT = "is for recordings, and this input has what the model reads already."


def predict(options: SentimentOptions) -> None:
    check_model(options)
    check_paths(options)
    table = _open(options)
    with tensorflow_session(options):
        model = loaded_model(options)
        if model.adaptation_ is None:
            options.refuse(["adapt"], "needs a model trained anew, without --preset paper.")
        elif options.adapt and not model.adaptation_:
            log.warning("Adapting did not help on this model's speakers, so it changes nothing.")
        if table is None or options.wants_timeline or _lists_clips(table, model, options):
            _predict_recordings(table, model, options)
        else:
            options.refuse([*_EXTRACTING_OPTIONS, "path_column"], _NOTHING_TO_EXTRACT)
            if not options.adapt:
                options.refuse(["speaker_column"], "needs --adapt.")
            emit(options.output, _scored(table, model, options))


def _open(options: SentimentOptions) -> Table | None:
    """The table to score, or None for a recording or a folder of them."""
    if not options.text:
        return None if holds_recordings(options.source) else open_input(options.source, options)
    if options.table:
        raise ValueError("Give either a file to score or --text, and not both.")
    for_files = [*READING_OPTIONS, "text_column", "adapt", "timeline", "turns", "summary", "report"]
    options.refuse(for_files, "is for a file, not for --text.")
    texts = pd.DataFrame({"text": options.text}, range(1, len(options.text) + 1), dtype=object)
    return Table(Path("--text"), ["text"], lambda: iter([texts]), unit="row")


def _lists_clips(table: Table, model: Model, options: SentimentOptions) -> bool:
    """Whether the files that the table names matter, and not only its other cells."""
    if options.adapt and CHANNEL_COLUMN in table.columns:  # A timeline's speakers go by file.
        return True
    if not table.has_header or columns_of(table, *_EXTRACTED):
        return False
    lacks_text = "text" in model.required_columns_ and not text_columns(
        table, options, required=False
    )
    if not (lacks_text or model.required_columns_.keys() & _EXTRACTED or options.path_column):
        return False
    return find_column(table, "path", options.path_column) is not None


def _predict_recordings(table: Table | None, model: Model, options: SentimentOptions) -> None:
    recordings = read_recordings(table, options).part(*options.shard)
    is_timeline = options.wants_timeline or CHANNEL_COLUMN in recordings.names
    if options.adapt and table:
        options.refuse(["shard"], "would part a speaker's clips, and --adapt needs them all.")
    if options.adapt and not (is_timeline or "speaker" in recordings.names):
        raise ValueError(
            "--adapt needs to know who speaks in each recording. Add --timeline, or list the "
            "recordings in a table with the columns path and speaker."
        )
    if table and EXTRACTOR_COLUMN in table.columns:
        features, faults = _extracted_before(table, recordings, model, options)
    else:
        settings = _extractor_for(model, "text" in recordings.names, options)
        recordings, features = recordings.extracted(settings, options, require_speech=True)
        faults = features.pop("problem").to_numpy(object)
        features = pd.concat([recordings.clips.filter(["text"]), features], axis=1)
    clips, classes = recordings.clips, getattr(model, "classes_", None)
    outputs = _clip_outputs(model, features, _people(clips, is_timeline) if options.adapt else None)
    # The extractor's reason is the better one: "no speech" explains "no text".
    has_output = ~np.isnan(np.column_stack([outputs])[:, 0])
    problems = np.where(has_output, "", np.where(faults == "", "no text or features", faults))
    rows = recordings.rows.assign(problem=np.where(has_output, faults, problems))
    results = _results(outputs[has_output], classes, options)
    emit(options.output, [with_results(rows, results, problems, explain=False)])
    predictions = pd.Series(outputs) if classes is None else pd.DataFrame(outputs, columns=classes)
    _sum_up(clips.reset_index(drop=True), predictions, recordings.root, options)


def _extracted_before(
    table: Table, recordings: Recordings, model: Model, options: SentimentOptions
) -> tuple[pd.DataFrame, np.ndarray]:
    """The model's columns in what `keras-sal extract` wrote, and each row's fault."""
    options.refuse(_EXTRACTING_OPTIONS, _NOTHING_TO_EXTRACT)
    if not {"start", "end"} <= recordings.names.keys():
        raise ValueError(f"{table.path} is no timeline. Give the recordings themselves.")
    features, faults = input_for_model(table, model, options).of_all(recordings.rows)
    noted = recordings.rows.get("problem", pd.Series("", features.index)).fillna("")
    return features[faults == ""].reindex(features.index), np.where(noted == "", faults, noted)


def _people(clips: pd.DataFrame, is_timeline: bool) -> np.ndarray:
    """In a timeline, "channel 1" is another person in each recording."""
    speakers = clips.get("speaker", pd.Series("", clips.index))
    if not is_timeline:
        return speakers.to_numpy(object)
    if (speakers.fillna("") == "").any():
        log.info("Taking each recording whose speakers are not known as one speaker.")
    return (clips["path"] + "\n" + speakers.fillna("").astype(str)).to_numpy(object)


def _clip_outputs(model: Model, features: pd.DataFrame, people: np.ndarray | None) -> np.ndarray:
    """Probabilities or intensities; NaN where a clip has nothing that the model reads."""
    if features.empty:
        return _no_outputs(model)
    scores = model.decision_scores(features)
    outputs = model.from_scores(scores, people).astype(float)
    outputs[np.isnan(scores[:, 0])] = np.nan
    return outputs


def _sum_up(
    timeline: pd.DataFrame,
    predictions: pd.DataFrame | pd.Series,
    root: Path,
    options: SentimentOptions,
) -> None:
    if options.summary:
        from keras_sal.timeline import speaker_summary

        emit(options.summary, [speaker_summary(timeline, predictions).round(3)])
    if options.report:
        from keras_zoo_cli.reports.timeline import timeline_report

        timeline_report(options.source.name, timeline, predictions, root).write(options.report)


def _extractor_for(model: Model, has_texts: bool, options: SentimentOptions) -> ExtractorSettings:
    required = model.required_columns_
    if model.extractor_ is None and set(required) != {"text"}:
        raise ValueError(
            f"This model's features ({described(required)}) did not come from `keras-sal "
            "extract`, so they cannot be computed from recordings. Give a table that has them."
        )
    gets_words = has_texts or options.turns or options.speech_model != "none"
    if set(required) == {"text"} and not gets_words:
        raise ValueError("This model needs the words, and --speech-model none leaves them out.")
    wanted = {*required, *(model.optional_columns_ if model.extractor_ else ())}
    if options.wants_timeline:
        wanted.add("text")
    elif "text" not in wanted:
        options.refuse(["speech_model"], "is of no use: this model does not read the words.")
    settings = ExtractorSettings.from_dict(model.extractor_ or {})
    speech_model = options.speech_model or settings.speech_model or ExtractorSettings.speech_model
    return replace(
        settings,
        speech_model=None if speech_model == "none" else speech_model,
        language=options.language or settings.language,
    ).only(wanted)


def _scored(table: Table, model: Model, options: SentimentOptions) -> Iterator[pd.DataFrame]:
    source, classes = input_for_model(table, model, options), getattr(model, "classes_", None)
    speaker = require_column(table, "speaker", options.speaker_column) if options.adapt else None
    stream = Stream(source)
    outputs = _outputs(model, stream, speaker)
    empty = _results(_no_outputs(model), classes, options)
    return stream.scored(lambda rows: _results(outputs(rows), classes, options), empty, options)


def _outputs(
    model: Model, stream: Stream, speaker: str | None
) -> Callable[[pd.DataFrame], np.ndarray]:
    """To adapt, all of a speaker's rows count, so every row is scored before any is written."""
    if speaker is None or stream.unscored == stream.rows:
        return lambda rows: model.from_scores(model.decision_scores(rows))
    names = pd.concat([chunk[speaker] for chunk in stream.chunks])
    speakers = np.array(read_speakers(stream.source.table, names), object)
    parts = [(rows.index, model.decision_scores(rows)) for rows in stream.usable()]
    numbers, scores = map(np.concatenate, zip(*parts, strict=True))
    outputs = model.from_scores(scores, speakers[numbers])
    return lambda rows: outputs[np.searchsorted(numbers, rows.index)]


def _no_outputs(model: Model) -> np.ndarray:
    return np.zeros((0, *np.shape(getattr(model, "classes_", 0))))


def _results(outputs: np.ndarray, classes: np.ndarray | None, options: SentimentOptions) -> Results:
    """The columns to add, from intensities or from each class's probability."""
    if classes is None:
        return {"score": outputs, "prediction": outputs}
    prediction = classes[outputs.argmax(axis=1)]
    if len(classes) == 2:
        return {"score": outputs[:, 1], "prediction": prediction}
    each = {f"probability_{name}": outputs[:, index] for index, name in enumerate(classes)}
    # The pretrained model's score runs from negative, 0, through neutral to positive, 1.
    score = outputs @ [0, 0.5, 1] if options.model in PRETRAINED else outputs.max(axis=1)
    return {"score": score, "prediction": prediction} | each
