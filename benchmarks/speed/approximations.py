"""What the bounds on training size cost in AUROC.

python -m benchmarks.speed.approximations
"""

from unittest import mock

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.common import mean_sd, print_table
from benchmarks.one_class import data
from benchmarks.one_class.protocols import masked
from keras_mvae import OneClassTextClassifier
from keras_mvae.documents import training_set

TEST_ROWS, SEEDS = 4_000, range(2)


def main() -> None:
    # With its keywords, any sample of this task would do.
    events = masked(data.sample(data.gdelt(False), 20_000))
    is_interest = events["topic"].isin(["war", "police", "court"]).to_numpy()
    texts, (test, train) = events["text"].to_numpy(), np.split(np.arange(len(events)), [TEST_ROWS])
    interest = texts[train[is_interest[train]]]

    def auroc(bound: str, limit: int, seed: int) -> float:
        model = OneClassTextClassifier("fast", random_state=seed)
        with mock.patch.object(training_set, bound, limit):
            if bound == "MAX_PILE":
                model.fit(interest[-200:], unlabeled=texts[train[:8_000]])
            else:
                model.fit(interest[:3_000])
        return roc_auc_score(is_interest[test], model.decision_function(texts[test]))

    rows = []
    for name, bound in ("Examples", "MAX_EXAMPLES"), ("Pile", "MAX_PILE"):
        limit = getattr(training_set, bound)
        sampled = mean_sd(auroc(bound, limit, seed) for seed in SEEDS)
        rows.append((name, f"{limit:,}", sampled, f"{2 * limit:,}", auroc(bound, 2 * limit, 0)))
    columns = ["", "Sampled rows", "AUROC", "All rows", "AUROC"]
    print_table("Bounded and whole", pd.DataFrame(rows, columns=columns))


if __name__ == "__main__":
    main()
