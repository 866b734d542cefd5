"""Finding texts from a description, beside the reader by itself, a cosine and BM25.

Time: about 40 minutes.
Data: described, screening and text_suite in KERAS_ZOO_DATA.

The parts `pipeline` and `speed` need transformers, in the interpreter that KERAS_ZOO_PEERS names.
"""

import copy
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from benchmarks.common import command_line, cpu_name, data_folder, print_table
from benchmarks.speed.encoding import run_runner
from keras_mvae import OneClassTextClassifier, Review
from keras_mvae.constants import CONSTANTS
from keras_mvae.documents.reading import read_documents
from keras_mvae.documents.training_set import Question
from keras_mvae.modalities.ngrams import word_counts
from keras_mvae.modalities.reader import as_statement
from keras_mvae.modalities.scaling import Affine
from keras_mvae.networks.inputs import take_rows
from keras_mvae.scoring.descriptions import regression
from keras_mvae.scoring.pile import PileScorer
from keras_mvae.scoring.search import PileSearch
from keras_zoo_core.encoders import TransformerEncoder, load_encoder, load_reader
from keras_zoo_core.huggingface import DEBERTA_ZERO_SHOT, GRANITE
from keras_zoo_core.words import Characters, clean

_FIND = "import sys; from keras_zoo_cli.mvae.parser import main; sys.exit(main())"
_SMALL_REVIEWS = ("Donners_2021", "Sep_2021")


@dataclass(frozen=True)
class Task:
    description: str
    examples: list[str]
    pile: list[str]
    truth: np.ndarray


def tasks(part: str) -> Iterator[tuple[str, Task]]:
    folder = data_folder() / "described"
    for row in pd.read_csv(folder / "tasks.csv").query("part == @part").itertuples():
        table = pd.read_csv(folder / f"{row.task}.csv.gz")
        examples, pile = (table[table.role == role] for role in ("example", "pile"))
        texts = [[clean(text) for text in some.text] for some in (examples, pile)]
        yield row.task, Task(row.description, texts[0], texts[1], pile.match.to_numpy(bool))


def bm25(task: Task, saturation: float = 1.2, by_length: float = 0.75) -> np.ndarray:
    counts = word_counts(Characters(task.pile))
    asked = counts[:, word_counts(Characters([task.description])).indices].toarray()
    holding, lengths = (asked > 0).sum(0), counts.sum(1)
    rarity = np.log1p((len(asked) - holding + 0.5) / (holding + 0.5))
    damping = saturation * (1 - by_length + by_length * lengths / lengths.mean())
    return asked * (saturation + 1) / (asked + damping[:, None]) @ rarity


def cosine(task: Task) -> np.ndarray:
    encoder = load_encoder(GRANITE, precision="fast")
    assert isinstance(encoder, TransformerEncoder)
    vectors = encoder.encode_documents([task.description, *task.pile], max_windows=1)[0]
    return vectors[1:] @ vectors[0]


def log_odds(task: Task) -> np.ndarray:
    return load_reader().read(task.pile, as_statement(task.description))[0]


def found(
    task: Task, examples: bool = False, described: bool = True, **options: object
) -> np.ndarray:
    model = OneClassTextClassifier().set_params(**options)
    interest, description = (
        task.examples if examples else None,
        task.description if described else None,
    )
    return model.fit(interest, unlabeled=task.pile, description=description).pile_scores_


METHODS: dict[str, Callable[[Task], np.ndarray]] = {
    "BM25": bm25,
    "fast preset": lambda task: found(task, preset="fast"),
    "cosine": cosine,
    "no reader": lambda task: found(task, reader=False),
    "reader's log-odds": log_odds,
    "default": found,
    "ten examples, no description": lambda task: found(task, True, described=False),
    "ten examples": lambda task: found(task, True),
}


def _print_means(title: str, rows: dict[str, dict[str, float]]) -> None:
    table = pd.DataFrame(rows).T
    print_table(title, pd.concat([table, table.agg(["mean", "std"])]))


def quality(chosen: dict[str, Task], methods: tuple[str, ...] = tuple(METHODS)) -> None:
    scores = {name: {m: METHODS[m](task) for m in methods} for name, task in chosen.items()}
    for title, measure in {
        "AUROC": roc_auc_score,
        "Average precision": average_precision_score,
        "F1 of the scores above 0": lambda truth, scores: f1_score(truth, scores > 0),
    }.items():
        rows = {
            n: {m: measure(chosen[n].truth, s) for m, s in of.items()} for n, of in scores.items()
        }
        _print_means(title, rows)


