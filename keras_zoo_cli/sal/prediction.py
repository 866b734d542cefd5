"""`keras-sal predict`: from texts, a table or recordings to scored rows."""

import logging
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_zoo_cli.arguments import READING_OPTIONS, refuse_options
from keras_zoo_cli.inputs import open_input, text_columns
from keras_zoo_cli.outputs import Results, Stream, check_paths, emit
from keras_zoo_cli.running import tensorflow_session
from keras_zoo_cli.sal.features import columns_of, described, input_for_model
from keras_zoo_cli.sal.models import check_model, loaded_model
from keras_zoo_cli.sal.recordings import extracted, holds_recordings, read_clips
from keras_zoo_core.media import ExtractorSettings
from keras_zoo_core.tables import Table, find_column, read_speakers
from keras_zoo_core.tables.columns import require_column

log = logging.getLogger(__name__)

_EXTRACTED = ("acoustic", "visual")
_RECORDING_OPTIONS = ("path_column", "speech_model", "language", "workers", "no_resume")


def predict(arguments: Namespace) -> None:
    check_model(arguments)
    check_paths(arguments)
    table = _open(arguments)
    with tensorflow_session(arguments):
        model = loaded_model(arguments)
        if arguments.adapt and model.adaptation_ is None:
            raise ValueError(
                "--adapt needs a model that has learned how to adapt, and this one has not. Train "
                "one with `keras-sal fit`, and not with --preset paper."
            )
        if table is None or arguments.timeline or _lists_clips(table, model, arguments):
            _predict_recordings(table, model, arguments)
        else:
            why = "is for recordings, and this input has what the model reads already."
            refuse_options(arguments, _RECORDING_OPTIONS, why)
            if not arguments.adapt:
                refuse_options(arguments, ["speaker_column"], "needs --adapt.")
            emit(arguments.output, _scored(table, model, arguments, arguments.speaker_column))


def _open(arguments: Namespace) -> Table | None:
    """The table to score, or None for a recording or a folder of them."""
    if not arguments.timeline:
        refuse_options(arguments, ["report"], "plots a timeline, so it needs --timeline.")
    if (arguments.table is None) == (arguments.text is None):
        raise ValueError("Give either a file to score or --text, and not both.")
    if arguments.text is not None:
        options = [*READING_OPTIONS, "text_column", "timeline", "adapt"]
        refuse_options(arguments, options, "is for a file, not for --text.")
        texts = pd.DataFrame(
            {"text": arguments.text}, range(1, len(arguments.text) + 1), dtype=object
        )
        return _in_memory(Path("--text"), texts)
    return None if holds_recordings(arguments.table) else open_input(arguments.table, arguments)


def _in_memory(path: Path, rows: pd.DataFrame) -> Table:
    return Table(path, list(rows), lambda: iter([rows]), unit="row")


def _lists_clips(table: Table, model: Any, arguments: Namespace) -> bool:
    """Whether the model's inputs have yet to be extracted from the files that the table names."""
    if not table.has_header or columns_of(table, *_EXTRACTED):
        return False
    lacks_text = "text" in model.required_columns_ and not text_columns(
        table, arguments, required=False
    )
    if not (lacks_text or model.required_columns_.keys() & _EXTRACTED or arguments.path_column):
        return False
    return find_column(table, "path", arguments.path_column) is not None


