"""What each keras-sal command does. TensorFlow is imported only after the input is checked."""

import json
import logging
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from keras_zoo_cli import demos
from keras_zoo_cli.arguments import refuse_options, refuse_training_options
from keras_zoo_cli.inputs import open_input
from keras_zoo_cli.outputs import announce, check_paths, emit, show
from keras_zoo_cli.running import tensorflow_session, verbosity
from keras_zoo_cli.sal import prediction
from keras_zoo_cli.sal.features import described
from keras_zoo_cli.sal.models import check_model, loaded_model, new_model
from keras_zoo_cli.sal.recordings import extracted, holds_recordings, read_clips
from keras_zoo_cli.sal.utterances import (
    EXTRACTOR_COLUMN,
    Labelled,
    label_and_speaker,
    read_labelled,
)
from keras_zoo_core.media import ExtractorSettings

log = logging.getLogger(__name__)

_MODEL_OPTIONS = ("preset", "word_vectors", "fine_tune", "no_pretrained", "folds", "checkpoints")

demo, predict = demos.sentiment_demo, prediction.predict


def fit(arguments: Namespace) -> None:
    check_paths(arguments)
    data = read_labelled(open_input(arguments.table, arguments), arguments)
    with tensorflow_session(arguments):
        model = new_model(arguments, data.is_intensity)
        model.fit(data.features, data.labels, data.speakers).save(arguments.save_model)
    log.info("To predict, the model needs %s.", described(model.required_columns_))
    announce(arguments.save_model)


def evaluate(arguments: Namespace) -> None:
    check_model(arguments)
    check_paths(arguments)
    table = open_input(arguments.table, arguments)
    if arguments.model is None:
        data = read_labelled(table, arguments)
    else:
        refuse_training_options(arguments, "modalities", "no_pretrained")
        label_and_speaker(table, arguments)
    with tensorflow_session(arguments):
        if arguments.model is None:
            model = new_model(arguments, data.is_intensity)
        else:
            model = loaded_model(arguments)
            data = read_labelled(table, arguments, model)
        evaluation = _evaluation(arguments, model, data)
        show(evaluation)
        if arguments.output:
            emit(arguments.output, [evaluation.scores.reset_index()])
        if arguments.report:
            from keras_zoo_cli.reports.sentiment import evaluation_report

            name = arguments.model and Path(arguments.model).name
            evaluation_report(arguments.table.name, evaluation, name).write(arguments.report)


def audit(arguments: Namespace) -> None:
    check_paths(arguments)
    if not arguments.report:
        refuse_options(arguments, _MODEL_OPTIONS, "applies to the evaluation that --report adds.")
    data = read_labelled(open_input(arguments.table, arguments), arguments)
    with tensorflow_session(arguments):
        findings = _audit(arguments, data)
        show(findings)
        if arguments.output:
            emit(arguments.output, [findings.modalities.reset_index()])
        if arguments.report:
            from keras_zoo_cli.reports.sentiment import audit_report

            try:
                evaluation = _evaluation(arguments, new_model(arguments, data.is_intensity), data)
            except ValueError as error:  # It needs more speakers than the audit does.
                log.warning("The report leaves out the evaluation: %s", error)
                evaluation = None
            audit_report(arguments.table.name, findings, evaluation).write(arguments.report)


def extract(arguments: Namespace) -> None:
    check_paths(arguments)
    suffix = arguments.output and arguments.output.suffix.lower()
    if arguments.sequences and suffix not in (".parquet", ".jsonl"):
        raise ValueError("--sequences needs an output that holds lists: -o features.parquet.")
    if arguments.speech_model == "none":
        refuse_options(arguments, ["language"], "is for transcripts, which are switched off.")
    given = {name: vars(arguments)[name] for name in ("acoustic", "visual", "speech_model")}
    chosen = {name: None if value == "none" else value for name, value in given.items() if value}
    settings = ExtractorSettings(
        language=arguments.language, sequences=arguments.sequences, **chosen
    )
    is_list = not arguments.table.is_dir() and not holds_recordings(arguments.table)
    clips = read_clips(open_input(arguments.table, arguments) if is_list else None, arguments)
    uses_whisper = settings.acoustic == "whisper" or settings.speech_model
    if not uses_whisper:
        log.info("Using the CPU.")
    with tensorflow_session(arguments) if uses_whisper else nullcontext():
        features = extracted(clips, settings, arguments)
    recorded = pd.Series(json.dumps(settings.to_dict()), features.index, name=EXTRACTOR_COLUMN)
    emit(arguments.output, [pd.concat([features, recorded], axis=1)])


def _audit(arguments: Namespace, data: Labelled) -> Any:
    import keras_sal

    given = {name: vars(arguments)[name] for name in ("modalities", "encoder_prefix")}
    return keras_sal.audit(
        *(data.features, data.labels, data.speakers),
        encoder=arguments.encoder,
        intensity=data.is_intensity,
        random_state=arguments.seed,
        verbose=verbosity(arguments),
        **{name: value for name, value in given.items() if value},
    )


def _evaluation(arguments: Namespace, model: Any, data: Labelled) -> Any:
    import keras_sal

    return keras_sal.evaluate(
        *(model, data.features, data.labels, data.speakers),
        folds=arguments.folds,
        random_state=arguments.seed,
    )
