"""What each keras-mvae command does. TensorFlow is imported only after the input is checked."""

import logging
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from keras_zoo_cli import demos
from keras_zoo_cli.arguments import refuse_options, refuse_training_options
from keras_zoo_cli.inputs import ModelInput, open_input, text_columns
from keras_zoo_cli.mvae.documents import LOCATION, interest_labels, model_input
from keras_zoo_cli.mvae.findings import Findings, decisions
from keras_zoo_cli.mvae.review.sheet import sheet_to_read
from keras_zoo_cli.mvae.search import Search, read_search
from keras_zoo_cli.mvae.wording import counted
from keras_zoo_cli.outputs import Stream, announce, check_paths, emit, show, warn_of_unscored
from keras_zoo_cli.running import tensorflow_session, verbosity
from keras_zoo_core.saving import format_version
from keras_zoo_core.tables import Table, write_table

log = logging.getLogger(__name__)

_TEXTS_TO_READ = 20
_RECALL_TO_STOP = 0.95
_EXAMPLES_IN_A_FOLD = 100

demo = demos.finder_demo


def find(arguments: Namespace) -> None:
    if arguments.to_read is None:
        refuse_options(arguments, ["count"], "needs --to-read.")
    search = read_search(arguments)
    assert search.pile is not None
    if arguments.to_read is None and not search.marks_in_pile:
        refuse_options(arguments, ["goal"], "needs --to-read, or marks.")
    with tensorflow_session(arguments):
        if arguments.to_read or search.marks_in_pile:
            review = _start_review(search, arguments)
            found = Findings.of_review(search.pile, review)
        else:
            found = Findings.of_model(search.pile, _fitted_model(search, arguments))
        _say(found)
        if found.review is not None and found.review.goal == "find_all":
            log.info("%s", found.review.stopping(arguments.recall or _RECALL_TO_STOP).message)
        if arguments.save_model:
            found.model.save(arguments.save_model)
            announce(arguments.save_model)
        if arguments.output or not arguments.to_read:
            warn_of_unscored(int((found.pile.problems != "").sum()))
            emit(arguments.output, [found.ranked()])
        if arguments.report:
            _report(search, found).write(arguments.report)
        if arguments.to_read:
            _write_next_texts(review, found, arguments)


def _write_next_texts(review: Any, found: Findings, arguments: Namespace) -> None:
    rows = review.next(arguments.count or _TEXTS_TO_READ)
    if not len(rows):
        log.warning("There is nothing left to read, so %s was not written.", arguments.to_read)
        return
    emit(arguments.to_read, [sheet_to_read(found.pile, rows, review.tickets(rows))])
    log.info(
        "Put y or n in the mark column of its %s, and save it. Then run this command with "
        "--marked %s, and a new name for --to-read.",
        *(counted(len(rows), "row"), arguments.to_read),
    )


def review(arguments: Namespace) -> None:
    from keras_zoo_cli.mvae.review.server import listen, serve
    from keras_zoo_cli.mvae.review.session import Session

    if arguments.strategy == "multi_worker":
        raise ValueError("The review page runs on one machine. Leave --strategy multi_worker out.")
    search = read_search(arguments)
    _warn_of_unusable_rows(search)
    with listen(arguments.port) as listener, tensorflow_session(arguments):
        started = _start_review(search, arguments, background=True)

        def findings() -> Findings:
            assert search.pile is not None
            return Findings.of_review(search.pile, started)

        downloads: dict[str, Callable[[Path], None]] = {
            "ranked.csv": lambda path: write_table(path, [findings().ranked()]),
            "ranked.xlsx": lambda path: write_table(path, [findings().ranked()]),
            "report.html": lambda path: _report(search, findings()).save(path),
            "finder.keras": lambda path: findings().model.save(path),
        }
        serve(Session(search, started, arguments.recall or _RECALL_TO_STOP), downloads, listener)


def fit(arguments: Namespace) -> None:
    search = read_search(arguments)
    _warn_of_unusable_rows(search)
    with tensorflow_session(arguments):
        if search.marks_in_pile:
            model = _start_review(search, arguments).classifier
        else:
            model = _fitted_model(search, arguments)
        if search.pile is None:
            log.info("%s", model.verdict_)
        else:
            _say(Findings.of_model(search.pile, model))
        model.save(arguments.save_model)
    announce(arguments.save_model)


