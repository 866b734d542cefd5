"""How well a one-class classifier does on labelled texts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from keras_mvae.arguments import as_yes_or_no, require_count
from keras_mvae.classifier import OneClassTextClassifier
from keras_mvae.documents.near_copies import near_copy_groups
from keras_mvae.documents.reading import Texts, read_documents
from keras_mvae.documents.training_set import MIN_DOCUMENTS
from keras_zoo_core.checks import require_same_length

BASELINE, STRICT, WITH_PILE, SAVED = "accept everything", "examples alone", "with a pile", "model"


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` measured.

    Attributes
    ----------
    truth : array of bool
    scores : dict
        Each method's `decision_function` of every row, from the fold that held the row out.
    folds : list of arrays
        The held-out rows of each fold.
    method : str
        How the figures were measured, in plain words.
    """

    truth: np.ndarray
    scores: Mapping[str, np.ndarray]
    folds: list[np.ndarray]
    method: str

    @property
    def table(self) -> pd.DataFrame:
        """Each method's figures: the mean over the folds and, with several, its spread."""
        methods = {BASELINE: np.ones(len(self.truth)), **self.scores}
        rows = []
        for name, scores in methods.items():
            each = pd.DataFrame([_figures(self.truth[own], scores[own]) for own in self.folds])
            spread = each.std().add_suffix("_sd") if len(self.folds) > 1 else {}
            rows.append({"method": name, **each.mean(), **spread})
        return pd.DataFrame(rows)

    @property
    def readable_table(self) -> pd.DataFrame:
        """`table` as text, each figure beside its spread."""
        table = self.table.set_index("method")
        cells = table.filter(regex="^(?!.*_sd)").map("{:.3f}".format)
        if len(self.folds) > 1:
            cells += table.filter(like="_sd").map(" +/- {:.3f}".format).to_numpy()
        return cells.reset_index()

    @property
    def verdict(self) -> str:
        """The main figures in plain words."""
        table = self.table
        baseline, last = table.iloc[0], table.iloc[-1]
        opening = "With a pile, the model" if last.method == WITH_PILE else "The model"
        text = (
            f"{opening} catches {last.recall:.0%} of the texts of interest, and "
            f"{last.precision:.0%} of what it accepts is of interest. Its F1 is {last.f1:.3f}, "
            f"against {baseline.f1:.3f} for accepting everything. Its AUROC is {last.auroc:.3f}, "
            f"and its average precision is {last.average_precision:.3f}, against "
            f"{baseline.average_precision:.3f} for guessing."
        )
        return f"{text} That is hardly better than guessing." if last.auroc < 0.55 else text


def evaluate(
    documents: Texts,
    y: ArrayLike,
    *,
    model: OneClassTextClassifier | None = None,
    folds: int = 5,
    examples: int = 40,
    random_state: int | None = 0,
) -> Evaluation:
    """Measure AUROC, average precision, F1, precision and recall on labelled documents.

    A fitted model is scored as it is. An unfitted one is cross-validated: in each fold some
    documents of interest are the examples, and the other training rows are an unlabelled pile.
    Near-copies of a text are never on both sides of a split.

    Parameters
    ----------
    documents : list of str, or DataFrame
        As for `OneClassTextClassifier.fit`.
    y : array
        True or 1 for the documents of interest; False, 0 or -1 for the others.
    model : OneClassTextClassifier, optional
        The default preset if not given. It is not changed.
    folds : int, default=5
    examples : int, default=40
        The number of examples in each fold, or half of its documents of interest if that is less.
        With fewer than ten, the model is not measured without a pile.
    random_state : int or None, default=0
        Decides the folds and the examples.

    Examples
    --------
    >>> things = ["lamp", "desk", "sofa", "rug", "chair", "shelf"]
    >>> pile = [form.format(thing) for form in ("Nice {}", "Late {}") for thing in things]
    >>> model = OneClassTextClassifier("fast").fit(["My parcel is late"], unlabeled=pile)
    >>> result = evaluate(["Late delivery", "Nice colour"], [True, False], model=model)
    >>> result.table[["method", "auroc", "average_precision"]]
                  method  auroc  average_precision
    0  accept everything    0.5                0.5
    1              model    1.0                1.0
    """
    texts, truth = read_documents(documents, "documents", {}).texts, as_yes_or_no(y, "y")
    require_same_length(documents=texts, y=truth)
    if truth.all() or not truth.any():
        raise ValueError(
            "The labels must hold both texts of interest and others. Received: "
            f"{truth.sum():,} of interest among {len(truth):,}. Label some of each kind."
        )
    table = documents if isinstance(documents, pd.DataFrame) else pd.DataFrame({"text": texts})
    model = OneClassTextClassifier(random_state=random_state) if model is None else model
    if hasattr(model, "offset_"):
        method = (
            f"{len(truth):,} texts, {truth.sum():,} of them of interest. The figures hold for new "
            "texts only if the model was not trained on these."
        )
        scores = {SAVED: model.decision_function(table)}
        return Evaluation(truth, scores, [np.arange(len(truth))], method)
    require_count(examples, "examples")
    held_out = split_folds(texts, truth, folds, random_state)
    chosen = _draw_examples(texts, truth, held_out, examples, random_state)
    return _cross_validate(model, table, truth, held_out, chosen)


