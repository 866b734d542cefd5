"""One-class text classification from raw text to decision."""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OutlierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from keras_mvae import model_file
from keras_mvae.documents.reading import Documents, choose_columns, read_documents
from keras_mvae.documents.training_set import TrainingSet
from keras_mvae.modalities.featurizer import Featurizer, stack_views
from keras_mvae.modalities.liwc import LiwcDictionary
from keras_mvae.modalities.protocol import Modality, Views
from keras_mvae.networks.mvae import MVAE
from keras_mvae.presets import OVERRIDES, Settings, choose_settings
from keras_mvae.scoring.explanations import explain
from keras_mvae.scoring.fitting import Fit, content_views, scores_of
from keras_mvae.scoring.pile import PileScorer
from keras_zoo_core.encoders import load_encoder, share_encoding
from keras_zoo_core.estimator import StrategyEstimator
from keras_zoo_core.training import from_chief, resolve_strategy

BLANK_SCORE = -100.0


class OneClassTextClassifier(OutlierMixin, StrategyEstimator):
    """Finds texts like some examples, with no need for counter-examples.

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
    encoder_prefix : str, optional
        See `spec` and `prefix` of `keras_zoo_core.encoders.load_encoder`.
    modalities : sequence of str or Modality, optional
        From "semantic", "phrasing", "linguistic", "vocabulary", "characters", "density" and
        "geolocation", or your own.
    numeric_columns : sequence of str, or dict of modality name to columns, optional
    liwc : path, optional
        A LIWC `.dic` file, added as a modality. It is stored in the model file.
    hidden_dims, latent_dim, fusion, beta, epochs : optional
        Override the preset's `MVAE`.
    n_clusters, kernel, nu, gamma : optional
        Override the `DensityFeatures` of "density", and the `SVDD` of "paper" without a pile.
    strategy : tf.distribute.Strategy, "mirrored" or "multi_worker", optional
    callbacks : list of Keras callbacks, optional
        They see the final MVAE's training.
    verbose : int, default=0
        1 shows progress bars on a terminal.
    random_state : int or None, default=0

    Attributes
    ----------
    verdict_ : str
        In plain words, how far the yes or no can be trusted, and why.
    trust_ : {"clear", "uncertain", "cannot tell"}
    pile_share_, pile_share_interval_ : float and (low, high), or None
        The estimated share of interest documents in the pile, and its 90% interval.
    pile_scores_ : array or None
        `decision_function` of the pile. It is not saved.
    offset_ : float
        The threshold on `score_samples`.
    columns_ : dict
        The input columns of each modality other than the text's.
    mvae_ : MVAE
    history_ : keras.callbacks.History
        Its loss, KL term and active units for each epoch. It is not saved.

    Examples
    --------
    >>> late = ["My parcel is late", "The parcel is a week late", "Late again: where is my parcel?"]
    >>> things = ["lamp", "desk", "sofa", "rug", "chair", "shelf"]
    >>> pile = [form.format(thing) for thing in things for form in ("Nice {}", "A cheap {}")]
    >>> finder = OneClassTextClassifier("fast").fit(late, unlabeled=[*pile, "Parcel came late"])
    >>> int(finder.pile_scores_.argmax())
    12
    """

    def __init__(
        self,
        preset: str = "default",
        *,
        recall: float | None = None,
        encoder: Any = None,
        encoder_prefix: str | None = None,
        modalities: Sequence[str | Modality] | None = None,
        numeric_columns: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
        liwc: str | os.PathLike[str] | None = None,
        hidden_dims: int | Sequence[int] | None = None,
        latent_dim: int | None = None,
        fusion: str | None = None,
        beta: float | None = None,
        epochs: int | None = None,
        n_clusters: int | Sequence[int] | None = None,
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
        self.encoder_prefix = encoder_prefix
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

    def overrides(self) -> dict[str, Any]:
        """The preset's settings that were given other values."""
        return {name: getattr(self, name) for name in OVERRIDES if getattr(self, name) is not None}

    def _featurizer(self, settings: Settings, columns: Sequence[str]) -> Featurizer:
        spec = settings.encoder if self.encoder is None else self.encoder
        if not {"semantic", "phrasing", "density"} & set(map(str, settings.modalities)):
            spec = None
        if spec is None and (self.encoder is not None or self.encoder_prefix is not None):
            name = "encoder_prefix" if self.encoder is None else "encoder"
            raise ValueError(f"`{name}` has no effect, since no modality here uses an encoder.")
        prefix = self.encoder_prefix
        encoder = None if spec is None else load_encoder(spec, precision="fast", prefix=prefix)
        liwc = None if self.liwc is None else LiwcDictionary.from_file(self.liwc)
        return Featurizer.of(settings.modalities, encoder, columns, liwc, settings.opening_only)

    def fit(
        self,
        interest: Any = None,
        y: Any = None,
        *,
        unlabeled: Any = None,
        counter_examples: Any = None,
        description: str | None = None,
        sample_weight: Any = None,
    ) -> Self:
        """Learn from the examples in `interest`, and from `unlabeled`, a pile of both kinds.

        Without a pile it takes ten examples. With one, a single example will do, or a
        `description` of what to find, and `sample_weight` can say how much each example counts.
        `y` is for scikit-learn's tools: when given, only the rows where it is 1 are used.
        """
        settings = choose_settings(self.preset, self.overrides(), unlabeled is not None)
        if self.recall is not None and not (isinstance(self.recall, Real) and 0 < self.recall <= 1):
            raise ValueError(
                f"`recall` must be above 0 and at most 1. Received: {self.recall}. "
                "Write 90% as 0.9."
            )
        strategy = resolve_strategy(self.strategy)
        seed = int(from_chief(check_random_state(self.random_state).randint(2**30), strategy))
        columns = choose_columns(interest, settings.modalities, self.numeric_columns)
        data = TrainingSet.read(
            interest, y, sample_weight, unlabeled, counter_examples, description, columns, seed
        )
        featurizer = self._featurizer(settings, list(data.examples.columns))
        how = self.recall, seed, strategy, self.callbacks, bool(self.verbose)
        with share_encoding(strategy):
            fitted = Fit(data, featurizer, settings, *how).run()

        decision = fitted.decision
        self.featurizer_, self.scorer_ = featurizer, fitted.scorer
        self.columns_ = {name: columns[name] for name in data.examples.columns}
        self.example_rows_, self.history_ = data.example_rows, fitted.scorer.latent.history
        self.offset_, self.trust_, self.verdict_ = (
            decision.threshold,
            decision.trust,
            decision.verdict,
        )
        self.pile_share_, self.pile_share_interval_ = decision.share, decision.interval
        scores = fitted.pile_scores
        self.pile_scores_ = None if scores is None else self._decisions(scores)
        return self

    @property
    def mvae_(self) -> MVAE:
        return self.scorer_.latent.network

    def _decisions(self, scores: np.ndarray) -> np.ndarray:
        return np.nan_to_num(scores - self.offset_, nan=BLANK_SCORE)

    def _read(self, texts: Any) -> Documents:
        check_is_fitted(self)
        return read_documents(texts, "texts", self.columns_)

    def _task(self, name: str) -> str:
        return name if self.verbose else ""

    def _map(self, texts: Any, compute: Callable[[Views], Any], task: str) -> list[Any]:
        documents = self._read(texts)
        return [
            compute(views) for _, views in self.featurizer_.batches(documents, self._task(task))
        ]

    def decision_function(self, texts: Any) -> np.ndarray:
        """Higher is more like the interest class; above 0 is accepted."""
        documents, task = self._read(texts), self._task("Scoring")
        return self._decisions(scores_of(self.featurizer_, self.scorer_, documents, task))

    def score_samples(self, texts: Any) -> np.ndarray:
        """`decision_function` before the threshold is taken off."""
        return self.decision_function(texts) + self.offset_

    def predict(self, texts: Any) -> np.ndarray:
        """+1 for the interest class and -1 for others."""
        return np.where(self.decision_function(texts) > 0, 1, -1)

    def transform(self, texts: Any) -> np.ndarray:
        """The MVAE's latent mean.

        After a fit with a pile, each direction is stretched by how much of the documents it
        accounts for, so that distances mean something.
        """
        check_is_fitted(self)
        return np.concatenate(self._map(texts, self.scorer_.encode, "Encoding"))

    def explain(self, texts: Any) -> pd.DataFrame:
        """Say why each document got its score.

        Returns a table with each modality's part and the `baseline`, which add up to the
        `decision_function`; `nearest_example`, a row number in `interest` (-1 if there is none);
        and `words`, those that speak most for the decision when each is scored alone.
        """
        documents = self._read(texts)
        model = self.featurizer_, self.scorer_, self.offset_, self.example_rows_
        table = explain(documents, *model, BLANK_SCORE, self._task("Explaining"))
        return table.set_axis(texts.index) if isinstance(texts, pd.DataFrame | pd.Series) else table

    def _pile_scorer(self) -> PileScorer:
        check_is_fitted(self)
        if not isinstance(self.scorer_, PileScorer):
            raise ValueError("Only a model fitted with a pile has features. Fit it with one.")
        return self.scorer_

    def features(self, texts: Any, is_description: bool = False) -> Views:
        """The blocks of features, dense or sparse, in which a score with a pile is linear."""
        scorer = self._pile_scorer()
        if not is_description:
            return stack_views(self._map(texts, scorer.features, "Reading"))
        documents = read_documents([texts] if isinstance(texts, str) else texts, "texts", {})
        return scorer.features(content_views(self.featurizer_, documents, scorer.widths))

    def with_head(
        self,
        weights: Mapping[str, np.ndarray],
        bias: float,
        *,
        pile_scores: np.ndarray | None,
        share: float,
        share_interval: tuple[float, float],
        verdict: str,
        trust: str = "clear",
    ) -> Self:
        """A copy whose `decision_function` is `bias` plus each block of `features` @ `weights`."""
        model, scorer = copy.copy(self), self._pile_scorer()
        weights = {name: np.asarray(weights[name], np.float32) for name in scorer.weights}
        model.scorer_ = replace(
            scorer,
            weights=weights,
            intercept=float(bias),
            keys=scorer.keys[:0],
            corrections=scorer.corrections[:0],
        )
        model.offset_, model.trust_, model.verdict_ = 0.0, trust, verdict
        model.pile_share_, model.pile_share_interval_ = share, share_interval
        model.pile_scores_ = pile_scores
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one `.keras` file. It names the encoder, and holds no training text."""
        check_is_fitted(self)
        model_file.write(path, self)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], encoder: Any = None, modalities: Sequence[Any] = ()
    ) -> Self:
        """Read a saved model. Pass again what was code: such an `encoder`, or your `modalities`."""
        return model_file.read(path, cls, encoder, modalities)
