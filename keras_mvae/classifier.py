"""One-class text classification from raw text to decision."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, fields, replace
from itertools import starmap
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OutlierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from keras_mvae.estimators.sampling import at_most
from keras_mvae.modalities.documents import Documents, choose_columns, interest_rows, read_documents
from keras_mvae.modalities.featurizer import Featurizer, Views, stack_views
from keras_mvae.modalities.liwc import LiwcDictionary
from keras_mvae.modalities.vocabulary import keywords
from keras_mvae.networks.mvae import MVAE
from keras_mvae.presets import PRESETS, Settings
from keras_mvae.scoring.detector import Detector, recall_threshold
from keras_mvae.scoring.latent import LatentModel
from keras_mvae.scoring.mixture import estimate_mixture
from keras_mvae.scoring.words import weightiest_words
from keras_zoo_core.checks import require_choice
from keras_zoo_core.encoders import load_encoder
from keras_zoo_core.estimator import StrategyEstimator
from keras_zoo_core.saving import load_state, reading_model, save_state
from keras_zoo_core.training import from_chief, resolve_strategy

MIN_DOCUMENTS = 10
MAX_EXAMPLES = 5_000
MAX_PILE = 4_000
BLANK_SCORE = -100.0
_DEFAULT_RECALL = 0.9
_ROWS_FOR_SHARE = 50_000
_KIND = "OneClassTextClassifier"


class OneClassTextClassifier(OutlierMixin, StrategyEstimator):
    """Finds texts like some examples, with no counter-examples.

    Documents are a list of str, or a DataFrame with `text` and optionally `latitude`, `longitude`
    and `numeric_columns`. NaN marks a missing place or number. A blank text is left out of
    training, and scores -100.

    Parameters
    ----------
    preset : {"default", "fast", "paper"}
        "fast" needs no transformer and no download. "paper" is the MVAE paper's recipe, with
        density computed against the training set only.
    recall : float, optional
        The share of new interest documents to accept. Unset, the threshold aims at 0.9 without a
        pile (for "paper", it is the SVDD's sphere) and at the best F1 with one.
    encoder : str, path or callable, optional
        See `keras_zoo_core.encoders.load_encoder`.
    modalities : sequence of str, optional
        From "semantic", "phrasing", "linguistic", "vocabulary", "characters", "density" and
        "geolocation".
    numeric_columns : sequence of str, or dict of modality name to columns, optional
    liwc : path, optional
        A LIWC `.dic` file, added as a modality. It is stored in the model file.
    hidden_dims, latent_dim, fusion, beta, epochs : optional
        Override the preset's `MVAE`.
    n_clusters, kernel, nu, gamma : optional
        Override its `DensityFeatures`, and the `SVDD` of "paper".
    strategy : tf.distribute.Strategy, "mirrored" or "multi_worker", optional
    callbacks : list of Keras callbacks, optional
        They see the final MVAE's training.
    verbose : int, default=0
        1 shows progress bars.
    random_state : int or None, default=0

    Attributes
    ----------
    offset_ : float
        The threshold on `score_samples`.
    pile_share_ : float or None
        The estimated share of interest documents in the pile.
    pile_scores_ : array or None
        `decision_function` of the pile. It is not saved.
    columns_ : dict
        The input columns of each modality other than the text's.
    mvae_ : MVAE
    history_ : keras.callbacks.History
        Its loss, KL term and active units for each epoch. It is not saved.
    """

    def __init__(
        self,
        preset: str = "default",
        *,
        recall: float | None = None,
        encoder: Any = None,
        modalities: Sequence[str] | None = None,
        numeric_columns: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
        liwc: str | os.PathLike[str] | None = None,
        hidden_dims: Sequence[int] | None = None,
        latent_dim: int | None = None,
        fusion: str | None = None,
        beta: float | None = None,
        epochs: int | None = None,
        n_clusters: Sequence[int] | None = None,
        kernel: str | None = None,
        nu: float | None = None,
        gamma: str | float | None = None,
        strategy: Any = None,
        callbacks: Sequence[Any] | None = None,
        verbose: int = 0,
        random_state: int | None = 0,
    ) -> None:
        self.preset = preset
        self.recall = recall
        self.encoder = encoder
        self.modalities = modalities
        self.numeric_columns = numeric_columns
        self.liwc = liwc
        self.hidden_dims = hidden_dims
        self.latent_dim = latent_dim
        self.fusion = fusion
        self.beta = beta
        self.epochs = epochs
        self.n_clusters = n_clusters
        self.kernel = kernel
        self.nu = nu
        self.gamma = gamma
        self.strategy = strategy
        self.callbacks = callbacks
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    def _overrides(self) -> dict[str, Any]:
        given = {field.name: getattr(self, field.name, None) for field in fields(Settings)}
        return {name: v for name, v in given.items() if v is not None and name != "encoder"}

    def _settings(self) -> Settings:
        require_choice(self.preset, PRESETS, "preset")
        if self.recall is not None and not 0 < self.recall <= 1:
            raise ValueError(
                f"`recall` must be above 0 and at most 1. Received: {self.recall}. "
                "Write 90% as 0.9."
            )
        return replace(PRESETS[self.preset], **self._overrides())

    def fit(self, interest: Any, y: Any = None, *, unlabeled: Any = None) -> Self:
        """Learn from `interest`, and from `unlabeled`, a pile of both kinds, if given.

        `y` is for scikit-learn's tools: when given, only the rows where it is 1 are used.
        """
        settings = self._settings()
        strategy = resolve_strategy(self.strategy)
        seed = int(from_chief(check_random_state(self.random_state).randint(2**30), strategy))
        columns = choose_columns(interest, settings.modalities, self.numeric_columns)
        given = read_documents(interest, "interest", columns)
        rows = interest_rows(given, y, MIN_DOCUMENTS)
        rows = rows[at_most(len(rows), MAX_EXAMPLES, seed)]
        examples = given.take(rows).without_rare_columns()
        columns = {name: columns[name] for name in examples.columns}
        if unlabeled is not None:
            pile = read_documents(unlabeled, "unlabeled", columns)
            pile_rows = pile.distinct_rows(MIN_DOCUMENTS, "unlabeled", besides=given.keys[rows])
            pile_rows = pile_rows[at_most(len(pile_rows), MAX_PILE, seed)]
        liwc = None if self.liwc is None else LiwcDictionary.read(self.liwc)
        encoder = settings.encoder if self.encoder is None else self.encoder
        featurizer = Featurizer(
            settings.modalities,
            None if encoder is None else load_encoder(encoder),
            liwc,
            settings.sphere,
        )
        featurizer.find_origins()
        views = self._views(featurizer, examples, "Reading examples")
        detector = Detector(LatentModel(settings, seed, strategy))
        held_out = detector.scorer.fit(views, self.callbacks, held_out=self.recall is not None)
        recall = self.recall or (None if settings.sphere else _DEFAULT_RECALL)
        threshold, share, pile_scores = 0.0, None, None
        if unlabeled is not None:
            pile_views = self._views(featurizer, pile.take(pile_rows), "Reading the pile")
            shared_words = keywords(views["vocabulary"]) if "vocabulary" in views else ()
            has_keyword, pile_scores = bool(len(shared_words)), np.empty(len(pile))
            held_out, pile_scores[pile_rows] = detector.fit_pile(
                views, held_out, pile_views, pile.keys[pile_rows], has_keyword
            )
            if len(rest := np.setdiff1d(np.arange(len(pile)), pile_rows)):
                pile_scores[rest] = self._scores(featurizer, detector, pile.take(rest))
            scored = pile_scores[~pile.is_blank]
            scored = scored[at_most(len(scored), _ROWS_FOR_SHARE, seed)]
            mixture = estimate_mixture(held_out, scored, has_keyword)
            share, recall = mixture.share, self.recall
            # In a pile that is all of interest, F1 would accept texts unlike any in it.
            threshold = max(mixture.best_f1_threshold(scored), scored.min() - scored.std())
            if has_keyword:
                _warn_if_keyword_is_overruled(pile_views["vocabulary"][:, shared_words], share)
        if recall:
            threshold = recall_threshold(held_out, recall)

        self.featurizer_, self.detector_, self.columns_ = featurizer, detector, columns
        self.example_rows_, self.offset_, self.pile_share_ = rows, float(threshold), share
        self.history_ = detector.latent.history
        self.history_.set_model(None)  # so that the estimator pickles
        self.pile_scores_ = None if pile_scores is None else self._decisions(pile_scores)
        return self

    @property
    def mvae_(self) -> MVAE:
        return self.detector_.latent.network

    def _batches(
        self, featurizer: Featurizer, documents: Documents, task: str
    ) -> Iterator[tuple[Documents, Views]]:
        quiet = not self.verbose or len(documents) < 100
        with tqdm(total=len(documents), desc=task, unit="text", disable=quiet, leave=False) as bar:
            for batch in documents.batches(featurizer.batch_size):
                yield batch, featurizer(batch)
                bar.update(len(batch))

    def _views(self, featurizer: Featurizer, documents: Documents, task: str) -> Views:
        return stack_views([views for _, views in self._batches(featurizer, documents, task)])

    def _scores(self, featurizer: Featurizer, detector: Detector, documents: Documents) -> Any:
        batches = self._batches(featurizer, documents, "Scoring")
        return np.concatenate([detector.score(views, batch) for batch, views in batches])

    def _decisions(self, scores: np.ndarray) -> np.ndarray:
        return np.nan_to_num(scores - self.offset_, nan=BLANK_SCORE)

    def _read(self, texts: Any) -> Documents:
        check_is_fitted(self)
        return read_documents(texts, "texts", self.columns_)

    def _map(self, documents: Documents, compute: Callable[[Views], Any], task: str) -> list[Any]:
        return [compute(views) for _, views in self._batches(self.featurizer_, documents, task)]

    def decision_function(self, texts: Any) -> np.ndarray:
        """Higher is more like the interest class; above 0 is accepted."""
        documents = self._read(texts)
        return self._decisions(self._scores(self.featurizer_, self.detector_, documents))

    def score_samples(self, texts: Any) -> np.ndarray:
        """`decision_function` before the threshold is taken off."""
        return self.decision_function(texts) + self.offset_

    def predict(self, texts: Any) -> np.ndarray:
        """+1 for the interest class and -1 for others."""
        return np.where(self.decision_function(texts) > 0, 1, -1)

    def transform(self, texts: Any) -> np.ndarray:
        """The MVAE's latent mean."""
        documents = self._read(texts)
        return np.concatenate(self._map(documents, self.detector_.latent.encode, "Encoding"))

    def explain(self, texts: Any) -> pd.DataFrame:
        """Say why each document got its score.

        Returns a table with each modality's part and the `baseline`, which add up to the
        `decision_function`; `nearest_example`, a row number in `interest`; and `words`, those
        that speak most for the decision when each is scored alone.
        """
        documents, detector = self._read(texts), self.detector_

        def describe(batch: Documents, views: Views) -> tuple[pd.DataFrame, np.ndarray]:
            parts = pd.DataFrame(detector.parts(views))
            decisions = self._decisions(detector.score(views, batch))
            table = parts.assign(
                baseline=decisions - parts.sum(axis=1),
                nearest_example=self.example_rows_[detector.nearest_example(views)],
            )
            return table, decisions > 0

        def weigh(words: list[str]) -> np.ndarray:
            alone = documents.texts_alone(words)
            return np.concatenate(self._map(alone, detector.weigh_words, "Weighing words"))

        batches = self._batches(self.featurizer_, documents, "Explaining")
        tables, verdicts = zip(*starmap(describe, batches), strict=True)
        table, accepted = pd.concat(tables, ignore_index=True), np.concatenate(verdicts)
        table["words"] = list(map(", ".join, weightiest_words(documents.texts, accepted, weigh)))
        return table.set_axis(texts.index) if isinstance(texts, pd.DataFrame | pd.Series) else table

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one `.keras` file. It names the encoder, and holds no training text."""
        check_is_fitted(self)
        seed = self.random_state if isinstance(self.random_state, int) else None
        state = {
            "parameters": {"preset": self.preset, "recall": self.recall, "random_state": seed}
            | self._overrides(),
            "settings": asdict(self.detector_.latent.settings),
            "featurizer": self.featurizer_.get_state(),
            "detector": self.detector_.get_state(),
            "columns": self.columns_,
            "example_rows": self.example_rows_,
            "offset": self.offset_,
            "pile_share": self.pile_share_,
        }
        save_state(path, _KIND, state)

    @classmethod
    def load(cls, path: str | os.PathLike[str], encoder: Any = None) -> Self:
        """Read a saved model. Pass `encoder` again if it was a function or a Hub module."""
        state = load_state(path, _KIND)
        with reading_model(path):
            settings = Settings(**state["settings"])
            model = cls(**state["parameters"])
            model.detector_ = Detector.from_state(state["detector"], settings)
            model.columns_, model.example_rows_ = state["columns"], state["example_rows"]
            model.offset_, model.pile_share_ = state["offset"], state["pile_share"]
        model.featurizer_ = Featurizer.from_state(state["featurizer"], settings, encoder)
        model.pile_scores_ = None
        # So that a clone fits the same kind of model.
        model.encoder = model.featurizer_.encoder
        model.numeric_columns = {
            n: c for n, c in model.columns_.items() if n != "geolocation"
        } or None
        return model


def _warn_if_keyword_is_overruled(keyword_counts: Any, share: float) -> None:
    """The data cannot tell a narrow class from narrow examples of a wide one."""
    with_keywords = (keyword_counts.toarray() > 0).all(1).mean()
    if with_keywords > 0.5 and share < with_keywords / 4:
        warnings.warn(
            f"{with_keywords:.0%} of the pile has the word that all examples share, but only about "
            f"{share:.0%} is like them otherwise. If that word is what you are looking for, the "
            "examples are too narrow (one period or source?): add some from the pile, or fit "
            "without it.",
            stacklevel=3,
        )
