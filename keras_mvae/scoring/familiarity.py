"""The default score without a pile: how familiar a document is in each modality.

Each measure is a kind of strangeness. Its values for the interest documents, each left out in
turn, put it in standard deviations; the score is minus their weighted sum.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from keras_mvae.modalities.featurizer import COUNTS, Views
from keras_mvae.modalities.vocabulary import Vocabulary
from keras_mvae.networks.inputs import is_missing, take_rows
from keras_mvae.scoring.latent import LatentModel
from keras_mvae.scoring.neighbours import neighbour_distance

# Measures are named "modality/kind".
WEIGHTS = {
    "semantic/neighbours": 2.0,
    "phrasing/neighbours": 2.25,
    "linguistic/neighbours": 1.0,
    "liwc/neighbours": 0.5,
    "vocabulary/expected": 2.0,
    "vocabulary/unseen": 0.25,
    "characters/unseen": 0.35,
    "semantic/reconstruction": 0.5,
    "density/reconstruction": 0.25,
}
_COLUMN_WEIGHT = 1.25
# Short texts lie far from everything. That is partly noise, and partly how classes differ.
_LENGTH_ADJUSTMENT = 0.7
_LENGTH_ADJUSTED = ("semantic/neighbours", "phrasing/neighbours")
_SOFT_LIMIT = 8.0
_FOLDS = 3

Measures = dict[str, np.ndarray]


class FamiliarityScorer:
    def __init__(self, latent: LatentModel) -> None:
        self.latent = latent

    def fit(self, views: Views, callbacks: Any = None, held_out: bool = True) -> np.ndarray:
        """Return each row's score from measures that left it out."""
        errors: Measures = defaultdict(lambda: np.empty(len(views["length"])))
        for rows in self.latent.folds(views, _FOLDS):
            for key, values in self.encode(take_rows(views, rows))[1].items():
                errors[key][rows] = values
        self.latent.fit(views, callbacks)
        scaled = self.latent.scaling(views)
        self.reference = {name: rows[~is_missing(rows)] for name, rows in scaled.items()}
        self.vocabularies = {name: Vocabulary.of(views[name]) for name in COUNTS if name in views}
        measures = self.measures(views, is_training=True) | errors
        self._calibrate(measures, views["length"])
        return np.sum(list(self.weigh(measures, views["length"]).values()), axis=0)

    def encode(self, views: Views) -> tuple[np.ndarray, Measures]:
        """The MVAE's latent mean, and its reconstruction errors."""
        code, errors = self.latent.network.encode_with_errors(self.latent.inputs(views))
        named = {f"{name}/reconstruction": np.sqrt(values) for name, values in errors.items()}
        return code, {key: values for key, values in named.items() if key in WEIGHTS}

    def measures(self, views: Views, is_training: bool = False) -> Measures:
        """Every measure that does not need the MVAE."""
        measures = {
            f"{name}/neighbours": neighbour_distance(rows, self.reference[name], int(is_training))
            for name, rows in self.latent.scaling(views).items()
            if name in self.latent.network.names
        }
        for name, vocabulary in self.vocabularies.items():
            measures[f"{name}/unseen"] = vocabulary.unseen_share(views[name], is_training)
            if name == "vocabulary":
                measures["vocabulary/expected"] = vocabulary.surprise(views[name], is_training)
        return measures

    def _calibrate(self, measures: Measures, length: np.ndarray) -> None:
        self.length_range = [length.min(), length.max()]
        self.calibration = {}
        for key, values in measures.items():
            slope = 0.0
            if key in _LENGTH_ADJUSTED:
                # The constant keeps texts of nearly one length from giving a wild slope.
                slope = _LENGTH_ADJUSTMENT * np.cov(length, values)[0, 1] / (length.var() + 0.01)
            values = values - slope * length
            mean = np.nanmean(values)
            spread = np.nanstd(values) + 1e-2 * abs(mean) + 1e-3
            if key == "vocabulary/expected":
                spread = 1.0  # surprise is already on a scale, in nats, and is mostly exactly 0
            self.calibration[key] = [slope, mean, spread, WEIGHTS.get(key, _COLUMN_WEIGHT)]

    def weigh(self, measures: Measures, length: np.ndarray) -> Measures:
        """Each modality's part. A missing modality has none."""
        length = np.clip(length, *self.length_range)
        parts: Measures = {}
        for key, values in measures.items():
            slope, mean, spread, weight = self.calibration[key]
            deviations = np.nan_to_num((values - slope * length - mean) / spread)
            # Being strange counts against a document more than being typical counts for it, so a
            # modality that has nothing to do with the class adds little noise. And no one measure
            # may outvote all the others.
            limited = _SOFT_LIMIT * np.tanh(deviations / _SOFT_LIMIT)
            strangeness = np.logaddexp(0, limited) - np.log(2)
            modality = key.rpartition("/")[0]
            parts[modality] = parts.get(modality, 0) - weight * strangeness
        return parts

    def parts(self, views: Views, errors: Measures | None = None) -> Measures:
        """Pass `errors` if they are known already."""
        errors = self.encode(views)[1] if errors is None else errors
        return self.weigh(self.measures(views) | errors, views["length"])

    def score(self, views: Views, errors: Measures | None = None) -> np.ndarray:
        return np.sum(list(self.parts(views, errors).values()), axis=0)

    def get_state(self) -> dict[str, Any]:
        return {
            "reference": self.reference,
            "vocabularies": {name: known.get_state() for name, known in self.vocabularies.items()},
            "length_range": self.length_range,
            "calibration": self.calibration,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.reference = state["reference"]
        self.vocabularies = {
            name: Vocabulary.from_state(known) for name, known in state["vocabularies"].items()
        }
        self.length_range = state["length_range"]
        self.calibration = state["calibration"]
