"""What each keras-sal command does. TensorFlow is imported only after the input is checked."""

import json
import logging
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from keras_zoo_cli import demos
from keras_zoo_cli.arguments import refuse_training_options
from keras_zoo_cli.inputs import open_input
from keras_zoo_cli.outputs import Results, Stream, announce, check_paths, emit, show
from keras_zoo_cli.running import tensorflow_session
from keras_zoo_cli.sal.recordings import extracted, holds_recordings
from keras_zoo_cli.sal.utterances import (
    EXTRACTOR_COLUMN,
    Columns,
    Labelled,
    feature_columns,
    input_for_model,
    read_labelled,
)
from keras_zoo_core.media import ExtractorSettings
from keras_zoo_core.saving import load_state, peek_state
from keras_zoo_core.tables import Table, find_column

log = logging.getLogger(__name__)

_MODEL_KIND = "sentiment model"

demo = demos.sentiment_demo


def fit(arguments: Namespace) -> None:
    check_paths(arguments)
    data = read_labelled(arguments)
    with tensorflow_session(arguments):
        model = _new_model(arguments, data).fit(data.features, data.labels, data.speakers)
        model.save(arguments.save_model)
    announce(arguments.save_model)


def predict(arguments: Namespace) -> None:
    check_paths(arguments)
    saved = peek_state(arguments.model, _MODEL_KIND)
    columns: Columns = {modality: list(names) for modality, names in saved["schema"].items()}
    table = None if holds_recordings(arguments.table) else open_input(arguments.table, arguments)
    hidden = []
    if table is None or _lists_clips(table, columns, arguments):
        features = extracted(arguments, _extractor_for(saved["extractor"], columns))
        table = Table(arguments.table, list(features), lambda: iter([features]), unit="row")
        hidden = feature_columns(table)
    stream = Stream(input_for_model(table, columns, arguments))
    with tensorflow_session(arguments):
        model = _loaded_model(arguments)
        empty = _results(model, None)
        chunks = stream.scored(lambda rows: _results(model, rows), empty, arguments)
        emit(arguments.output, (chunk.drop(columns=hidden) for chunk in chunks))


def evaluate(arguments: Namespace) -> None:
    check_paths(arguments)
    if arguments.model is None:
        data = read_labelled(arguments)
    else:
        refuse_training_options(arguments, "intensity", "fine_tune")
        saved = load_state(arguments.model, _MODEL_KIND)
        classes = [] if saved["classes"] is None else saved["classes"].tolist()
        data = read_labelled(arguments, {k: list(v) for k, v in saved["schema"].items()}, classes)
    with tensorflow_session(arguments):
        model = _loaded_model(arguments) if arguments.model else _new_model(arguments, data)
        evaluation = _evaluation(arguments, model, data)
        show(evaluation)
        if arguments.output:
            emit(arguments.output, [evaluation.scores.reset_index()])
        if arguments.report:
            findings = _if_possible("audit", _audit, arguments, model.encoder, data)
            _report(arguments, findings, evaluation)


def audit(arguments: Namespace) -> None:
    check_paths(arguments)
    data = read_labelled(arguments)
    with tensorflow_session(arguments):
        findings = _audit(arguments, arguments.encoder, data)
        show(findings)
        if arguments.output:
            emit(arguments.output, [findings.modalities.reset_index()])
        if arguments.report:
            model = _new_model(arguments, data)
            _report(
                arguments, findings, _if_possible("evaluation", _evaluation, arguments, model, data)
            )


def extract(arguments: Namespace) -> None:
    check_paths(arguments)
    suffix = arguments.output and arguments.output.suffix.lower()
    if arguments.sequences and suffix not in (".parquet", ".jsonl"):
        raise ValueError("--sequences needs an output that holds lists: -o features.parquet.")
    given = {name: vars(arguments)[name] for name in ("acoustic", "visual", "speech_model")}
    chosen = {name: None if value == "none" else value for name, value in given.items() if value}
    settings = ExtractorSettings(
        language=arguments.language, sequences=arguments.sequences, **chosen
    )
    features = extracted(arguments, settings)
    recorded = pd.Series(json.dumps(settings.to_dict()), features.index, name=EXTRACTOR_COLUMN)
    emit(arguments.output, [pd.concat([features, recorded], axis=1)])


