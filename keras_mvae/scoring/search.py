"""The model of a pile. A fit is this with no marks, and a review is this after each mark."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from keras_mvae.constants import CONSTANTS
from keras_mvae.decision.calibration import Calibration, Evidence, Labelled
from keras_mvae.decision.thresholds import pile_threshold, recall_threshold
from keras_mvae.documents.near_copies import near_copy_groups
from keras_mvae.documents.reading import Documents
from keras_mvae.documents.training_set import MIN_DOCUMENTS
from keras_mvae.modalities.featurizer import Featurizer, stack, stack_views
from keras_mvae.modalities.ngrams import Words
from keras_mvae.modalities.protocol import Views
from keras_mvae.modalities.reader import Reader
from keras_mvae.modalities.scaling import Scaling
from keras_mvae.networks.inputs import take_rows
from keras_mvae.scoring.descriptions import Judgement, as_typical, description_rows
from keras_mvae.scoring.learner import Learner, LinearFit
from keras_mvae.scoring.pile import PileScorer, block_scales, latent_space
from keras_mvae.scoring.scorer import content
from keras_mvae.scoring.training import Training
from keras_zoo_core.encoders import share_encoding

# The MVAE and the scaling learn from a sample of the pile, and the vocabulary from a larger one.
SAMPLE, VOCABULARY_SAMPLE = 1_200, 6_000
# The features of a larger pile stay in memory only once there are marks to learn.
_MOST_KEPT = 50_000
# Screening reads the pile in rounds, until one adds less than this share to the matches found.
_ROUNDS, _LEAST_IN_A_ROUND, _NEGLIGIBLE = 25, 250, 0.005
# The reader reads a sample, some examples and counter-examples, and the most promising other texts.
READER_SAMPLE, _MOST_GIVEN = 400, 200
_PROMISING_SHARE, _PROMISING = 0.04, (400, 2_000)
_OF_CONTENT = ("semantic", "density", "vocabulary", "characters")


class MarkedRecords(NamedTuple):
    """In reading order. A review `offered` some, and the reader picked the rest."""

    records: np.ndarray = np.zeros(0, int)
    labels: np.ndarray = np.zeros(0, bool)
    offered: np.ndarray = np.zeros(0, bool)


@dataclass(frozen=True)
class Estimate:
    """What has been learned. `held_out` and `chances` are each record's, as if it were unread."""

    training: Training
    scorer: PileScorer
    scores: np.ndarray  # of each row; NaN for a blank one
    held_out: np.ndarray
    chances: np.ndarray
    calibration: Calibration
    threshold: float


