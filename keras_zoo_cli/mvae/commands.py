"""What each keras-mvae command does. TensorFlow is imported only after the input is checked."""

import logging
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_zoo_cli import demos
from keras_zoo_cli.arguments import for_file, refuse_training_options
from keras_zoo_cli.inputs import ModelInput
from keras_zoo_cli.mvae.documents import LOCATION, interest_labels, open_documents
from keras_zoo_cli.outputs import (
    Results,
    Stream,
    announce,
    check_paths,
    emit,
    show,
    warn_of_unscored,
    with_results,
)
from keras_zoo_cli.running import tensorflow_session
from keras_zoo_core.saving import peek_state

log = logging.getLogger(__name__)

_MODEL_KIND = "OneClassTextClassifier"

demo = demos.finder_demo


@dataclass(frozen=True)
class _Pile:
    rows: pd.DataFrame
    documents: pd.DataFrame  # of the rows that have no problem
    problems: np.ndarray


def find(arguments: Namespace) -> None:
    check_paths(arguments)
    interest, pile = _read_training(arguments)
    assert pile is not None
    with tensorflow_session(arguments):
        model = _new_model(arguments).fit(interest, unlabeled=pile.documents)
        scores = np.asarray(model.pile_scores_)
        log.info(
            "%s of %s texts match; an estimated %s of the pile is of interest.",
            *(f"{(scores > 0).sum():,}", f"{len(scores):,}", f"{model.pile_share_:.1%}"),
        )
        usable = pile.problems == ""
        order = [
            *np.flatnonzero(usable)[np.argsort(-scores, kind="stable")],
            *np.flatnonzero(~usable),
        ]
        ranked = with_results(pile.rows, _results(scores), pile.problems, explain=not usable.all())
        if arguments.save_model:
            model.save(arguments.save_model)
            announce(arguments.save_model)
        warn_of_unscored(int((~usable).sum()))
        emit(arguments.output, [ranked.iloc[order]])
        if arguments.report:
            from keras_zoo_cli.reports.finder import find_report

            names = arguments.interest.name, arguments.pile.name
            find_report(model, interest, pile.documents, *names).write(arguments.report)


def fit(arguments: Namespace) -> None:
    check_paths(arguments)
    interest, pile = _read_training(arguments)
    if pile is not None and (unusable := int((pile.problems != "").sum())):
        first = pile.problems[pile.problems != ""][0]
        log.warning("%s: skipping %s row(s); the first: %s.", arguments.pile, unusable, first)
    with tensorflow_session(arguments):
        model = _new_model(arguments).fit(interest, unlabeled=pile.documents if pile else None)
        model.save(arguments.save_model)
    announce(arguments.save_model)


def predict(arguments: Namespace) -> None:
    check_paths(arguments)
    stream = Stream(_input_for_saved_model(arguments))
    with tensorflow_session(arguments):
        model = _loaded_model(arguments)
        chunks = stream.scored(
            lambda rows: _results(model.decision_function(rows)), _results(np.zeros(0)), arguments
        )
        emit(arguments.output, chunks)


def evaluate(arguments: Namespace) -> None:
    check_paths(arguments)
    if arguments.model:
        refuse_training_options(arguments, "recall", "numeric_columns", "liwc", "no_location")
        source = _input_for_saved_model(arguments)
    else:
        source = _input_for_training(arguments.table, arguments)
    rows = source.table.read()
    labels = interest_labels(source.table, rows, arguments)
    frame, keep = source.training_rows(rows, {"label": labels})
    documents, truth = frame[keep], np.array(labels, object)[keep].astype(bool)
    from keras_zoo_cli.mvae import finder_evaluation as method

    if not arguments.model:
        folds = method.split_folds(documents["text"], truth, arguments.folds, arguments.seed)
    with tensorflow_session(arguments):
        if arguments.model:
            result = method.evaluate_saved(_loaded_model(arguments), documents, truth)
        else:
            model = _new_model(arguments)
            result = method.cross_validate(model, documents, truth, folds, arguments.examples)
        show(
            f"{result.verdict}\n\n{result.readable_table.to_string(index=False)}\n\n{result.method}"
        )
        if arguments.output:
            emit(arguments.output, [result.table])
        if arguments.report:
            from keras_zoo_cli.reports.finder import evaluation_report

            evaluation_report(result, arguments.table.name).write(arguments.report)


def _input_for_training(path: Path, arguments: Namespace) -> ModelInput:
    location = False if arguments.no_location else None
    return open_documents(path, arguments, arguments.numeric_columns, location=location)


def _input_for_saved_model(arguments: Namespace) -> ModelInput:
    columns = peek_state(arguments.model, _MODEL_KIND)["columns"]
    numeric = [
        name for modality, names in columns.items() if modality != "geolocation" for name in names
    ]
    return open_documents(arguments.table, arguments, numeric, location="geolocation" in columns)


def _read_training(arguments: Namespace) -> tuple[pd.DataFrame, _Pile | None]:
    examples = _input_for_training(arguments.interest, for_file(arguments, "interest"))
    frame, keep = examples.training_rows(examples.table.read())
    interest = frame[keep]
    if arguments.pile is None:
        return interest, None
    source = open_documents(
        arguments.pile,
        for_file(arguments, "pile"),
        arguments.numeric_columns,
        location=LOCATION[0] in interest,
    )
    rows = source.table.read()
    frame, problems = source.of_all(rows)
    if (problems != "").all():
        raise ValueError(f"{arguments.pile} has no usable row: {problems[0]}. Check its columns.")
    if source.blank:  # Having a location at all would tell the examples from the pile.
        interest, frame = (table.drop(columns=list(LOCATION)) for table in (interest, frame))
    return interest, _Pile(rows, frame[problems == ""], problems)


def _new_model(arguments: Namespace) -> Any:
    from keras_mvae import OneClassTextClassifier

    return OneClassTextClassifier(
        preset=arguments.preset,
        encoder=arguments.encoder,
        recall=arguments.recall,
        numeric_columns=arguments.numeric_columns or None,
        liwc=arguments.liwc,
        random_state=arguments.seed,
        strategy=arguments.strategy,
        verbose=int(not arguments.quiet),
    )


def _loaded_model(arguments: Namespace) -> Any:
    from keras_mvae import OneClassTextClassifier

    model = OneClassTextClassifier.load(arguments.model, encoder=arguments.encoder)
    return model.set_params(verbose=int(arguments.command != "predict" and not arguments.quiet))


def _results(scores: np.ndarray) -> Results:
    return {"score": scores, "prediction": np.where(scores > 0, 1, -1)}