def _predict_recordings(table: Table | None, model: Any, arguments: Namespace) -> None:
    settings, source = _extractor_for(model, arguments), read_clips(table, arguments)
    reads_only_text = set(model.required_columns_) == {"text"}
    if reads_only_text and settings.speech_model is None and "text" not in source.names:
        raise ValueError("This model needs the words, and --speech-model none leaves them out.")
    speaker = source.names.get("speaker")
    if arguments.adapt and speaker is None:
        if not arguments.timeline:
            raise ValueError(
                "--adapt needs to know who speaks in each recording. List the recordings in a "
                "table with the columns path and speaker."
            )
        speaker = source.names["path"]
        log.info("Taking each recording as one speaker.")
    rows = extracted(source, settings, arguments)
    notes = rows.pop("problem")
    table = _in_memory(arguments.table, rows)
    features = columns_of(table, *_EXTRACTED)
    for_text = Namespace(**vars(arguments) | {"text_column": None})
    if "text" in source.names and "text" in model.required_columns_ | model.optional_columns_:
        for_text.text_column = [source.names["text"]]
    result = pd.concat(_scored(table, model, for_text, speaker)).drop(columns=features)
    # The extractor's reason comes first: "no speech" explains "no text".
    problems = notes[result.index].astype(object)
    if "problem" in result:
        problems = problems.where(problems != "", result.pop("problem"))
    result.insert(len(rows.columns) - len(features), "problem", problems)
    emit(arguments.output, [result])
    if arguments.report:
        from keras_zoo_cli.reports.timeline import timeline_report

        names = {"text": "text", "start": "start", "end": "end"} | source.names
        classes = list(getattr(model, "classes_", ()))
        scored = result.iloc[:, len(rows.columns) - len(features) + 1 :]
        clips = pd.DataFrame({name: result[own] for name, own in names.items() if own in result})
        outputs = scored.iloc[:, 0]
        if classes:
            both = pd.concat([1 - outputs, outputs], axis=1)
            outputs = (scored.iloc[:, 2:] if len(classes) > 2 else both).set_axis(classes, axis=1)
        timeline_report(arguments.table.name, clips, outputs, source.root).write(arguments.report)


def _extractor_for(model: Any, arguments: Namespace) -> ExtractorSettings:
    required = model.required_columns_
    if model.extractor_ is None and set(required) != {"text"}:
        raise ValueError(
            f"This model's features ({described(required)}) did not come from `keras-sal "
            "extract`, so they cannot be computed from recordings. Give a table that has them."
        )
    wanted = {*required, *(model.optional_columns_ if model.extractor_ else ())}
    if arguments.timeline and arguments.speech_model != "none":
        wanted.add("text")
    if "text" not in wanted:
        why = "is of no use: this model does not read the words."
        refuse_options(arguments, ["language"] + ["speech_model"] * (not arguments.timeline), why)
    settings = ExtractorSettings.from_dict(model.extractor_ or {})
    speech_model = arguments.speech_model or settings.speech_model or ExtractorSettings.speech_model
    return replace(
        settings,
        speech_model=None if speech_model == "none" else speech_model,
        language=arguments.language or settings.language,
    ).only(wanted)


def _scored(
    table: Table, model: Any, arguments: Namespace, speaker: str | None
) -> Iterator[pd.DataFrame]:
    source = input_for_model(table, model, arguments)
    speaker = require_column(table, "speaker", speaker) if arguments.adapt else None
    stream = Stream(source)
    classes = getattr(model, "classes_", None)
    outputs = model.predict if classes is None else model.predict_proba
    if speaker is not None:
        outputs = _adapted(model, stream, speaker)
    empty = _results(np.zeros(0 if classes is None else (0, len(classes))), classes)
    return stream.scored(lambda rows: _results(outputs(rows), classes), empty, arguments)


def _adapted(model: Any, stream: Stream, column: str) -> Any:
    """All of a speaker's rows count, so every row is scored before any is written."""
    names = pd.concat([chunk[column] for chunk in stream.chunks])
    speakers = np.array(read_speakers(stream.source.table, names), object)
    parts = [(rows.index, model.decision_scores(rows)) for rows in stream.usable()]
    if not model.adaptation_:
        log.warning(
            "Adapting did not help on this model's training speakers, so it changes nothing."
        )
    if not parts:
        return None
    numbers, scores = map(np.concatenate, zip(*parts, strict=True))
    outputs = model.from_scores(scores, speakers[numbers])
    return lambda rows: outputs[np.searchsorted(numbers, rows.index)]


def _results(outputs: np.ndarray, classes: np.ndarray | None) -> Results:
    """The columns to add, from intensities or from each class's probability."""
    if classes is None:
        return {"score": outputs, "prediction": outputs}
    prediction = classes[outputs.argmax(axis=1)]
    if len(classes) == 2:
        return {"score": outputs[:, 1], "prediction": prediction}
    each = {f"probability_{name}": outputs[:, index] for index, name in enumerate(classes)}
    return {"score": outputs.max(axis=1), "prediction": prediction} | each
