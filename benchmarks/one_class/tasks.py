"""The presets on the MVAE paper's tasks and on other libraries' benchmarks.

Time: about 10 minutes.
Data: the paper's tasks, sms_spam, nlp_adbench_bbc and 20newsgroups.
"""

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, recall_score, roc_auc_score

from benchmarks.common import cached, command_line, mean_sd, print_table
from benchmarks.one_class.protocols import TASKS
from benchmarks.one_class.runs import nearest_examples, sentence_vectors
from keras_mvae import OneClassTextClassifier

ROWS = 600  # of the pile, and of the test set


@cached
def run(task: str, preset: str, with_pile: bool, dev: bool, number: int) -> dict[str, Any]:
    """One fold's figures, or none if there is no such fold."""
    fold = next(islice(TASKS[task](dev), number, None), None)
    if fold is None or (with_pile and not fold.has_pile):
        return {}
    model = OneClassTextClassifier(preset)
    pile, test = fold.pile.head(ROWS), fold.test.head(ROWS)
    model.fit(fold.interest, unlabeled=pile if with_pile else None)
    labels, scores = test["label"], model.decision_function(test)
    row: dict[str, Any] = {
        "AUROC": roc_auc_score(labels, scores),
        "F1": f1_score(labels, scores > 0),
        "Recall": recall_score(labels, scores > 0),
        "F1, accept all": f1_score(labels, np.ones(len(labels))),
    }
    if with_pile:
        true_share = fold.rest["label"].head(len(pile)).mean()
        shares = {"Estimated share": model.pile_share_, "True share": true_share}
        return row | shares | {"Verdict warns of narrow examples": "narrower" in model.verdict_}
    if preset == "default":
        vectors = (sentence_vectors(list(table["text"])) for table in (fold.interest, test))
        row["AUROC, kNN"] = roc_auc_score(labels, nearest_examples(*vectors))
    return row


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--presets", nargs="+", default=["default"])
    parser.add_argument("--tasks", nargs="+", default=list(TASKS), choices=list(TASKS))
    parser.add_argument("--folds", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.quick:
        vars(arguments).update(dev=True, presets=["fast"], tasks=["SMS"], folds=1)
    for preset in arguments.presets:
        for with_pile in False, True:
            table = {}
            for task in arguments.tasks:
                folds = range(arguments.folds)
                rows = [
                    row for n in folds if (row := run(task, preset, with_pile, arguments.dev, n))
                ]
                if rows:
                    table[task] = {"Folds": len(rows), **pd.DataFrame(rows).apply(mean_sd)}
            title = f"{preset}, {'with' if with_pile else 'without'} a pile"
            print_table(title, pd.DataFrame(table).T)


if __name__ == "__main__":
    main()
