"""Sorting piles into several kinds, beside logistic regression and SetFit.

Time: about 5 minutes.
Data: the folder `kinds` of KERAS_ZOO_DATA.

SetFit takes minutes more for each task given to --setfit. It runs in the interpreter that
KERAS_ZOO_PEERS names, or else in this one. For a fair time, start with an empty cache of vectors.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from benchmarks.common import command_line, cpu_name, data_folder, print_table
from keras_mvae import TextSorter
from keras_zoo_cli.examples import app_reviews
from keras_zoo_core.encoders import load_encoder
from keras_zoo_core.huggingface import GRANITE

Figures = dict[str, float]
_CORRECTIONS = 20


def tasks(part: str) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Each task's name, examples and pile."""
    listed = pd.read_csv(data_folder() / "kinds" / "tasks.csv")
    for name in listed["task"][listed["part"] == part]:
        rows = pd.read_csv(data_folder() / "kinds" / f"{name}.csv.gz")
        yield name, rows[rows["role"] != "pile"], rows[rows["role"] == "pile"]


def judge(truth: pd.Series, kinds: np.ndarray, among_named: np.ndarray) -> Figures:
    """`among_named` is each text's likeliest kind but for "other"."""
    is_named = (truth != "other").to_numpy()
    return {
        "Macro F1": f1_score(truth, kinds, labels=truth[is_named].unique(), average="macro"),
        "Accuracy on named": np.mean((truth == among_named)[is_named]),
        "Accuracy": np.mean(truth == kinds),
    }


def share_error(truth: pd.Series, shares: pd.Series) -> float:
    return shares.sub(truth.value_counts(normalize=True), fill_value=0).abs().sum() / 2


def judge_sorter(model: TextSorter, pile: pd.DataFrame) -> Figures:
    truth, shares = pile["kind"], model.shares_
    among_named = model.classes_[model.predict_proba(pile)[:, :-1].argmax(1)]
    true_shares = truth.value_counts(normalize=True).reindex(shares.index, fill_value=0)
    return judge(truth, model.pile_kinds_, among_named) | {
        "Share error": share_error(truth, shares["share"]),
        "Coverage": true_shares.between(shares["low"], shares["high"]).mean(),
        "Width": (shares["high"] - shares["low"]).mean(),
    }


def logistic(examples: pd.DataFrame, pile: pd.DataFrame) -> Figures:
    """On the same encoder's vectors, with the pile as the examples of "other"."""
    vectors = load_encoder(GRANITE, precision="fast").encode([*examples["text"], *pile["text"]])
    model = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
    model.fit(vectors, [*examples["kind"], *["other"] * len(pile)])
    chances = pd.DataFrame(model.predict_proba(vectors[len(examples) :]), columns=model.classes_)
    kinds = chances.idxmax(axis=1)
    figures = judge(pile["kind"], kinds.values, chances.drop(columns="other").idxmax(axis=1).values)
    return figures | {"Share error": share_error(pile["kind"], kinds.value_counts(normalize=True))}


def setfit(examples: pd.DataFrame, pile: pd.DataFrame) -> Figures:
    """It has no "other", so only its accuracy on the named kinds' texts is a fair figure."""
    job = {"examples": [*examples["text"]], "kinds": [*examples["kind"]], "pile": [*pile["text"]]}
    python = os.environ.get("KERAS_ZOO_PEERS", sys.executable)
    command = [python, "-P", str(Path(__file__).with_name("setfit_peer.py"))]
    printed = subprocess.check_output(
        command, input=json.dumps(job | {"encoder": GRANITE}).encode()
    )
    kinds, seconds = json.loads(printed.splitlines()[-1])
    accuracy = judge(pile["kind"], np.array(kinds), np.array(kinds))["Accuracy on named"]
    return {"Accuracy on named": accuracy, "CPU seconds": seconds}


def corrected(model: TextSorter, examples: pd.DataFrame, pile: pd.DataFrame) -> Figures:
    """Some wrong rows are put right. Both figures leave those rows out."""
    wrong = np.flatnonzero(model.pile_kinds_ != pile["kind"])
    fixed = np.random.default_rng(0).permutation(wrong)[:_CORRECTIONS]
    more, is_rest = pd.concat([examples, pile.iloc[fixed]]), ~np.isin(range(len(pile)), fixed)
    refitted = TextSorter(model.preset).fit(more, more["kind"], unlabeled=pile)
    before, after = (
        judge(pile["kind"][is_rest], kinds[is_rest], kinds[is_rest])["Macro F1"]
        for kinds in (model.pile_kinds_, refitted.pile_kinds_)
    )
    return judge_sorter(refitted, pile) | {"F1 gain on other rows": after - before}


def methods(examples: pd.DataFrame, pile: pd.DataFrame) -> Iterator[tuple[str, Figures]]:
    given, start = (examples, examples["kind"]), time.process_time()
    model = TextSorter().fit(*given, unlabeled=pile)
    seconds = time.process_time() - start
    yield "Examples", judge_sorter(model, pile) | {"CPU seconds": seconds}
    yield f"Examples and {_CORRECTIONS} corrections", corrected(model, examples, pile)
    yield "Logistic regression", logistic(examples, pile)
    yield "Examples, fast", judge_sorter(TextSorter("fast").fit(*given, unlabeled=pile), pile)
    names = {kind: kind.replace("_", " ").strip("?") for kind in examples["kind"]}
    for name, model, labelled in [
        ("Names", TextSorter(), ()),
        ("Names, no reader", TextSorter(reader=False), ()),
        ("Names and examples", TextSorter(), given),
    ]:
        yield name, judge_sorter(model.fit(*labelled, unlabeled=pile, descriptions=names), pile)
    is_named, is_kept = pile["kind"] != "other", np.random.default_rng(0).random(len(pile)) < 0.25
    for name, rows in {
        "no other": pile[is_named],
        "rare kinds": pile[~is_named | is_kept],
        "a footer in the pile": pile.assign(text=pile["text"] + " Sent from my phone."),
    }.items():
        yield f"Examples, {name}", judge_sorter(TextSorter().fit(*given, unlabeled=rows), rows)


def main(argv: Sequence[str] | None = None) -> None:
    parser = command_line(__doc__)
    parser.add_argument("--part", choices=["dev", "report"], default="dev")
    parser.add_argument("--setfit", nargs="+", default=[], metavar="TASK")
    options, figures = parser.parse_args(argv), {}
    if options.quick:
        pile = app_reviews()[1][:120]
        examples = pile[pile["kind"] != "other"].groupby("kind").head(3)
        model = TextSorter("fast").fit(examples, examples["kind"], unlabeled=pile)
        figures["made up", "Examples, fast"] = judge_sorter(model, pile)
    for name, examples, pile in () if options.quick else tasks(options.part):
        figures |= {(name, method): own for method, own in methods(examples, pile)}
        if name in options.setfit:
            figures[name, "SetFit"] = setfit(examples, pile)
    table = pd.DataFrame(figures).T.rename_axis(["Task", "Method"])
    print_table(f"Each task ({cpu_name()})", table)
    means = table.groupby("Method", sort=False).mean()
    print_table("Means over tasks", means.drop("SetFit", errors="ignore"))


if __name__ == "__main__":
    main()
