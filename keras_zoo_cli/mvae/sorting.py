"""`keras-mvae sort`, and what `predict` and `evaluate` do with the model that it saves."""

import logging
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from keras_zoo_cli.mvae import wording
from keras_zoo_cli.mvae.documents import model_input
from keras_zoo_cli.mvae.kind_tables import (
    read_examples_and_pile,
    refuse_to_overwrite,
    texts_with_kinds,
)
from keras_zoo_cli.mvae.options import FinderOptions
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
from keras_zoo_core.tables import Table

if TYPE_CHECKING:
    from keras_mvae import TextSorter

log = logging.getLogger(__name__)

_PARAMETERS = ("preset", "encoder", "encoder_prefix", "strategy", "verbose")


def sort(options: FinderOptions) -> None:
    check_paths(options)
    descriptions: dict[str, list[str]] = {}
    for given in options.describe:
        name, _, text = given.replace("：", ":").partition(":")
        descriptions.setdefault(name, []).append(text.strip() or name)
    examples, pile = read_examples_and_pile(options)
    refuse_to_overwrite(options.output, pile.text_columns, examples)
    with tensorflow_session(options):
        from keras_mvae import TextSorter

        parameters = {name: getattr(options, name) for name in _PARAMETERS}
        model = TextSorter(**parameters, random_state=options.seed).fit(
            examples, examples["kind"], unlabeled=pile.documents, descriptions=descriptions
        )
        log.info("%s", _summary(model))
        if options.save_model:
            model.save(options.save_model)
            announce(options.save_model)
        is_usable = pile.problems == ""
        found = model.pile_[is_usable]
        found = found.assign(group_words=found["group"].map(model.groups_["words"]))
        warn_of_unscored(int((~is_usable).sum()))
        table = with_results(pile.rows, _results(found), pile.problems, explain=not is_usable.all())
        emit(options.output, [table])
        if options.report:
            from keras_zoo_cli.reports.kinds import sort_report

            sort_report(model, pile).write(options.report)


def _results(found: pd.DataFrame) -> Results:
    """The `guess` is empty where the kind is the user's, which so survives another round."""
    guesses = found["kind"].mask(found["given"]) if "given" in found else found["kind"]
    table = found.assign(guess=guesses, probability=found["probability"].round(3))
    columns = table.filter(["kind", "guess", "probability", "group", "group_words"])
    return {
        name: own.to_numpy() if name == "probability" else own.to_numpy(object, na_value=None)
        for name, own in columns.items()
    }


def _summary(model: "TextSorter") -> str:
    lines = ["Shares of the pile, with 90% intervals:"] + [
        f"  {kind}: {wording.share_with_range(*share)}"
        for kind, *share in model.shares_.itertuples()
    ]
    groups = [
        f"  Group {number}, {wording.counted(size, 'text')}: {words}"
        for number, size, words, _ in model.groups_.itertuples()
    ]
    return "\n".join((lines if len(model.classes_) > 1 else ["The pile's groups:"]) + groups)


def _loaded_model(options: FinderOptions) -> "TextSorter":
    from keras_mvae import TextSorter

    assert options.model
    return TextSorter.load(options.model, options.encoder)


def predict(table: Table, options: FinderOptions) -> None:
    refuse_to_overwrite(options.output)
    stream = Stream(model_input(table, options, (), location=False))
    empty = dict.fromkeys(["kind", "guess", "probability", "group"], np.zeros(0))
    with tensorflow_session(options):
        model = _loaded_model(options)
        chunks = stream.scored(lambda rows: _results(model.assign(rows)), empty, options)
        emit(options.output, chunks)


def evaluate(table: Table, options: FinderOptions) -> None:
    options.refuse(["interest_label"], "has no effect on a sorter, which is scored on every kind.")
    labelled = texts_with_kinds(table, table.read(), options)
    with tensorflow_session(options):
        from keras_mvae.sorter import evaluate_kinds

        verdict, scores = evaluate_kinds(_loaded_model(options), labelled, labelled["kind"])
        show(f"{verdict}\n\n{scores.to_string(index=False, float_format='{:.2f}'.format)}")
        if options.output:
            emit(options.output, [scores])
        if options.report:
            from keras_zoo_cli.reports.kinds import evaluation_report

            evaluation_report(verdict, scores, table.path.name).write(options.report)
