"""What each keras-sal command does. TensorFlow is imported only after the input is checked."""

import json
import logging
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from keras_zoo_cli import demos
from keras_zoo_cli.inputs import open_input
from keras_zoo_cli.outputs import announce, check_paths, emit, show
from keras_zoo_cli.running import tensorflow_session
from keras_zoo_cli.sal import prediction
from keras_zoo_cli.sal.features import described
from keras_zoo_cli.sal.models import Model, check_model, loaded_model, new_model
from keras_zoo_cli.sal.options import SentimentOptions
from keras_zoo_cli.sal.recordings import holds_recordings, read_recordings
from keras_zoo_cli.sal.utterances import (
    EXTRACTOR_COLUMN,
    LabelledUtterances,
    label_and_speaker,
    read_labelled,
)
from keras_zoo_core.media import ExtractorSettings
from keras_zoo_core.tables import find_column

if TYPE_CHECKING:
    from keras_sal import Audit, Evaluation

log = logging.getLogger(__name__)

_MODEL_OPTIONS = (
    *("preset", "word_vectors", "fine_tune", "no_pretrained"),
    *("folds", "checkpoints", "strategy"),
)

demo, predict = demos.sentiment_demo, prediction.predict


def fit(options: SentimentOptions) -> None:
    check_paths(options)
    data = read_labelled(open_input(options.source, options), options)
    with tensorflow_session(options):
        model = new_model(options, data.is_intensity)
        model.fit(data.features, data.labels, data.speakers).save(str(options.save_model))
    log.info("To predict, the model needs %s.", described(model.required_columns_))
    announce(options.save_model)


def evaluate(options: SentimentOptions) -> None:
    check_model(options)
    check_paths(options)
    table = open_input(options.source, options)
    if options.model is None:
        data = read_labelled(table, options)
    else:
        options.refuse_training("modalities", "no_pretrained", "strategy")
        label_and_speaker(table, options)
    with tensorflow_session(options):
        if options.model is None:
            model = new_model(options, data.is_intensity)
        else:
            model = loaded_model(options)
            data = read_labelled(table, options, model)
        evaluation = _evaluation(options, model, data)
        show(evaluation)
        if options.output:
            emit(options.output, [evaluation.scores.reset_index()])
        if options.report:
            from keras_zoo_cli.reports.sentiment import evaluation_report

            name = Path(options.model).name if options.model else None
            evaluation_report(options.source.name, evaluation, name).write(options.report)


def audit(options: SentimentOptions) -> None:
    check_paths(options)
    if not options.report:
        options.refuse(_MODEL_OPTIONS, "applies to the evaluation that --report adds.")
    data = read_labelled(open_input(options.source, options), options)
    with tensorflow_session(options):
        findings = _audit(options, data)
        show(findings)
        if options.output:
            emit(options.output, [findings.modalities.reset_index()])
        if options.report:
            from keras_zoo_cli.reports.sentiment import audit_report

            try:
                evaluation = _evaluation(options, new_model(options, data.is_intensity), data)
            except ValueError as error:  # It needs more speakers than the audit does.
                log.warning("The report leaves out the evaluation: %s", error)
                evaluation = None
            audit_report(options.source.name, findings, evaluation).write(options.report)


def extract(options: SentimentOptions) -> None:
    check_paths(options)
    suffix = options.output and options.output.suffix.lower()
    if options.sequences and suffix not in (".parquet", ".jsonl"):
        raise ValueError("--sequences needs an output that holds lists: -o features.parquet.")
    given = {name: vars(options)[name] for name in ("acoustic", "visual", "speech_model")}
    chosen = {name: None if value == "none" else value for name, value in given.items() if value}
    settings = ExtractorSettings(language=options.language, sequences=options.sequences, **chosen)
    if not (settings.acoustic or settings.visual):
        options.refuse(["sequences"], "is for features, which are switched off.")
    is_list = not options.source.is_dir() and not holds_recordings(options.source)
    table = open_input(options.source, options) if is_list else None
    recordings = read_recordings(table, options)
    # Somebody heard a sentiment in a labelled clip, even if it is only a laugh.
    is_labelled = table is not None and find_column(table, "label") is not None
    require_speech = settings.uses_whisper and not is_labelled
    if not settings.uses_whisper:
        log.info("Using the CPU.")
    with tensorflow_session(options) if settings.uses_whisper else nullcontext():
        recordings, features = recordings.extracted(
            settings, options, require_speech=require_speech
        )
    recorded = pd.Series(json.dumps(settings.to_dict()), features.index, name=EXTRACTOR_COLUMN)
    emit(options.output, [pd.concat([recordings.rows, features, recorded], axis=1)])


def _audit(options: SentimentOptions, data: LabelledUtterances) -> "Audit":
    import keras_sal

    return keras_sal.audit(
        *(data.features, data.labels, data.speakers),
        encoder=options.encoder,
        encoder_prefix=options.encoder_prefix,
        modalities=options.modalities,
        intensity=data.is_intensity,
        random_state=options.seed,
        verbose=options.verbose,
    )


def _evaluation(options: SentimentOptions, model: Model, data: LabelledUtterances) -> "Evaluation":
    import keras_sal

    return keras_sal.evaluate(
        *(model, data.features, data.labels, data.speakers),
        folds=options.folds,
        random_state=options.seed,
    )
