"""What the bounds on training size cost in AUROC.

Time: about 3 minutes.
Data: gdelt_standin.
"""

from unittest import mock

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.common import command_line, mean_sd, print_table
from benchmarks.one_class import data
from benchmarks.one_class.protocols import masked
from keras_mvae import OneClassTextClassifier
from keras_mvae.documents import training_set
from keras_mvae.scoring import search

BOUNDS = {"Examples": (training_set, "MAX_EXAMPLES"), "Pile": (search, "SAMPLE")}


def main() -> None:
    quick = command_line(__doc__).parse_args().quick
    size, seeds = (300, range(1)) if quick else (20_000, range(2))
    # With its keywords, any sample of this task would do.
    events = masked(data.sample(data.gdelt(False), size))
    is_interest = events["topic"].isin(["war", "police", "court"]).to_numpy()
    texts, (test, train) = events["text"].to_numpy(), np.split(np.arange(size), [size // 5])
    interest = texts[train[is_interest[train]]]

    def auroc(bound: str, limit: int, seed: int) -> float:
        model = OneClassTextClassifier("fast", random_state=seed)
        with mock.patch.object(*BOUNDS[bound], limit):
            if bound == "Pile":
                model.fit(interest[-size // 100 :], unlabeled=texts[train[: size * 2 // 5]])
            else:
                model.fit(interest[:3_000])
        return roc_auc_score(is_interest[test], model.decision_function(texts[test]))

    rows = []
    for bound in list(BOUNDS)[: 1 if quick else None]:
        limit = getattr(*BOUNDS[bound])
        sampled = mean_sd(auroc(bound, limit, seed) for seed in seeds)
        rows.append((bound, f"{limit:,}", sampled, f"{2 * limit:,}", auroc(bound, 2 * limit, 0)))
    columns = ["", "Rows at the limit", "AUROC", "Twice as many", "AUROC"]
    print_table("Bounded and whole", pd.DataFrame(rows, columns=columns))


if __name__ == "__main__":
    main()
