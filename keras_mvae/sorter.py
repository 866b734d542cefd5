"""Sorting a pile into several named kinds, and into groups of whatever else it holds."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.metrics import precision_recall_fscore_support
from sklearn.utils.validation import check_is_fitted

from keras_mvae.classifier import OneClassTextClassifier
from keras_mvae.documents.duplicates import record_numbers
from keras_mvae.documents.kinds import OTHER, Kinds, kind_key
from keras_mvae.documents.reading import Documents, Texts, read_documents
from keras_mvae.documents.records import Records
from keras_mvae.documents.training_set import Question
from keras_mvae.modalities.featurizer import EncoderSpec, Featurizer
from keras_mvae.modalities.reader import ReaderSpec
from keras_mvae.scoring.kinds import KindScorer, KindSearch
from keras_mvae.topics import topic_table
from keras_zoo_core.encoders import share_encoding
from keras_zoo_core.estimator import StrategyEstimator
from keras_zoo_core.saving import load_state, reading_model, save_state
from keras_zoo_core.training import StrategyLike

_KIND = "TextSorter"


class TextSorter(ClassifierMixin, StrategyEstimator):
    """Puts each text into one of several named kinds, or into "other".

    Texts are a list of str, or a DataFrame with `text` (or `title` and `abstract`). A blank text
    is "other", and counts towards no share.

    Parameters
    ----------
    preset, encoder, encoder_prefix, reader, strategy, verbose, random_state
        As for `OneClassTextClassifier`. The reader reads 400 texts of the pile for each
        description, and the fitted model does without it.

    Attributes
    ----------
    classes_ : array of str
        The kinds in alphabetical order, and then "other".
    pile_kinds_ : array of str
        The kind of each text of the pile.
    pile_ : DataFrame
        `assign` of the pile, and `given`: whether the text is an example or a duplicate of one,
        and so has that example's kind.
    shares_ : DataFrame
        The estimated `share` of each class in the pile, with a 90% interval from `low` to `high`.
        A doubtful text counts in part for several classes. The shares add up to 1.
    groups_ : DataFrame
        The `size`, naming `words` and `typical` texts of each group within "other", largest first.

    Only `classes_` and `shares_` are saved.

    Examples
    --------
    >>> things = ["lamp", "desk", "sofa", "rug", "chair", "shelf"]
    >>> forms = ["My {} is late", "The {} came broken", "Lovely {}, thanks"]
    >>> pile = [form.format(thing) for form in forms for thing in things]
    >>> examples, kinds = ["My parcel is late", "The vase came broken"], ["late", "broken"]
    >>> TextSorter("fast").fit(examples, kinds, unlabeled=pile).pile_kinds_[::6].tolist()
    ['late', 'broken', 'other']
    """

    def __init__(
        self,
        preset: str = "default",
        *,
        encoder: EncoderSpec = None,
        encoder_prefix: str | None = None,
        reader: ReaderSpec | Literal[False] | None = None,
        strategy: StrategyLike = None,
        verbose: int = 0,
        random_state: int | None = 0,
    ) -> None:
        self.preset = preset
        self.encoder = encoder
        self.encoder_prefix = encoder_prefix
        self.reader = reader
        self.strategy = strategy
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self,
        examples: Texts | None = None,
        kinds: Iterable[object] | None = None,
        *,
        unlabeled: Texts,
        descriptions: Mapping[str, str | Sequence[str]] | None = None,
    ) -> Self:
        """Learn from `examples` and their `kinds`, and from `descriptions` by kind.

        A kind needs one of the two, and with no kinds at all the pile is only put into groups.
        Names that differ only in case or spacing are one kind. To correct a text of the pile, add
        it to the examples with its right kind, which may be "other".
        """
        given, pile = Kinds.read(examples, kinds, descriptions), _read(unlabeled, "unlabeled")
        of_examples, of_pile = np.split(record_numbers(given.examples, pile), [len(given.examples)])
        records = Records.of(pile, of_pile, given.known(of_examples, of_pile))
        rows, texts = given.rows_to_learn(), given.examples.texts
        question = Question(texts or None, description=given.descriptions, may_be_empty=True)
        training = OneClassTextClassifier(**self.get_params(False))._training(question, pile.texts)
        data = replace(training.data, examples=given.examples.take(rows))
        self.scorer_ = KindSearch(replace(training, data=data)).fit_kinds(
            np.append(given.of_examples[rows], given.of_descriptions), len(given.names)
        )
        self.featurizer_ = replace(training.featurizer, reader=None)
        self.classes_ = np.array([*given.names, OTHER], object)
        with share_encoding(training.strategy):
            self.pile_ = _indexed_like(unlabeled, self._sort_pile(pile, records))
        self.pile_kinds_ = self.pile_["kind"].to_numpy()
        return self

    def _sort_pile(self, pile: Documents, records: Records) -> pd.DataFrame:
        documents, sizes, is_open = pile.take(records.rows), records.sizes, records.is_open
        chances, components, cosines = self._assign(documents)
        is_given = ~np.isnan(records.known)
        chances[is_given] = records.known[is_given, None] == np.arange(len(self.classes_))
        counts = sizes[is_given] @ chances[is_given]
        ends = counts + self.scorer_.mixture.count_intervals(chances[is_open], sizes[is_open])
        shares = np.vstack([sizes @ chances, ends]).T / sizes.sum()
        self.shares_ = self._share_table(shares)

        is_other = (self.classes_[chances.argmax(1)] == OTHER) & (sizes > 0)
        free = len(self.scorer_.mixture.centres) - len(self.classes_) + 1
        largest_first = np.argsort(-np.bincount(components[is_other], sizes[is_other], free))
        self.group_numbers_ = np.argsort(largest_first) + 1
        others = np.flatnonzero(is_other)
        groups = self.group_numbers_[components[others]]
        texts = documents.take(others).texts
        self.groups_ = topic_table(texts, groups, sizes[others], cosines[others])
        table = self._table(documents, chances, components).assign(given=is_given)
        return table.iloc[records.of_rows].reset_index(drop=True)

    def _share_table(self, shares: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(shares, pd.Index(self.classes_, name="kind"), ["share", "low", "high"])

    def _assign(self, documents: Documents) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        check_is_fitted(self)
        batches = self.featurizer_.batches(documents, "Sorting" if self.verbose else "")
        parts = [self.scorer_.assign(views) for _, views in batches]
        chances, components, cosines = map(np.concatenate, zip(*parts, strict=True))
        chances[documents.is_blank] = self.classes_ == OTHER
        return chances, components, cosines

    def _table(
        self, documents: Documents, chances: np.ndarray, components: np.ndarray
    ) -> pd.DataFrame:
        kinds = self.classes_[chances.argmax(1)]
        groups = pd.Series(self.group_numbers_[components], dtype="Int64")
        groups = groups.where((kinds == OTHER) & ~documents.is_blank)
        return pd.DataFrame({"kind": kinds, "probability": chances.max(1), "group": groups})

    def assign(self, texts: Texts) -> pd.DataFrame:
        """Each text's `kind`, the `probability` of that and, within "other", its `group`."""
        documents = _read(texts)
        return _indexed_like(texts, self._table(documents, *self._assign(documents)[:2]))

    def predict(self, texts: Texts) -> np.ndarray:
        """The likeliest of `classes_` for each text."""
        return self.assign(texts)["kind"].to_numpy()

    def predict_proba(self, texts: Texts) -> np.ndarray:
        """A column for each of `classes_`. A few examples make for rough probabilities."""
        return self._assign(_read(texts))[0]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one `.keras` file. It names its encoder, and holds no text but the kinds' names."""
        check_is_fitted(self)
        seed = self.random_state if isinstance(self.random_state, int) else None
        state = {
            "parameters": {"preset": self.preset, "random_state": seed},
            "featurizer": self.featurizer_.get_state(),
            "scorer": self.scorer_.get_state(),
            "classes": self.classes_.tolist(),
            "shares": self.shares_.to_numpy(),
            "group_numbers": self.group_numbers_,
        }
        if self.reader is False:
            state["parameters"]["reader"] = False
        save_state(path, _KIND, state)

    @classmethod
    def load(cls, path: str | os.PathLike[str], encoder: EncoderSpec = None) -> Self:
        """Read a saved model. Pass `encoder` again if it was a function, or has been moved."""
        state = load_state(path, _KIND)
        with reading_model(path):
            model, features = cls(**state["parameters"]), state["featurizer"]
            model.scorer_ = KindScorer.from_state(state["scorer"])
            model.classes_ = np.array(state["classes"], object)
            model.shares_ = model._share_table(state["shares"])
            model.group_numbers_ = state["group_numbers"]
        if encoder is not None and not features["encoder"]:
            raise ValueError("`encoder` has no effect, since this model uses none.")
        model.featurizer_ = Featurizer.from_state(features, encoder, ())
        model.encoder = model.featurizer_.encoder
        return model