class PileSearch:
    """Trains the MVAE on a sample of the pile, and keeps the features of the rows it has read.

    With `at_once`, it has only the vocabulary, and needs neither an encoder nor a network.
    """

    def __init__(self, training: Training, at_once: bool = False) -> None:
        self.training = replace(training, featurizer=Featurizer([Words()])) if at_once else training
        self._reader = self.training.featurizer.reader
        self._featurizer = replace(self.training.featurizer, reader=None)
        self._pile, data = training.data.pile, training.data
        drawn = data.shuffled[:SAMPLE]
        groups = near_copy_groups([self._pile.texts[row] for row in drawn])
        if len(set(groups)) < MIN_DOCUMENTS:  # texts of a few templates
            groups = np.arange(len(drawn))
        # One of each group of near-copies is trained on, and the others are held out with it.
        originals, self._original_of_drawn = np.unique(groups, return_inverse=True)
        self._sample, self._drawn_keys = drawn[originals], self._pile.keys[drawn]
        views = self._first_views()
        self._scorer = self._untrained_scorer(views, at_once)
        self._count = next(iter(views.values())).shape[0]
        self._places = np.full(len(self._pile), -1)  # of each row among the features
        self._places[self._sample] = np.arange(len(self._sample))
        self._given = np.arange(len(self._sample), self._count)
        self._examples = self._given[: len(data.examples)]
        scaling = self._scorer.latent.scaling
        self._scorer.examples = content(scaling, scaling(take_rows(views, self._examples)))
        described = len(data.descriptions) + len(data.exclusions)
        self._described = self._given[len(data.examples) :][:described]
        features = as_typical(self._scorer.features(views), self._described, len(self._sample))
        self._learner = Learner(features, len(self._sample))
        self._new_features: list[Views] = []
        if self._reader:
            with share_encoding(training.strategy):
                self._consult(self._reader)

    def _consult(self, reader: Reader) -> None:
        """The reader reads what was given and part of the sample, and then what is promising."""
        data, pile, verbose = self.training.data, self._pile, self.training.verbose
        sample = self._sample[:READER_SAMPLE]
        parts = (
            pile.take(self._sample),
            data.examples,
            data.descriptions,
            data.exclusions,
            data.counter_examples,
        )
        limits = READER_SAMPLE, _MOST_GIVEN, 0, 0, _MOST_GIVEN
        is_read = np.concatenate(
            [np.arange(len(p)) < n for p, n in zip(parts, limits, strict=True)]
        )
        view = reader.read([text for part in parts for text in part.texts], is_read, verbose)
        self._described_share = float(reader.chances(view[: len(sample)]).mean())
        self._learn_judgement(view, np.flatnonzero(is_read))

        best = self._most_promising(data.shuffled[~np.isin(data.shuffled, sample)])
        with_repeats = np.flatnonzero(np.isin(pile.keys, pile.keys[np.append(sample, best)]))
        rows = np.setdiff1d(with_repeats, sample)
        self._read(rows[self._places[rows] < 0], None, keep=True)
        view = np.pad(view, ((0, self._count - len(view)), (0, 0)), constant_values=np.nan)
        view[self._places[rows]] = reader.read(pile.take(rows).texts, verbose=verbose)
        self._learn_judgement(view, np.append(np.flatnonzero(is_read), self._places[best]))

    def _most_promising(self, rows: np.ndarray) -> np.ndarray:
        count = int(np.clip(_PROMISING_SHARE * len(rows), *_PROMISING))
        if len(rows) <= count:
            return rows
        fit = self._learn(MarkedRecords())
        scores = fit.scores[self._places]
        if len(rest := self._unread):
            scorer = replace(self._scorer, weights=fit.weights, intercept=fit.intercept)
            least = np.quantile(scores[self._sample], 1 - count / len(rows))
            scores[rest] = self._screened(rest, scorer, least)
        return rows[np.argsort(-scores[rows], kind="stable")[:count]]

    def _learn_judgement(self, view: np.ndarray, read: np.ndarray) -> None:
        """Give every row of the features the reader's block, as learned from those `read`."""
        features = stack_views([self._learner.features, *self._new_features])
        features.pop("reader", None)
        count, sampled = len(self._described), min(len(self._sample), READER_SAMPLE)
        judgement = Judgement.fit(take_rows(features, read), view[read], count, sampled)
        block = judgement.block(features, view)
        block[self._described] = description_rows(block[:sampled], count)
        self._scorer.judgement, self._new_features = judgement, []
        self._learner = Learner(features | {"reader": block}, len(self._sample))

    def _first_views(self) -> Views:
        """Of the sample, the examples, descriptions, exclusions and counter-examples, in turn."""
        training, data = replace(self.training, featurizer=self._featurizer), self.training.data
        parts = [training.views(self._pile.take(self._sample), "the pile")]
        self._widths = {name: rows.shape[1] for name, rows in parts[0].items()}
        if len(data.examples):
            parts.append(training.views(data.examples, "the examples"))
        for texts in filter(len, [data.descriptions, data.exclusions]):
            # They say what the matches are about, but not how they look.
            if not (views := training.featurizer.only(_OF_CONTENT)(texts)):
                raise ValueError(f"A description needs one of the modalities {_OF_CONTENT}.")
            parts.append(self._with_missing(views, len(texts)))
        if len(data.counter_examples):
            parts.append(training.views(data.counter_examples, "counter-examples"))
        return stack_views(parts)

    def _with_missing(self, views: Views, count: int) -> Views:
        """Views of every modality, with nothing in those that `views` lack."""
        for name, kind in self.training.featurizer.kinds.items():
            if name not in views:
                shape = count, self._widths[name]
                absent = sparse.csr_array(shape) if kind == "counts" else np.full(shape, np.nan)
                views[name] = absent.astype(np.float32)
        return views

    def _untrained_scorer(self, views: Views, at_once: bool) -> PileScorer:
        """The MVAE never learns which rows are examples."""
        training, wider = self.training, dict(views)
        featurizer, count = training.featurizer, next(iter(views.values())).shape[0]
        more = self._pile.take(training.data.shuffled[SAMPLE:VOCABULARY_SAMPLE])
        words = 0.0
        if "vocabulary" in views:
            words = (views["vocabulary"][: len(self._sample)].sum(1).mean() + 1) / 2  # and pairs
            if len(more):
                counts = featurizer.only(["vocabulary"]).views(more)["vocabulary"]
                wider["vocabulary"] = stack([views["vocabulary"], counts])
        n_clusters, latent = training.settings.n_clusters, training.latent()
        scaling = Scaling.standard(wider, featurizer.kinds, n_clusters, training.seed, None, count)
        if at_once:
            latent.scaling = scaling
            return PileScorer(latent, np.zeros(0), {}, {"vocabulary": 1.0})
        inputs = latent.fit(scaling, scaling(views), training.callbacks)
        space = latent_space(latent.network.encode(inputs), inputs, training.seed)
        return PileScorer(latent, np.zeros(0), space, block_scales(["latent", *views], words))

    @property
    def _unread(self) -> np.ndarray:
        return np.flatnonzero((self._places < 0) & ~self._pile.is_blank)

    @property
    def share_read(self) -> float:
        return 1 - len(self._unread) / len(self._pile)

    def _read(self, rows: np.ndarray, scorer: PileScorer | None, keep: bool) -> np.ndarray:
        """Work out the features of `rows`. Return their scores, if there is a `scorer`."""
        training, scores, done = self.training, np.zeros(len(rows)), 0
        with share_encoding(training.strategy):
            batches = self._featurizer.batches(self._pile.take(rows), training.task("Scoring"))
            for batch, views in batches:
                features, part = self._scorer.features(views), slice(done, done + len(batch))
                if scorer:
                    scores[part] = scorer.linear_score(features)
                if keep:
                    self._new_features.append(features)
                    self._places[rows[part]] = self._count + np.arange(len(batch))
                    self._count += len(batch)
                done += len(batch)
        return scores

    def read_all(self) -> None:
        self._read(self._unread, None, keep=True)

    def _screened(self, rows: np.ndarray, scorer: PileScorer, threshold: float) -> np.ndarray:
        """The scores of `rows`, of which the encoder reads only the promising ones.

        The others keep the score that they have without the encoder's modalities, for which the
        MVAE stands in.
        """
        featurizer, keep = self.training.featurizer, len(self._pile) <= _MOST_KEPT
        quick = featurizer.only(featurizer.unencoded)
        can_guess = "counts" in quick.kinds.values() and quick.kinds != featurizer.kinds
        if not can_guess or len(rows) < 2 * _LEAST_IN_A_ROUND:
            return self._read(rows, scorer, keep)

        def guess(batch: Documents, views: Views) -> np.ndarray:
            return scorer.linear_score(scorer.features(self._with_missing(views, len(batch))))

        batches = quick.batches(self._pile.take(rows), self.training.task("Screening"))
        guesses = np.concatenate([guess(*batch) for batch in batches])
        order = np.lexsort((self._pile.keys[rows], -guesses))
        scores, found = np.minimum(guesses, threshold - 1e-3), 0
        for some in np.array_split(order, min(len(rows) // _LEAST_IN_A_ROUND, _ROUNDS)):
            scores[some] = self._read(rows[some], scorer, keep)
            added = int((scores[some] > threshold).sum())
            found += added
            if added <= _NEGLIGIBLE * found:
                break
        return scores

    @cached_property
    def _damped(self) -> bool:
        return self._learner.gains_by_damping(self._examples)

    def _learn(self, marked: MarkedRecords) -> LinearFit:
        if self._new_features:
            features = stack_views([self._learner.features, *self._new_features])
            self._learner, self._new_features = Learner(features, len(self._sample)), []
        data = self.training.data
        sizes = len(data.descriptions), len(data.exclusions), len(data.counter_examples)
        # An exclusion is to be followed as closely as a description.
        closely = CONSTANTS["ridge/other"] / CONSTANTS["ridge/match"]
        weights = data.weights, np.repeat([1, closely, 1], sizes), np.ones(len(marked.labels))
        is_match = np.arange(len(self._given)) < len(data.examples) + len(data.descriptions)
        rows = np.append(self._given, self._places[data.records.rows[marked.records]])
        is_match = np.append(is_match, marked.labels)
        return self._learner.fit(rows, is_match, np.concatenate(weights), self._damped)

    def _calibrate(
        self, fit: LinearFit, pile: np.ndarray, marked: MarkedRecords
    ) -> tuple[Calibration, float]:
        """From the held-out scores of open records. Also return the threshold."""
        marks = fit.held_out[self._places[self.training.data.records.rows[marked.records]]]
        offered, picked = (
            Labelled(marks[chosen & marked.labels], marks[chosen & ~marked.labels])
            for chosen in (marked.offered, ~marked.offered)
        )
        # Held out, the only known match would leave nothing to learn from.
        is_alone = (
            len(self._examples) + len(self.training.data.descriptions) + marked.labels.sum() < 2
        )
        examples = fit.held_out[self._examples[: 0 if is_alone else None]]
        calibration = Calibration.fit(Evidence(pile, examples, offered, picked))
        recall = self.training.recall
        if recall and len(examples) > 1 and not len(marks):  # The only sample of matches there is.
            return calibration, recall_threshold(examples, recall)
        if self._reader and not (recall or len(self._examples) or len(marks)):
            # The reader's yes or no is too rough for an interval, but better than a blind guess.
            return calibration, float(np.quantile(pile, 1 - self._described_share))
        return calibration, pile_threshold(pile, calibration.probabilities(pile), recall)

    def fit(self, marked: MarkedRecords | None = None) -> Estimate:
        """Learn from what was given and from the marks. One thread at a time may call this."""
        marked, records = marked or MarkedRecords(), self.training.data.records
        if len(marked.records):
            self.read_all()
        fit = self._learn(marked)
        scorer = replace(self._scorer, weights=fit.weights, intercept=fit.intercept)
        scorer = scorer.moving(self._drawn_keys, fit.corrections[self._original_of_drawn])
        scores, held_out = (
            np.where(self._places < 0, np.nan, of_features[self._places])
            for of_features in (fit.scores, fit.held_out)
        )
        if len(rest := self._unread):
            threshold = self._calibrate(fit, held_out[self._sample], marked)[1]
            scores[rest] = held_out[rest] = self._screened(rest, scorer, threshold)
        of_copies = scorer.corrections_for(self._pile.keys)
        of_copies[self._sample] = 0  # The learner has corrected those.
        scores, held_out = scores + of_copies, np.nan_to_num((held_out + of_copies)[records.rows])
        calibration, threshold = self._calibrate(fit, held_out[records.is_open], marked)
        chances = calibration.probabilities(held_out) * (records.sizes > 0)
        return Estimate(self.training, scorer, scores, held_out, chances, calibration, threshold)
