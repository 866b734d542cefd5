"""The presets on every task, with and without a pile, beside simple baselines.

python -m benchmarks.one_class.targets [--dev] [--presets default fast]
"""

import argparse
from itertools import islice

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, recall_score, roc_auc_score

from benchmarks.common import cached, mean_sd, print_table
from benchmarks.one_class.protocols import TASKS, Fold
from keras_mvae import SVDD, OneClassTextClassifier
from keras_mvae.scoring.neighbours import neighbour_distance
from keras_zoo_core.encoders.pooling import unit_rows
from keras_zoo_core.words import clean

# Strict AUROC, AUROC with a pile, F1 with a pile; then what has been published.
TARGETS = {
    "Fake.br": (0.65, 0.93, 0.83, "F1 0.642"),
    "AR-Miner": (0.75, 0.90, 0.76, ""),
    "GDELT": (0.97, 0.99, 0.95, "F1 0.930, other topics"),
    "SMS": (0.95, 0.99, None, "AUROC 0.940, other split"),
    "BBC": (0.975, None, None, "AUROC 0.973"),
    "20 Newsgroups": (0.832, None, None, "AUROC 0.832"),
    "GossipCop": (0.65, 0.75, None, "F1 0.395, other crawl"),
}


def _metrics(labels: pd.Series, scores: np.ndarray) -> dict[str, float]:
    return {
        "AUROC": roc_auc_score(labels, scores),
        "F1": f1_score(labels, scores > 0),
        "recall": recall_score(labels, scores > 0),
    }


def _embedding_baselines(model: OneClassTextClassifier, fold: Fold) -> dict[str, float]:
    encode = model.featurizer_.encoder.encode_documents  # type: ignore[union-attr]
    train, test = (unit_rows(encode(t["text"].map(clean))[0]) for t in (fold.interest, fold.test))
    return {
        "kNN": roc_auc_score(fold.test["label"], -neighbour_distance(test, train)),
        "SVDD": roc_auc_score(fold.test["label"], SVDD().fit(train).decision_function(test)),
    }


@cached
def run(task: str, preset: str, with_pile: bool, dev: bool, folds: int) -> pd.DataFrame:
    rows = []
    for fold in islice(TASKS[task](dev), folds):
        if with_pile and not fold.has_pile:
            break
        model = OneClassTextClassifier(preset)
        model.fit(fold.interest, unlabeled=fold.pile if with_pile else None)
        labels = fold.test["label"]
        row = _metrics(labels, model.decision_function(fold.test))
        row["F1, accept all"] = f1_score(labels, np.ones(len(labels)))
        if with_pile:
            row["estimated share"] = model.pile_share_ or 0.0
            row["true share"] = fold.rest["label"].head(len(fold.pile)).mean()
        elif preset == "default":
            row |= _embedding_baselines(model, fold)
        rows.append(row)
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--presets", nargs="+", default=["default", "fast"])
    parser.add_argument("--folds", type=int, default=10)
    arguments = parser.parse_args()
    names = ["strict", "pile", "F1 target", "published"]
    targets = pd.DataFrame.from_dict(TARGETS, orient="index", columns=names)
    for preset in arguments.presets:
        for with_pile in False, True:
            runs = {t: run(t, preset, with_pile, arguments.dev, arguments.folds) for t in TASKS}
            table = pd.DataFrame({t: r.apply(mean_sd) for t, r in runs.items() if len(r)}).T
            if preset == "default":
                table["AUROC target"] = targets["pile" if with_pile else "strict"]
                table = table.join(targets["F1 target" if with_pile else "published"])
            print_table(f"{preset}, {'with a pile' if with_pile else 'strict'}", table)


if __name__ == "__main__":
    main()