def split_folds(
    texts: Sequence[str], truth: np.ndarray, folds: int, seed: int | None
) -> list[np.ndarray]:
    """The held-out rows of each fold. Near-copies of a text stay together."""
    require_count(folds, "folds", minimum=2)
    groups = near_copy_groups(list(texts))
    fewest = min(len(set(groups[truth])), len(set(groups[~truth])))
    if fewest < 2 * folds:
        raise ValueError(
            f"{folds} folds need at least {2 * folds} different texts of interest and as many "
            f"others; one kind has {fewest}. Label more texts, or use fewer folds."
        )
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
    return [held_out for _, held_out in splitter.split(groups, truth, groups)]


def _draw_examples(
    texts: Sequence[str], truth: np.ndarray, folds: list[np.ndarray], most: int, seed: int | None
) -> list[np.ndarray]:
    """The rows of each fold's examples: different texts, none of them blank."""
    rng, series = check_random_state(seed), pd.Series(texts)
    usable = np.flatnonzero(truth & series.ne("") & ~series.where(truth).duplicated())
    candidates = [rng.permutation(np.setdiff1d(usable, held_out)) for held_out in folds]
    return [rows[: min(most, len(rows) // 2)] for rows in candidates]


def _cross_validate(
    model: OneClassTextClassifier,
    documents: pd.DataFrame,
    truth: np.ndarray,
    folds: list[np.ndarray],
    examples: list[np.ndarray],
) -> Evaluation:
    fewest = min(map(len, examples))
    names = [STRICT, WITH_PILE] if fewest >= MIN_DOCUMENTS else [WITH_PILE]
    scores = {name: np.zeros(len(truth)) for name in names}
    # With None, tqdm draws its bar only on a terminal.
    hidden = None if model.verbose else True
    bar = tqdm(folds, "Evaluating", unit="fold", disable=hidden, leave=False)
    for held_out, chosen in zip(bar, examples, strict=True):
        pile = documents.iloc[np.setdiff1d(np.arange(len(truth)), np.append(held_out, chosen))]
        for name in names:
            unlabeled = pile if name == WITH_PILE else None
            fitted = clone(model).fit(documents.iloc[chosen], unlabeled=unlabeled)
            scores[name][held_out] = fitted.decision_function(documents.iloc[held_out])
    method = (
        f"Mean and standard deviation over {len(folds)} folds of {len(truth):,} texts. Each fold "
        f"trains on about {fewest} examples, {'alone and ' * (STRICT in names)}with the other "
        "training rows as a pile."
    )
    return Evaluation(truth, scores, folds, method)


def _figures(truth: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, scores > 0, average="binary", zero_division=0
    )
    return {
        "auroc": metrics.roc_auc_score(truth, scores),
        "average_precision": metrics.average_precision_score(truth, scores),
        "f1": f1,
        "precision": precision,
        "recall": recall,
    }