def _peer_job(task: Task, rows: slice = slice(None)) -> tuple[list[str], list[str]]:
    statement = as_statement(task.description)
    return [statement, *task.pile[-4:]], [statement, *task.pile[rows]]


def pipeline(chosen: dict[str, Task]) -> None:
    job = {name: _peer_job(task) for name, task in chosen.items()}
    scores = run_runner("zero_shot", {DEBERTA_ZERO_SHOT: job})
    measures = {"AUROC": roc_auc_score, "Average precision": average_precision_score}
    rows = {
        name: {title: f(task.truth, scores[f"{name} vectors"]) for title, f in measures.items()}
        for name, task in chosen.items()
    }
    _print_means("transformers' zero-shot pipeline", rows)


def _carried(task: Task) -> dict[str, float]:
    """The reader reads a third of the pile. How well is the rest ranked?"""
    model = OneClassTextClassifier(reader=False).fit(
        unlabeled=task.pile, description=task.description
    )
    assert isinstance(model.scorer_, PileScorer)
    views = model.featurizer_.views(read_documents(task.pile, "pile", {}))
    features, read, count = model.scorer_.features(views), log_odds(task), len(task.pile) // 3
    scores = {"reading them": read}
    for name, blocks in {
        "regression with the MVAE's latent": features,
        "plain regression": {n: rows for n, rows in features.items() if n != "latent"},
    }.items():
        weights = regression(take_rows(blocks, np.arange(count)), read[:count])[0]
        scores[name] = np.sum([blocks[block] @ weights[block] for block in blocks], axis=0)
    latent, view = model.scorer_.latent, np.full((len(read), 1), np.nan, np.float32)
    view[:count, 0] = read[:count]
    latent.scaling.scalers["reader"] = Affine(read[:count].mean(), read[:count].std() / 3)
    inputs = latent.fit(latent.scaling, latent.scaling(views | {"reader": view}))
    scores["the MVAE's imputation"] = latent.network.impute(inputs)["reader"][:, 0]
    return {name: roc_auc_score(task.truth[count:], s[count:]) for name, s in scores.items()}


def carrying(chosen: dict[str, Task]) -> None:
    _print_means("AUROC on texts that were not read", {n: _carried(t) for n, t in chosen.items()})


def _with_each_constant(task: Task, examples: list[str] | None) -> dict[str, float]:
    model = OneClassTextClassifier()
    training = model._training(Question(examples, description=task.description), task.pile)
    plain = PileSearch(replace(training, featurizer=replace(training.featurizer, reader=None)))
    trials = [("reader/score", 1), ("reader/state", 0), ("reader/carried", 0)]
    trials += [(name, by) for name in CONSTANTS if name.startswith("reader/") for by in (1 / 3, 3)]  # type: ignore[misc]
    figures = {}
    for name, factor in trials:
        search = copy.copy(plain)  # so that the MVAE is trained once
        search._scorer, search._places = copy.copy(plain._scorer), plain._places.copy()
        search._reader, search._new_features = training.featurizer.reader, []
        with patch.dict(CONSTANTS, {name: factor * CONSTANTS[name]}):
            search._consult(search._reader)  # type: ignore[arg-type]
            scores = np.nan_to_num(search.fit().scores)
        figures["as set" if factor == 1 else f"{name} x {factor:.1g}"] = roc_auc_score(
            task.truth, scores
        )
    return figures


def constants(_: dict[str, Task]) -> None:
    """On the development tasks only: each of the reader's constants moved, or its part left out."""
    table = {
        title: pd.DataFrame(
            _with_each_constant(t, t.examples if given else None) for _, t in tasks("dev")
        ).mean()
        for title, given in (("alone", False), ("ten examples", True))
    }
    print_table("Mean AUROC", pd.DataFrame(table))


def _stack_overflow() -> pd.DataFrame:
    return pd.read_csv(data_folder() / "text_suite/stackoverflow_titles.csv.gz").sample(
        600, random_state=0
    )


