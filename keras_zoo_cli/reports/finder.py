"""The pages of `keras-mvae find` and `keras-mvae evaluate`."""

from typing import Any

import numpy as np
import pandas as pd

from keras_mvae import plots
from keras_zoo_cli.mvae.finder_evaluation import FinderEvaluation
from keras_zoo_cli.reports.page import Page
from keras_zoo_core.plots import evenly_spaced

_LISTED = 10
_EXCERPT = 280


def find_report(
    model: Any, interest: pd.DataFrame, pile: pd.DataFrame, interest_name: str, pile_name: str
) -> Page:
    """`model` was fitted on `interest` and `pile`, whose index says where each row stands."""
    scores = np.asarray(model.pile_scores_)
    matches = int((scores > 0).sum())
    page = Page("Texts like your examples", f"keras-mvae find, on {interest_name} and {pile_name}")
    page.verdict(
        f"{matches:,} of the {len(pile):,} texts match your {len(interest):,} examples. "
        f"An estimated {model.pile_share_:.1%} of the pile, about "
        f"{model.pile_share_ * len(pile):,.0f} texts, is of their kind."
    )
    page.key_figures(
        {
            "Matches": f"{matches:,}",
            "Estimated share": f"{model.pile_share_:.1%}",
            "Texts searched": f"{len(pile):,}",
            "Examples": f"{len(interest):,}",
        }
    )
    drawn, examples = (evenly_spaced(len(table), plots.MOST_POINTS) for table in (pile, interest))
    latent_map = plots.latent_map(
        model.transform(pile.iloc[drawn]), scores[drawn], model.transform(interest.iloc[examples])
    )
    page.figures(
        {
            "Histogram of the scores, with the threshold": plots.score_distribution(scores),
            "Map of the texts and examples in the latent space": latent_map,
        }
    )
    best_first = np.argsort(-scores, kind="stable")
    page.section(
        "Top of the ranking",
        "The reasons are each modality's part in the score, and the words that weighed most.",
    )
    page.table(_documents(model, interest, pile, best_first[:_LISTED]))
    page.section(
        "Borderline",
        "The texts on either side of the threshold, which is 0. If those below it are what you "
        "want too, run again with a higher --recall.",
    )
    around = best_first[max(0, matches - _LISTED // 2) : matches + _LISTED // 2]
    page.table(_documents(model, interest, pile, around))
    return page


def _documents(model: Any, interest: pd.DataFrame, pile: pd.DataFrame, rows: Any) -> pd.DataFrame:
    chosen = pile.iloc[rows].reset_index(drop=True)
    reasons = model.explain(chosen)
    parts = reasons.drop(columns=["nearest_example", "words", "baseline"])
    return pd.DataFrame(
        {
            "Row": pile.index[rows],
            "Score": np.asarray(model.pile_scores_, float)[rows],
            "Text": chosen["text"].map(_excerpt),
            "Modalities": [_largest(row) for _, row in parts.iterrows()],
            "Words": reasons["words"],
            "Nearest example": [
                _excerpt(interest["text"].iloc[n]) for n in reasons.nearest_example
            ],
        }
    )


def _largest(parts: pd.Series) -> str:
    ranked = parts.dropna().sort_values(key=abs, ascending=False)[:3]
    return ", ".join(f"{name}\xa0{part:+.2f}" for name, part in ranked.items())


def _excerpt(text: str) -> str:
    return text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}…"


def evaluation_report(result: FinderEvaluation, source: str) -> Page:
    page = Page("How well are the texts of interest found?", f"keras-mvae evaluate, on {source}")
    page.verdict(result.verdict)
    page.section("Scores", result.method)
    page.table(result.readable_table)
    page.section("ROC and precision-recall curves", "The dots mark the model's own threshold.")
    page.figures({"ROC and precision-recall curves": plots.curves(result.truth, result.scores)})
    page.section("Scores by label", "Texts to the right of the threshold are accepted.")
    histograms = {}
    for name, scores in result.scores.items():
        figure = plots.score_distribution(scores, result.truth)
        figure.axes[0].set_title(name.capitalize())
        histograms[f"Histogram of the scores by label: {name}"] = figure
    page.figures(histograms)
    return page
