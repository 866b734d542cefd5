"""SAL's two phases solved exactly, from sums that can be gathered batch by batch."""

import numpy as np
from scipy import linalg, sparse

NOISE_SHAPES = ("dimensions", "directions", "uniform")


class SpeakerStatistics:
    """All that selection needs to know of the data. Its size does not grow with the rows.

    Statistics of separate parts of the data add up, array by array.
    """

    def __init__(self, speakers: int, width: int, label_width: int) -> None:
        self.counts = np.zeros(speakers)
        self.feature_sums = np.zeros((speakers, width))
        self.label_sums = np.zeros((speakers, label_width))
        self.label_label = np.zeros((label_width, label_width))
        self.label_feature = np.zeros((label_width, width))

    @classmethod
    def of(
        cls,
        features: np.ndarray,
        labels: np.ndarray,
        codes: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> "SpeakerStatistics":
        statistics = cls(codes.max() + 1, features.shape[1], labels.shape[1])
        statistics.update(
            features, labels, codes, np.ones(len(codes)) if weights is None else weights
        )
        return statistics

    def update(
        self, features: np.ndarray, labels: np.ndarray, codes: np.ndarray, weights: np.ndarray
    ) -> None:
        """Count one batch: features (n, d), labels (n, k), speaker codes (n,), weights (n,)."""
        seen, local = np.unique(codes, return_inverse=True)
        weights = weights.astype(float)
        by_speaker = sparse.csr_array((weights, (local, np.arange(len(codes)))))
        weighted = labels * weights[:, None]
        self.counts[seen] += by_speaker.sum(1)
        self.feature_sums[seen] += by_speaker @ features
        self.label_sums[seen] += by_speaker @ labels
        self.label_label += weighted.T @ labels
        self.label_feature += weighted.T @ features

    def _means(self, sums: np.ndarray) -> np.ndarray:
        return sums / np.where(self.counts > 0, self.counts, 1)[:, None]

    def label_model(self) -> tuple[np.ndarray, np.ndarray]:
        """The slope (k, d) and offset (d,) of the features on the label, within speakers.

        Each speaker's mean counts as one more row, which decides the slope only when hardly any
        speaker has two labels.
        """
        labels, features = self._means(self.label_sums), self._means(self.feature_sums)
        mean_label = self.label_sums.sum(0) / self.counts.sum()
        mean_feature = self.feature_sums.sum(0) / self.counts.sum()
        between = ((labels - mean_label) * (self.counts > 0)[:, None]).T
        variance = self.label_label - self.label_sums.T @ labels + between @ between.T
        covariance = self.label_feature - self.label_sums.T @ features
        covariance += between @ (features - mean_feature)
        slope = np.linalg.pinv(variance, rcond=1e-8, hermitian=True) @ covariance
        return slope, mean_feature - mean_label @ slope

    def effects(self, l1_strength: float, adjust_for_label: bool) -> np.ndarray:
        """h(Z) for each speaker, (speakers, d): the minimum of Eq. 1 for a linear h."""
        sums = self.feature_sums
        if adjust_for_label:
            slope, offset = self.label_model()
            sums = sums - self.label_sums @ slope - self.counts[:, None] * offset
        return self._means(np.sign(sums) * np.maximum(np.abs(sums) - l1_strength, 0))


def uniform_scale(effects: np.ndarray, counts: np.ndarray) -> float:
    """The one scale that spreads the same total noise evenly over all rows and dimensions."""
    return float(np.sqrt(np.average(np.mean(effects**2, axis=1), weights=counts)))


def noise_covariance(effects: np.ndarray, counts: np.ndarray, noise: str) -> np.ndarray:
    """The covariance (d, d) of h(Z) * noise over all rows, at a noise scale of 1."""
    weighted = effects.T * (counts / counts.sum())
    if noise == "directions":
        return weighted @ effects
    if noise == "dimensions":
        return np.diag((weighted * effects.T).sum(1))
    return np.eye(effects.shape[1]) * uniform_scale(effects, counts) ** 2


class LinearMoments:
    """Eq. 2 for a linear head.

    Averaged over the noise, its squared error is the noiseless one plus w' C w, where C is the
    noise's covariance: a ridge regression that is hardest on what varies between speakers.
    """

    def __init__(
        self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        weights = np.ones(len(features)) if weights is None else np.asarray(weights, float)
        shares = weights / weights.sum()
        self.mean_feature, self.mean_target = shares @ features, shares @ targets
        roots = np.sqrt(shares)[:, None]
        centred = (features - self.mean_feature) * roots
        self.covariance = centred.T @ centred
        self.cross = centred.T @ ((targets - self.mean_target) * roots)

    def kernel(self, noise: np.ndarray | float, ridge: float) -> np.ndarray:
        """The best kernel (d, k) for this ridge penalty, under noise of this covariance."""
        matrix = self.covariance + noise
        if not ridge:
            return linalg.pinvh(matrix, rtol=1e-10) @ self.cross
        matrix[np.diag_indices_from(matrix)] += ridge
        factor = linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        return linalg.cho_solve(factor, self.cross, check_finite=False)