def several(_: dict[str, Task]) -> None:
    table, rows = _stack_overflow(), {}
    for wanted, description, unwanted in [
        (["haskell", "excel"], ["Haskell"], []),
        (["haskell", "excel"], ["Haskell", "questions about spreadsheets"], []),
        (["haskell"], ["functional programming"], []),
        (["haskell"], ["functional programming"], ["Scala"]),
    ]:
        model = OneClassTextClassifier()
        model.fit(unlabeled=table.text, description=description, description_not=unwanted)
        truth = table.label.isin(wanted)
        rows[" or ".join(wanted), "; ".join(description), "".join(unwanted)] = {
            "AUROC": roc_auc_score(truth, model.pile_scores_),
            "Average precision": average_precision_score(truth, model.pile_scores_),
        }
    print_table(
        "Several descriptions", pd.DataFrame(rows).T.rename_axis(["wanted", "given", "not"])
    )


def _loss(table: pd.DataFrame, seed: int, **options: object) -> float:
    """One minus the AUROC of the reading order, from one included and one excluded record."""
    start = table.groupby("included").sample(1, random_state=seed)
    pile = table.drop(start.index)
    truth, order = pile.included.to_numpy(bool), list[int]()
    review = Review(start[1:], pile, "find_all", counter_examples=start[:1], **options)  # type: ignore[arg-type]
    while len(rows := review.next(max(1, len(pile) // 100))):
        review.mark(rows, truth[rows])
        order.extend(rows)
    return 1 - roc_auc_score(truth[order], -np.arange(len(order)))


def criteria(_: dict[str, Task]) -> None:
    folder, rows = data_folder() / "screening", {}
    reviews = pd.read_csv(folder / "reviews.csv", index_col="name")
    for name in _SMALL_REVIEWS:
        table, text = pd.read_csv(folder / f"{name}.csv.gz"), reviews.criteria[name]
        rows[name] = {
            title: fmean(_loss(table, seed, **options) for seed in range(3))
            for title, options in {
                "no criteria": {},
                "criteria, no reader": {"description": text, "reader": False},
                "criteria": {"description": text},
            }.items()
        }
    _print_means("Loss of the reading order", rows)


def large_task() -> Task:
    table = pd.read_csv(data_folder() / "text_suite/banking77.csv.gz").sample(
        10_000, random_state=0
    )
    truth = table.label.isin(["card_arrival", "card_delivery_estimate"]).to_numpy()
    return Task("a card that has not arrived", [], table.text.tolist(), truth)


def _find(task: Task) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame({"text": task.pile}).to_csv(Path(folder, "pile.csv"), index_label="number")
        words = ["find", "--describe", task.description, "pile.csv", "-o", "found.csv", "-q"]
        variables = {"PYTHONPATH": str(Path(__file__).parents[1]), "KERAS_ZOO_CACHE_MB": "0"}
        command = [sys.executable, "-c", _FIND, *words]
        subprocess.run(command, cwd=folder, env=os.environ | variables, check=True)
        return (
            pd.read_csv(Path(folder, "found.csv"), index_col="number").score.sort_index().to_numpy()
        )


def speed(_: dict[str, Task], timed: int = 1_000) -> None:
    """Each runner reads a random part of the pile, and its reading time alone is scaled up."""
    task, start = large_task(), time.perf_counter()
    scores = _find(task)
    seconds = {"keras-mvae find --describe": time.perf_counter() - start}
    for runner in "our_reader", "zero_shot":
        start, job = time.perf_counter(), {"pile": _peer_job(task, slice(timed))}
        reading = float(run_runner(runner, {DEBERTA_ZERO_SHOT: job})["pile wall"])
        seconds[runner] = time.perf_counter() - start + reading * (len(task.pile) / timed - 1)
    print_table(f"Seconds on 10,000 texts ({cpu_name()})", pd.Series(seconds, name="").to_frame())
    print("AUROC of find:", round(roc_auc_score(task.truth, scores), 4))


def large(_: dict[str, Task]) -> None:
    quality({"banking77": large_task()}, ("no reader", "reader's log-odds", "default"))


def main() -> None:
    parts: dict[str, Callable[[dict[str, Task]], None]]
    parts = {
        p.__name__: p
        for p in (quality, pipeline, constants, carrying, several, criteria, large, speed)
    }
    parser = command_line(__doc__)
    parser.add_argument("--part", choices=["dev", "report"], default="dev")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    if arguments.quick:
        name, task = next(tasks("dev"))
        small = replace(task, pile=task.pile[:100], truth=task.truth[:100])
        return quality({name: small}, ("BM25", "fast preset"))
    for name in arguments.only:
        parts[name](dict(tasks(arguments.part)))


if __name__ == "__main__":
    main()