def evaluate_kinds(
    model: TextSorter, texts: Texts, kinds: Iterable[object]
) -> tuple[str, pd.DataFrame]:
    """A verdict, and each kind's scores on labelled texts. An unknown kind counts as "other"."""
    names, given = {kind_key(name): name for name in model.classes_}, pd.Series(kinds, dtype=object)
    known = given.map(kind_key).map(names)
    if not known.isin(model.classes_[:-1]).any():
        raise ValueError(f"No text has one of the model's named kinds: {[*model.classes_[:-1]]}.")
    truth, predicted = known.fillna(OTHER).to_numpy(), model.predict(texts)
    scores = precision_recall_fscore_support(
        truth, predicted, labels=model.classes_, zero_division=np.nan
    )
    table = pd.DataFrame(dict(zip(["precision", "recall", "f1", "texts"], scores, strict=True)))
    verdict = (
        f"{np.mean(truth == predicted):.0%} of the {len(truth):,} texts get the right kind, and "
        f"the named kinds' mean F1 is {table['f1'][:-1].mean():.2f}.\nAlways answering the "
        f"commonest kind would get {table['texts'].max() / len(truth):.0%} right."
    )
    if unknown := given[known.isna()].unique().tolist():
        verdict += f"\n{len(unknown)} unknown label(s), such as {unknown[0]!r}, count as {OTHER}."
    table.insert(0, "kind", model.classes_)
    return verdict, table


def _read(texts: Texts, argument: str = "texts") -> Documents:
    return read_documents(texts, argument, {})


def _indexed_like(texts: Texts, table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis(texts.index) if isinstance(texts, pd.DataFrame | pd.Series) else table
