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
from keras_mvae import SVDD, DensityFeatures, OneClassTextClassifier, classifier
from keras_mvae.modalities.documents import read_documents
from keras_mvae.modalities.featurizer import Featurizer

TEST_ROWS, PILE_ROWS, SEEDS = 4_000, 8_000, range(3)


def _word_sketches(texts: pd.Series) -> np.ndarray:
    featurizer = Featurizer(["semantic"], encoder=None)
    batches = read_documents(texts, "texts", {}).batches(featurizer.batch_size)
    return np.concatenate([featurizer(batch)["semantic"] for batch in batches])


def main() -> None:
    events = data.sample(data.gdelt(False), 10**6)
    is_interest = events["topic"].isin(["war", "police", "court"]).to_numpy()
    test, train = np.split(np.arange(len(events)), [TEST_ROWS])
    interest = train[is_interest[train]]
    # The classifier would find the keywords from any sample; SVDD and density need them.
    texts, vectors = masked(events)["text"].to_numpy(), _word_sketches(events["text"])

    def examples(limit: int, seed: int) -> np.ndarray:
        with mock.patch.object(classifier, "MAX_EXAMPLES", limit):
            model = OneClassTextClassifier("fast", random_state=seed).fit(texts[interest])
        return model.decision_function(texts[test])

    def pile(limit: int, seed: int) -> np.ndarray:
        model = OneClassTextClassifier("fast", random_state=seed)
        with mock.patch.object(classifier, "MAX_PILE", limit):
            model.fit(texts[interest[-200:]], unlabeled=texts[train[:PILE_ROWS]])
        return model.decision_function(texts[test])

    def svdd(limit: int, seed: int) -> np.ndarray:
        model = SVDD(max_samples=limit, random_state=seed).fit(vectors[interest])
        return model.decision_function(vectors[test])

    def density(limit: int, seed: int) -> np.ndarray:
        model = DensityFeatures(max_samples=limit, random_state=seed).fit(vectors[interest])
        return model.transform(vectors[test]).mean(axis=1)

    cases = {
        "Examples": (examples, classifier.MAX_EXAMPLES, len(interest)),
        "Pile": (pile, classifier.MAX_PILE, PILE_ROWS),
        # A fifth, as its bound is of 100,000 rows.
        "SVDD": (svdd, len(interest) // 5, len(interest)),
        "Density": (density, DensityFeatures().max_samples or 0, len(interest)),
    }
    rows = []
    for name, (score, sampled, whole) in cases.items():
        aurocs = [roc_auc_score(is_interest[test], score(sampled, seed)) for seed in SEEDS]
        unbounded = roc_auc_score(is_interest[test], score(whole, 0))
        rows.append((name, f"{sampled:,}", mean_sd(aurocs), f"{whole:,}", unbounded))
    columns = ["", "Sampled rows", "AUROC", "All rows", "AUROC"]
    print_table("Bounded and whole", pd.DataFrame(rows, columns=columns))


if __name__ == "__main__":
    main()