def _lists_clips(table: Table, columns: Columns, arguments: Namespace) -> bool:
    """Whether the model's inputs have yet to be extracted from the files that the table names."""
    if feature_columns(table) or table.unit == "file":  # features, or a folder of texts
        return False
    if set(columns) == {"text"} and find_column(table, "text", arguments.text_column):
        return False
    return find_column(table, "path", arguments.path_column) is not None


def _extractor_for(recorded: dict[str, Any] | None, columns: Columns) -> ExtractorSettings:
    if recorded is None and set(columns) != {"text"}:
        raise ValueError(
            "This model's features did not come from `keras-sal extract`, so they cannot be "
            "computed from recordings. Give a table that has them."
        )
    settings = ExtractorSettings.from_dict(recorded or {})
    speech_model = settings.speech_model or ExtractorSettings.speech_model
    return replace(
        settings,
        acoustic=settings.acoustic if "acoustic" in columns else None,
        visual=settings.visual if "visual" in columns else None,
        speech_model=speech_model if "text" in columns else None,
    )


def _new_model(arguments: Namespace, data: Labelled) -> Any:
    from keras_sal import SentimentClassifier, SentimentRegressor

    return (SentimentRegressor if data.is_intensity else SentimentClassifier)(
        arguments.preset,
        encoder=arguments.encoder,
        word_vectors=arguments.word_vectors,
        fine_tune=arguments.fine_tune,
        random_state=arguments.seed,
        strategy=arguments.strategy,
        verbose=int(not arguments.quiet),
    )


def _loaded_model(arguments: Namespace) -> Any:
    from keras_sal import load_model

    return load_model(arguments.model, arguments.encoder, word_vectors=arguments.word_vectors)


def _results(model: Any, rows: pd.DataFrame | None) -> Results:
    """The columns to add. None stands for no rows."""
    if not hasattr(model, "classes_"):
        intensity = np.zeros(0) if rows is None else model.predict(rows)
        return {"score": intensity, "prediction": intensity}
    classes = model.classes_
    chances = np.zeros((0, len(classes))) if rows is None else model.predict_proba(rows)
    prediction = classes[chances.argmax(axis=1)]
    if len(classes) == 2:
        return {"score": chances[:, 1], "prediction": prediction}
    each = {f"probability_{name}": chances[:, index] for index, name in enumerate(classes)}
    return {"score": chances.max(axis=1), "prediction": prediction} | each


def _audit(arguments: Namespace, encoder: Any, data: Labelled) -> Any:
    import keras_sal

    return keras_sal.audit(
        *(data.features, data.labels, data.speakers),
        encoder=encoder,
        random_state=arguments.seed,
        verbose=int(not arguments.quiet),
    )


def _evaluation(arguments: Namespace, model: Any, data: Labelled) -> Any:
    import keras_sal

    return keras_sal.evaluate(
        *(model, data.features, data.labels, data.speakers),
        folds=arguments.folds,
        random_state=arguments.seed,
    )


def _if_possible(name: str, analysis: Any, *inputs: Any) -> Any:
    """A report's second analysis may need more speakers or rows than its first."""
    try:
        return analysis(*inputs)
    except ValueError as error:
        log.warning("The report leaves out the %s: %s", name, error)
        return None


def _report(arguments: Namespace, findings: Any, evaluation: Any) -> None:
    from keras_zoo_cli.reports.sentiment import sentiment_report

    page = sentiment_report(arguments.command, arguments.table.name, findings, evaluation)
    page.write(arguments.report)