def predict(arguments: Namespace) -> None:
    table = _open_texts(arguments)
    with tensorflow_session(arguments):
        model = _loaded_model(arguments)
        chunks = Stream(_input_for(model, table, arguments)).scored(
            lambda rows: decisions(model.decision_function(rows)), decisions(np.zeros(0)), arguments
        )
        emit(arguments.output, chunks)


def evaluate(arguments: Namespace) -> None:
    if arguments.model:
        names = ["recall", "numeric_columns", "liwc", "no_location", "examples", "strategy"]
        refuse_training_options(arguments, *names, *(["seed"] if arguments.seed else []))
    table = _open_texts(arguments)
    rows = table.read()
    labels = interest_labels(table, rows, arguments)
    with tensorflow_session(arguments):
        import keras_mvae

        if arguments.model:
            model = _loaded_model(arguments)
            source = _input_for(model, table, arguments)
        else:
            model = keras_mvae.OneClassTextClassifier(**_model_options(arguments))
            location = False if arguments.no_location else None
            source = model_input(table, arguments, arguments.numeric_columns, location=location)
        frame, keep = source.training_rows(rows, {"label": labels})
        result = keras_mvae.evaluate(
            frame[keep],
            np.array(labels, object)[keep].astype(bool),
            model=model,
            folds=arguments.folds,
            examples=arguments.examples or _EXAMPLES_IN_A_FOLD,
            random_state=arguments.seed,
        )
        show(
            f"{result.verdict}\n\n{result.readable_table.to_string(index=False)}\n\n{result.method}"
        )
        if arguments.output:
            emit(arguments.output, [result.table])
        if arguments.report:
            from keras_zoo_cli.reports.finder import evaluation_report

            evaluation_report(result, arguments.table.name).write(arguments.report)


def _say(found: Findings) -> None:
    """Doubt is a warning, so that --quiet does not hide it."""
    log.log(logging.INFO if found.model.trust_ == "clear" else logging.WARNING, "%s", found.summary)


def _open_texts(arguments: Namespace) -> Table:
    """The table to score. A wrong model file or column is reported before TensorFlow loads."""
    check_paths(arguments)
    if arguments.model:
        format_version(arguments.model, "OneClassTextClassifier")
    table = open_input(arguments.table, arguments)
    text_columns(table, arguments)
    return table


def _input_for(model: Any, table: Table, arguments: Namespace) -> ModelInput:
    columns = [name for names in model.columns_.values() for name in names]
    numeric = [name for name in columns if name not in LOCATION]
    return model_input(table, arguments, numeric, location=len(numeric) < len(columns))


def _warn_of_unusable_rows(search: Search) -> None:
    if search.pile is not None and len(bad := search.pile.problems[search.pile.problems != ""]):
        log.warning("%s: skipping %s row(s); the first: %s.", search.pile.name, len(bad), bad[0])


def _model_options(arguments: Namespace) -> dict[str, Any]:
    return {
        "preset": arguments.preset,
        "encoder": arguments.encoder,
        "encoder_prefix": arguments.encoder_prefix,
        "recall": arguments.recall,
        "numeric_columns": arguments.numeric_columns or None,
        "liwc": arguments.liwc,
        "random_state": arguments.seed,
        "strategy": arguments.strategy,
        "verbose": verbosity(arguments),
    }


def _fitted_model(search: Search, arguments: Namespace) -> Any:
    from keras_mvae import OneClassTextClassifier

    return OneClassTextClassifier(**_model_options(arguments)).fit(
        search.examples,
        unlabeled=search.pile and search.pile.documents,
        counter_examples=search.counter_examples,
        description=search.description,
    )


def _start_review(search: Search, arguments: Namespace, *, background: bool = False) -> Any:
    from keras_mvae import Review

    assert search.pile is not None
    started = Review(
        search.examples,
        search.pile.documents,
        goal=getattr(arguments, "goal", None) or "classify",
        counter_examples=search.counter_examples,
        description=search.description,
        background=background,
        **_model_options(arguments),
    )
    search.restore(started, search.marks_in_pile)
    started.wait()
    return started


def _loaded_model(arguments: Namespace) -> Any:
    from keras_mvae import OneClassTextClassifier

    model = OneClassTextClassifier.load(arguments.model, encoder=arguments.encoder)
    return model.set_params(verbose=verbosity(arguments) if arguments.command != "predict" else 0)


def _report(search: Search, found: Findings) -> Any:
    from keras_zoo_cli.reports.finder import find_report

    return find_report(search, found)
