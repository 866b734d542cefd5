"""One-class text classification from raw text to decision."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from keras_mvae import model_file
from keras_mvae.decision.quirks import shared_quirks
from keras_mvae.decision.results import BLANK_SCORE, Results, verdict_without_pile
from keras_mvae.decision.thresholds import recall_threshold
from keras_mvae.documents.reading import (
    Documents,
    NumericColumns,
    Texts,
    choose_columns,
    read_documents,
)
from keras_mvae.documents.training_set import Descriptions, Question, TrainingSet
from keras_mvae.modalities.featurizer import EncoderSpec, Featurizer, Reading
from keras_mvae.modalities.liwc import LiwcDictionary
from keras_mvae.modalities.protocol import Modality, Views
from keras_mvae.modalities.reader import Reader, ReaderSpec
from keras_mvae.networks.mvae import MVAE
from keras_mvae.presets import OVERRIDES, FinderSettings, choose_settings
from keras_mvae.scoring.explanations import explain
from keras_mvae.scoring.latent import Callbacks
from keras_mvae.scoring.scorer import Scorer
from keras_mvae.scoring.search import PileSearch
from keras_mvae.scoring.training import Training
from keras_zoo_core.encoders import load_encoder, load_reader
from keras_zoo_core.estimator import StrategyEstimator
from keras_zoo_core.training import StrategyLike, from_chief, resolve_strategy

_USUAL_RECALL = 0.9
# Without a pile the sentence vector carries the score, so more of a long text is encoded.
_PASSAGES_WITHOUT_PILE = 3


class OneClassTextClassifier(OutlierMixin, StrategyEstimator):
    """Finds texts like some examples, with no need for counter-examples.

    Documents are a list of str, or a DataFrame with `text` (or `title` and `abstract`) and
    optionally `latitude`, `longitude` and `numeric_columns`. NaN marks a missing place or number.
    A blank text is left out of training, and scores -100.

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
    reader : str, path or False, optional
        The DeBERTa-v3 entailment model that reads texts beside a description. Only the default
        preset has one of its own, and False does without it.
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
        In plain words, how far the yes or no can be trusted, and why. Words that it quotes from
        the examples are not saved.
    trust_ : {"clear", "uncertain", "cannot tell"}
    pile_share_, pile_share_interval_ : float and (low, high), or None
        The estimated share of interest documents in the pile, and its 90% interval.
    pile_scores_ : array or None
        `decision_function` of the pile. In a pile of more than 1,700 texts, those that are far
        from being accepted keep a score for which the encoder did not read them. The same
        holds for the reader in a pile of more than 800. It is not saved.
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
        encoder: EncoderSpec = None,
        encoder_prefix: str | None = None,
        reader: ReaderSpec | Literal[False] | None = None,
        modalities: Sequence[str | Modality] | None = None,
        numeric_columns: NumericColumns = None,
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
        strategy: StrategyLike = None,
        callbacks: Callbacks = None,
        verbose: int = 0,
        random_state: int | None = 0,
    ) -> None:
        self.preset = preset
        self.recall = recall
        self.encoder = encoder
        self.encoder_prefix = encoder_prefix
        self.reader = reader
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

    def overrides(self) -> dict[str, object]:
        """The preset's settings that were given other values."""
        return {name: getattr(self, name) for name in OVERRIDES if getattr(self, name) is not None}

    def _featurizer(
        self, settings: FinderSettings, columns: Sequence[str], has_pile: bool
    ) -> Featurizer:
        spec = settings.encoder if self.encoder is None else self.encoder
        if not {"semantic", "phrasing", "density"} & set(map(str, settings.modalities)):
            spec = None
        if spec is None and (self.encoder is not None or self.encoder_prefix is not None):
            name = "encoder_prefix" if self.encoder is None else "encoder"
            raise ValueError(f"`{name}` has no effect, since no modality here uses an encoder.")
        prefix = self.encoder_prefix
        encoder = None if spec is None else load_encoder(spec, precision="fast", prefix=prefix)
        liwc = None if self.liwc is None else LiwcDictionary.from_file(self.liwc)
        reading = Reading(1 if has_pile else _PASSAGES_WITHOUT_PILE, settings.opening_only)
        return Featurizer.of(settings.modalities, encoder, columns, liwc, reading)

    def _training(self, question: Question, pile: Texts | None) -> Training:
        settings = choose_settings(self.preset, self.overrides(), pile is not None)
        if self.recall is not None and not (isinstance(self.recall, Real) and 0 < self.recall <= 1):
            raise ValueError(
                f"`recall` must be above 0 and at most 1. Received: {self.recall}. "
                "Write 90% as 0.9."
            )
        strategy = resolve_strategy(self.strategy)
        seed = int(from_chief(check_random_state(self.random_state).randint(2**30), strategy))
        columns = choose_columns(question.interest, settings.modalities, self.numeric_columns)
        data = TrainingSet.read(question, pile, columns, seed)
        columns = {name: columns[name] for name in data.examples.columns}
        featurizer = self._featurizer(settings, list(columns), pile is not None)
        reader = settings.reader if self.reader is None else self.reader
        if not isinstance(reader, str | os.PathLike | None) and reader is not False:
            raise TypeError(
                f"`reader` must be a model's name, a folder or False. Received: {reader!r}."
            )
        if reader and any(described := (data.descriptions.texts, data.exclusions.texts)):
            featurizer = replace(featurizer, reader=Reader(load_reader(reader), *described))
        how = self.recall, seed, strategy, self.callbacks, bool(self.verbose)
        return Training(data, columns, featurizer, settings, *how)

    def fit(
        self,
        interest: Texts | None = None,
        y: ArrayLike | None = None,
        *,
        unlabeled: Texts | None = None,
        counter_examples: Texts | None = None,
        description: Descriptions = None,
        description_not: Descriptions = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from the examples in `interest`, and from `unlabeled`, a pile of both kinds.

        Without a pile it takes ten examples. With one, a single example will do, or a
        `description` of what to find, and `sample_weight` can say how much each example counts.
        `description_not` says what is not wanted, and each of the two may be a list of texts.
        `y` is for scikit-learn's tools: when given, only the rows where it is 1 are used.
        """
        given = interest, counter_examples, description, description_not, y, sample_weight
        training = self._training(Question(*given), unlabeled)
        if unlabeled is not None:
            return self._adopt_results(Results(PileSearch(training).fit()))
        scorer, held_out = training.without_pile()
        recall = self.recall or _USUAL_RECALL
        verdict = verdict_without_pile(None if held_out is None else recall)
        self.trust_, self.verdict_ = verdict.with_caveat(
            shared_quirks(training.data.examples.texts)
        )
        self.pile_share_: float | None = None
        self.pile_share_interval_: tuple[float, float] | None = None
        self.pile_scores_: np.ndarray | None = None
        threshold = 0.0 if held_out is None else recall_threshold(held_out, recall)
        return self._adopt(training, scorer, threshold)

    def _adopt(self, training: Training, scorer: Scorer, threshold: float) -> Self:
        """Take what scoring needs."""
        self.featurizer_, self.columns_ = training.featurizer, training.columns
        self.scorer_, self.offset_, self.history_ = scorer, threshold, scorer.latent.history
        self.example_rows_ = training.data.example_rows
        return self

    def _adopt_results(self, results: Results) -> Self:
        self.trust_, self.verdict_ = results.verdict_on_new_texts
        self.pile_share_, self.pile_share_interval_ = results.share, results.share_interval
        self.pile_scores_ = results.scores_of_scorer
        return self._adopt(results.estimate.training, results.scorer, results.estimate.threshold)

    @property
    def mvae_(self) -> MVAE:
        return self.scorer_.latent.network

    def _read(self, texts: Texts) -> Documents:
        check_is_fitted(self)
        return read_documents(texts, "texts", self.columns_)

    def _task(self, name: str) -> str:
        return name if self.verbose else ""

    def _map(
        self, texts: Texts, compute: Callable[[Documents, Views], np.ndarray], task: str
    ) -> np.ndarray:
        documents = self._read(texts)
        batches = self.featurizer_.batches(documents, self._task(task))
        return np.concatenate([compute(*batch) for batch in batches])

    def decision_function(self, texts: Texts) -> np.ndarray:
        """Higher is more like the interest class; above 0 is accepted."""

        def decide(batch: Documents, views: Views) -> np.ndarray:
            scores = self.scorer_.score(views, batch.keys) - self.offset_
            return np.where(batch.is_blank, BLANK_SCORE, scores)

        return self._map(texts, decide, "Scoring")

    def score_samples(self, texts: Texts) -> np.ndarray:
        """`decision_function` before the threshold is taken off."""
        return self.decision_function(texts) + self.offset_

    def predict(self, texts: Texts) -> np.ndarray:
        """+1 for the interest class and -1 for others."""
        return np.where(self.decision_function(texts) > 0, 1, -1)

    def transform(self, texts: Texts) -> np.ndarray:
        """The MVAE's latent mean.

        After a fit with a pile, each direction is stretched by how much of the documents it
        accounts for, so that distances mean something.
        """
        return self._map(texts, lambda _, views: self.scorer_.encode(views), "Encoding")

    def explain(self, texts: Texts) -> pd.DataFrame:
        """Say why each document got its score.

        Returns a table with each modality's part and the `baseline`, which add up to the
        `decision_function`; `nearest_example`, a row number in `interest` (-1 if there is none);
        and `words`, those that speak most for the decision when each is scored alone.
        """
        documents = self._read(texts)
        model = self.featurizer_, self.scorer_, self.offset_, self.example_rows_
        table = explain(documents, *model, BLANK_SCORE, self._task("Explaining"))
        return table.set_axis(texts.index) if isinstance(texts, pd.DataFrame | pd.Series) else table

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one `.keras` file. It names its models, and holds no text but a description."""
        check_is_fitted(self)
        model_file.write(path, self)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        encoder: EncoderSpec = None,
        modalities: Sequence[Modality] = (),
        reader: ReaderSpec | None = None,
    ) -> Self:
        """Read a saved model. Pass again what was code: such an `encoder`, or your `modalities`.

        An `encoder` or a `reader` may also be the folder to which that model has been copied.
        """
        return model_file.read(path, cls, encoder, modalities, reader)
