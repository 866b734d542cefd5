"""How well a one-class detector does on labelled texts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold
from tqdm import tqdm

BASELINE, STRICT, WITH_PILE, SAVED = "accept everything", "examples alone", "with a pile", "model"


@dataclass(frozen=True)
class FinderEvaluation:
    """`scores` holds each method's score of every row, from the fold in which it was held out."""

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
        table = self.table.set_index("method")
        cells = table.filter(regex="^(?!.*_sd)").map("{:.3f}".format)
        if len(self.folds) > 1:
            cells += table.filter(like="_sd").map(" +/- {:.3f}".format).to_numpy()
        return cells.reset_index()

    @property
    def verdict(self) -> str:
        table = self.table
        baseline, last = table.iloc[0], table.iloc[-1]
        opening = "With a pile, the model" if last.method == WITH_PILE else "The model"
        text = (
            f"{opening} catches {last.recall:.0%} of the texts of interest, and "
            f"{last.precision:.0%} of what it accepts is of interest. Its F1 is {last.f1:.3f}, "
            f"against {baseline.f1:.3f} for accepting everything; its AUROC is {last.auroc:.3f}."
        )
        return f"{text} That is hardly better than guessing." if last.auroc < 0.55 else text


def _figures(truth: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, scores > 0, average="binary", zero_division=0
    )
    return {
        "auroc": metrics.roc_auc_score(truth, scores),
        "f1": f1,
        "precision": precision,
        "recall": recall,
    }


def evaluate_saved(model: Any, documents: pd.DataFrame, truth: np.ndarray) -> FinderEvaluation:
    method = (
        f"{len(truth):,} texts, {truth.sum():,} of them of interest. The figures hold for new "
        "texts only if the model was not trained on these."
    )
    scores = {SAVED: model.decision_function(documents)}
    return FinderEvaluation(truth, scores, [np.arange(len(truth))], method)


def split_folds(texts: pd.Series, truth: np.ndarray, folds: int, seed: int) -> list[np.ndarray]:
    """The held-out rows of each fold. Copies of a text stay together."""
    groups = pd.factorize(texts.str.casefold().str.split().str.join(" "))[0]
    fewest = min(len(set(groups[truth])), len(set(groups[~truth])))
    if fewest < 2 * folds:
        raise ValueError(
            f"{folds} folds need at least {2 * folds} different texts of interest and as many "
            f"others; one kind has {fewest}. Label more texts, or lower --folds."
        )
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
    return [held_out for _, held_out in splitter.split(texts, truth, groups)]


def cross_validate(
    model: Any, documents: pd.DataFrame, truth: np.ndarray, folds: list[np.ndarray], examples: int
) -> FinderEvaluation:
    """In each fold some texts of interest are the examples, and the other rows an unmarked pile."""
    rng = np.random.default_rng(model.random_state)
    scores = {name: np.zeros(len(truth)) for name in (STRICT, WITH_PILE)}
    for held_out in tqdm(folds, "Evaluating", unit="fold", disable=not model.verbose, leave=False):
        kept = np.setdiff1d(np.arange(len(truth)), held_out)
        candidates = rng.permutation(kept[truth[kept]])
        chosen = candidates[: min(examples, len(candidates) // 2)]
        pile = documents.iloc[np.setdiff1d(kept, chosen)]
        for name, unlabeled in ((STRICT, None), (WITH_PILE, pile)):
            fitted = clone(model).fit(documents.iloc[chosen], unlabeled=unlabeled)
            scores[name][held_out] = fitted.decision_function(documents.iloc[held_out])
    method = (
        f"Mean and standard deviation over {len(folds)} folds of {len(truth):,} texts. Each fold "
        f"trains on about {len(chosen)} examples, alone and with the other training rows as a pile."
    )
    return FinderEvaluation(truth, scores, folds, method)
