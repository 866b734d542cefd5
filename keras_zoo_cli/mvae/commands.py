"""What each keras-mvae command does. TensorFlow is imported only after the input is checked."""

import logging
from typing import TYPE_CHECKING

import numpy as np

from keras_zoo_cli import demos
from keras_zoo_cli.inputs import ModelInput, open_input, text_columns
from keras_zoo_cli.mvae import merging, sorting
from keras_zoo_cli.mvae.documents import LOCATION, interest_labels, model_input
from keras_zoo_cli.mvae.findings import Findings, decisions
from keras_zoo_cli.mvae.options import FinderOptions
from keras_zoo_cli.mvae.pile_marks import PileMarks
from keras_zoo_cli.mvae.screening import Screening
from keras_zoo_cli.mvae.search import read_examples, read_search
from keras_zoo_cli.mvae.sheets import sheet_to_read
from keras_zoo_cli.mvae.wording import counted, excerpt, person
from keras_zoo_cli.outputs import Stream, announce, check_paths, emit, show, warn_of_unscored
from keras_zoo_cli.running import tensorflow_session
from keras_zoo_core.saving import model_kind
from keras_zoo_core.tables import Table

if TYPE_CHECKING:
    from keras_mvae import OneClassTextClassifier

log = logging.getLogger(__name__)

demo, sort = demos.finder_demo, sorting.sort


def find(options: FinderOptions) -> None:
    if options.to_read is None:
        options.refuse(["count"], "needs --to-read.")
    elif options.to_read.suffix.lower() == ".ris":
        raise ValueError("--to-read writes a table to type marks into. Name an .xlsx or .csv file.")
    elif options.output is None:
        options.refuse(["only"], "needs -o beside --to-read.")
    search = read_search(options)
    with tensorflow_session(options):
        found = Findings(Screening(search, options))
        found.say()
        if options.save_model:
            found.model.save(options.save_model)
            announce(options.save_model)
        if options.output or not options.to_read:
            warn_of_unscored(int((found.pile.problems != "").sum()))
            emit(options.output, [found.ranked(options.output, options.only)])
        if options.report:
            from keras_zoo_cli.reports.finder import find_report

            find_report(found).write(options.report)
        if options.to_read:
            _write_next_texts(found.screening, options)


def _write_next_texts(screening: Screening, options: FinderOptions) -> None:
    if not (rows := screening.next(options.count).tolist()):
        log.warning("There is nothing left to read, so %s was not written.", options.to_read)
        return
    emit(options.to_read, [sheet_to_read(screening, rows, screening.review.tickets(rows))])
    log.info(
        "Put y or n in the mark column of its %s, and save it. Then run this command with "
        "--marked %s, and a new name for --to-read.",
        *(counted(len(rows), "row"), options.to_read),
    )


def conflicts(options: FinderOptions) -> None:
    search = read_search(options)
    with tensorflow_session(options):
        marks = PileMarks(search, options)
        merging.take_in(marks)
    if not (agreements := marks.agreements()):
        raise ValueError(
            f"No text has been marked by two reviewers in {marks.path}. Each marks with "
            "--reviewer NAME, and --marked takes in another machine's file of marks."
        )
    for one in agreements:
        kappa = "undefined" if one.kappa is None else f"{one.kappa:.2f}"
        show(
            f"{person(one.first)} and {person(one.second)} agree on {one.agreed:,} of the "
            f"{counted(one.both, 'record')} that both have marked. Cohen's kappa is {kappa}."
        )
    show(f"{counted(len(marks.conflicts), 'conflict')} to settle.")
    for row in marks.conflicts:
        start = excerpt(" ".join(marks.pile.identities[row][0].split()), 100)
        show(f"\n{marks.pile.place(row)}: {start}")
        for name, vote in sorted(marks.votes[row].items()):
            show(f"  {person(name)}: {vote.mark}" + f" ({vote.note})" * bool(vote.note))
    if options.output:
        tickets = [marks.lessons[row].ticket for row in marks.conflicts]
        emit(options.output, [sheet_to_read(marks, marks.conflicts, tickets)])
    if marks.conflicts:
        log.info("To settle them, run `review` with the same files and no reviewer's name.")


def fit(options: FinderOptions) -> None:
    if options.pile:
        search = read_search(options)
        with tensorflow_session(options):
            search.pile.warn_of_problems()
            found = Findings(Screening(search, options))
            found.say()
            model = found.model
    else:
        names = [name for name in options.given if name.startswith("pile_")]
        options.refuse([*names, "marks", "marked", "same_question"], "needs --pile.")
        examples, counter_examples = read_examples(options)
        with tensorflow_session(options):
            from keras_mvae import OneClassTextClassifier

            model = OneClassTextClassifier(**options.for_model).fit(
                examples, counter_examples=counter_examples, **options.descriptions
            )
        log.info("%s", model.verdict_)
    assert options.save_model
    model.save(options.save_model)
    announce(options.save_model)


def predict(options: FinderOptions) -> None:
    table = _open_texts(options)
    if _is_sorter(options):
        return sorting.predict(table, options)
    with tensorflow_session(options):
        model = _loaded_model(options)
        chunks = Stream(_input_for(model, table, options)).scored(
            lambda rows: decisions(model.decision_function(rows)), decisions(np.zeros(0)), options
        )
        emit(options.output, chunks)


def evaluate(options: FinderOptions) -> None:
    if options.model:
        names = ["recall", "numeric_columns", "liwc", "no_location", "examples", "strategy"]
        options.refuse_training(*names, "seed")
    table = _open_texts(options)
    if _is_sorter(options):
        return sorting.evaluate(table, options)
    rows = table.read()
    labels = interest_labels(table, rows, options)
    with tensorflow_session(options):
        import keras_mvae

        if options.model:
            model = _loaded_model(options)
            source = _input_for(model, table, options)
        else:
            model = keras_mvae.OneClassTextClassifier(**options.for_model)
            location = False if options.no_location else None
            source = model_input(table, options, options.numeric_columns, location=location)
        frame, keep = source.training_rows(rows, {"label": labels})
        result = keras_mvae.evaluate(
            frame[keep],
            np.array(labels, object)[keep].astype(bool),
            model=model,
            folds=options.folds,
            examples=options.examples,
            random_state=options.seed,
        )
        show(
            f"{result.verdict}\n\n{result.readable_table.to_string(index=False)}\n\n{result.method}"
        )
        if options.output:
            emit(options.output, [result.table])
        if options.report:
            from keras_zoo_cli.reports.finder import evaluation_report

            evaluation_report(result, table.path.name).write(options.report)


def _is_sorter(options: FinderOptions) -> bool:
    kinds = "OneClassTextClassifier", "TextSorter"
    return options.model is not None and model_kind(options.model, *kinds) == "TextSorter"


def _open_texts(options: FinderOptions) -> Table:
    """The table to score. A wrong model file or column is reported before TensorFlow loads."""
    check_paths(options)
    _is_sorter(options)
    assert options.table
    table = open_input(options.table, options)
    text_columns(table, options)
    return table


def _input_for(model: "OneClassTextClassifier", table: Table, options: FinderOptions) -> ModelInput:
    columns = [name for names in model.columns_.values() for name in names]
    numeric = [name for name in columns if name not in LOCATION]
    return model_input(table, options, numeric, location=len(numeric) < len(columns))


def _loaded_model(options: FinderOptions) -> "OneClassTextClassifier":
    from keras_mvae import OneClassTextClassifier

    assert options.model
    model = OneClassTextClassifier.load(options.model, encoder=options.encoder)
    return model.set_params(verbose=options.verbose if options.command != "predict" else 0)
