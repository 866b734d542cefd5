"""What the bounds on training size cost in AUROC.

python -m benchmarks.speed.approximations
"""

from unittest import mock

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.common import print_table
from benchmarks.one_class import data
from benchmarks.one_class.protocols import masked
from keras_mvae import SVDD, DensityFeatures, OneClassTextClassifier, classifier


def main() -> None:
    events = data.sample(masked(data.gdelt(False)), 10**6)
    is_interest = events["topic"].isin(["war", "police", "court"]).to_numpy()
    texts, test, labels = events["text"][4000:], events["text"][:4000], is_interest[:4000]
    interest = texts[is_interest[4000:]]
    pile, examples = texts[:8000], interest[-200:]

    def with_limit(name: str, limit: int, *given: pd.Series, **named: pd.Series) -> float:
        with mock.patch.object(classifier, name, limit):
            model = OneClassTextClassifier("fast").fit(*given, **named)
        return roc_auc_score(labels, model.decision_function(test))

    transform = OneClassTextClassifier("fast").fit(interest).transform
    known, new = transform(interest), transform(test)

    def svdd(limit: int) -> float:
        return roc_auc_score(labels, SVDD(max_samples=limit).fit(known).decision_function(new))

    def density(limit: int) -> float:
        features = DensityFeatures(max_samples=limit).fit(known).transform(new)
        return roc_auc_score(labels, np.mean(features, axis=1))

    cases = {
        "Examples": (
            lambda n: with_limit("MAX_EXAMPLES", n, interest),
            classifier.MAX_EXAMPLES,
            len(interest),
        ),
        "Pile": (
            lambda n: with_limit("MAX_PILE", n, examples, unlabeled=pile),
            classifier.MAX_PILE,
            len(pile),
        ),
        "SVDD": (svdd, len(known) // 5, len(known)),
        "Density": (density, 5000, len(known)),
    }
    rows = [(name, few, run(few), every, run(every)) for name, (run, few, every) in cases.items()]
    print_table(
        "Bounded and whole",
        pd.DataFrame(rows, columns=["", "Sampled rows", "AUROC", "All rows", "AUROC"]),
    )


if __name__ == "__main__":
    main()
