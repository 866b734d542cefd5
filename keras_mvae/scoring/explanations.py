"""Why each document got its score."""

from dataclasses import replace

import numpy as np
import pandas as pd

from keras_mvae.documents.reading import Documents
from keras_mvae.modalities.featurizer import Featurizer
from keras_mvae.scoring.scorer import Scorer
from keras_mvae.scoring.words import weightiest_words

_OF_WORDS = ("semantic", "vocabulary", "characters", "reader")


def explain(
    documents: Documents,
    featurizer: Featurizer,
    scorer: Scorer,
    threshold: float,
    example_rows: np.ndarray,
    blank_score: float,
    task: str = "",
) -> pd.DataFrame:
    """See `OneClassTextClassifier.explain`."""
    tables = []
    for batch, views in featurizer.batches(documents, task):
        table = pd.DataFrame(scorer.parts(views))
        table["baseline"] = scorer.baseline(views, batch.keys) - threshold
        table[batch.is_blank] = [0.0] * (table.shape[1] - 1) + [blank_score]
        nearest = example_rows[scorer.nearest_example(views)] if len(example_rows) else -1
        tables.append(table.assign(nearest_example=nearest))
    table = pd.concat(tables, ignore_index=True)

    def weigh(words: list[str]) -> np.ndarray:
        """The score of one-word documents, less the parts that only a whole text can have."""
        alone, weights = documents.texts_alone(words), []
        for _, views in replace(featurizer, reader=None).batches(alone):
            parts = scorer.parts(views)
            chosen = [parts[n] for n in _OF_WORDS if n in parts]
            weights.append(np.sum(chosen or list(parts.values()), axis=0))
        return np.concatenate(weights)

    accepted = table.drop(columns="nearest_example").sum(axis=1).to_numpy() > 0
    words = weightiest_words(documents.texts, accepted, weigh)
    return table.assign(words=list(map(", ".join, words)))
