"""Our strict score beside PyOD's text presets, on the same subsample of each task.

python -m benchmarks.one_class.peers        # needs the bench extra
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.common import cached, mean_sd, print_table
from benchmarks.one_class.protocols import TASKS

# PyOD's balanced encoder reads about one long document a second on a core.
EXAMPLES, TEST_ROWS = 126, 240
FOLDS = {
    "Fake.br": 2,
    "AR-Miner": 3,
    "GDELT": 10,
    "SMS": 3,
    "BBC": 1,
    "20 Newsgroups": 6,
    "GossipCop": 2,
}


def splits(task: str) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    for fold in islice(TASKS[task](False), FOLDS[task]):
        # Half of each class where there are enough, so that a rare class is well measured.
        yield fold.interest.head(EXAMPLES), fold.test.groupby("label").head(TEST_ROWS // 2)


@cached
def pyod_aurocs(task: str, quality: str) -> list[float]:
    from pyod.models.embedding import EmbeddingOD
    from pyod.utils.encoders import resolve_encoder

    encoder = resolve_encoder(EmbeddingOD.for_text(quality).encoder)
    texts = sorted({text for split in splits(task) for table in split for text in table["text"]})
    vectors = dict(zip(texts, encoder.encode(texts, show_progress=False), strict=True))
    aurocs = []
    for interest, test in splits(task):
        # Its own encoder's vectors, computed once for all folds.
        detector = EmbeddingOD.for_text(
            quality, encoder=lambda rows: np.array([vectors[row] for row in rows]), random_state=0
        ).fit(list(interest["text"]))
        aurocs.append(roc_auc_score(test["label"], -detector.decision_function(list(test["text"]))))
    return aurocs


def our_aurocs(task: str, preset: str) -> list[float]:
    from keras_mvae import OneClassTextClassifier

    return [
        roc_auc_score(
            test["label"], OneClassTextClassifier(preset).fit(interest).decision_function(test)
        )
        for interest, test in splits(task)
    ]


def main() -> None:
    aurocs = pd.DataFrame(
        {
            **{
                f"PyOD {q}": {task: pyod_aurocs(task, q) for task in FOLDS}
                for q in ("fast", "balanced")
            },
            **{
                f"Ours, {p}": {task: our_aurocs(task, p) for task in FOLDS}
                for p in ("fast", "default")
            },
        }
    )
    table = aurocs.map(mean_sd)
    table.loc["Mean"] = aurocs.map(np.mean).mean()
    print_table("Strict AUROC beside PyOD", table)


if __name__ == "__main__":
    main()
