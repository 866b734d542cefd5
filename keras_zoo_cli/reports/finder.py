"""The pages of `keras-mvae find` and `keras-mvae evaluate`."""

import re
from functools import partial

import numpy as np
import pandas as pd

from keras_mvae import plots
from keras_mvae.evaluation import Evaluation
from keras_zoo_cli.mvae import wording
from keras_zoo_cli.mvae.findings import Findings
from keras_zoo_cli.reports.page import Page
from keras_zoo_cli.reports.record import add_record, add_result, what_was_given
from keras_zoo_core.plots import evenly_spaced

_LISTED = 10
_MEASURES = {
    "recall": ("Found (recall)", "The share of the texts of interest that are accepted."),
    "precision": ("Right (precision)", "The share of the accepted texts that are of interest."),
    "f1": ("F1", "One figure for the two above, which is high only if both are. 1 is best."),
    "auroc": (
        "Ranking (AUROC)",
        "How often a text of interest is ranked above another text. Guessing gives 0.5.",
    ),
    "average_precision": (
        "Average precision",
        "How few other texts are ranked among those of interest. 1 is best.",
    ),
}


def find_report(found: Findings) -> Page:
    """A search for all matches leads with what was included, and any other with the model."""
    screening, counts = found.screening, found.counts
    origin = f"keras-mvae, given {what_was_given(screening)}"
    unread = np.flatnonzero(np.isnan(found.review.labels) & found.is_record)
    unread = unread[np.argsort(-found.scores[unread], kind="stable")]
    if found.has_marks and (found.review.goal == "find_all" or not counts.unscreened):
        page = Page(f"Screening of {found.pile.name}", origin)
        add_result(page, screening)
        add_record(page, screening)
        if not screening.stopping().can_stop:
            page.section("Likeliest of the unscreened", "These have the model's highest scores.")
            page.table(_listing(found, unread[:_LISTED]))
        return page
    page = Page(f"Matches in {found.pile.name}", origin)
    page.verdict(found.headline, found.verdict)
    numbers = {
        "Texts accepted": (found.scores[found.is_record] > 0).sum(),
        "Texts searched": counts.records,
    }
    others = {"Duplicates": counts.duplicates, "Blank": counts.blank, "Texts read": counts.screened}
    numbers |= {name: count for name, count in others.items() if count}
    share = {"Share that matches": wording.share_range(found.interval)}
    page.key_figures(share | {name: f"{count:,}" for name, count in numbers.items()})
    _add_map(page, found)
    if len(unread):
        _add_ranking(page, found, unread)
    if found.has_marks:
        add_record(page, screening)
    return page


def _add_ranking(page: Page, found: Findings, best_first: np.ndarray) -> None:
    scores, which = found.scores[best_first], "unread texts" if found.has_marks else "texts"
    page.section(
        f"Scores of the {which}",
        "Texts that score above the threshold are accepted. A gap at the threshold means a clear "
        "split. Without one, the order is more reliable than the yes or no.",
    )
    page.figure("Histogram of the scores", plots.score_distribution, scores)
    page.section("Top of the ranking", f"The {which} with the highest scores, and the reasons.")
    page.table(_listing(found, best_first[:_LISTED]))
    page.section(
        "Borderline",
        f"The {which} on either side of the threshold, which is 0. If you disagree with some of "
        "them, mark texts with keras-mvae review: the model learns from each mark.",
    )
    accepted = int((scores > 0).sum())
    around = best_first[max(0, accepted - _LISTED // 2) : accepted + _LISTED // 2]
    page.table(_listing(found, around))


def _add_map(page: Page, found: Findings) -> None:
    records = np.flatnonzero(found.is_record)
    drawn = records[evenly_spaced(len(records), plots.MOST_POINTS)]
    documents, examples = found.pile.documents.iloc[drawn], found.search.examples
    draw = partial(
        plots.latent_map,
        found.model.transform(documents),
        found.scores[drawn],
        None if examples is None else found.model.transform(examples),
        texts=documents["text"].tolist(),
    )
    sample = "" if len(drawn) == len(records) else f", from a sample of {len(drawn):,}"
    page.section(
        "What is in the pile",
        f"Each dot is a text{sample}. Similar texts form a group, which is named by the words "
        "that set it apart.",
    )
    page.figure("Map of the pile's groups of similar texts, with the matches in each", draw)


def _listing(found: Findings, rows: np.ndarray) -> pd.DataFrame:
    search, chosen = found.search, found.pile.documents.iloc[rows]
    reasons = found.model.explain(chosen.reset_index(drop=True))
    columns = {
        "Text": list(map(wording.excerpt, chosen["text"])),
        "From": list(map(found.pile.place, rows)),
        "Score": found.scores[rows].astype(float),
        "Words that counted": reasons["words"],
    }
    for part, names in found.model.columns_.items():
        sides = np.sign(reasons[part]).map({1: "for", -1: "against"})
        columns[", ".join(names)] = sides.fillna("")
    if search.examples is not None:
        nearest = map(search.example, reasons["nearest_example"])
        columns["Most similar example"] = list(map(wording.excerpt, nearest))
    return pd.DataFrame(columns)


def evaluation_report(result: Evaluation, source: str) -> Page:
    page = Page("How well are the texts of interest found?", f"keras-mvae evaluate, on {source}")
    page.verdict(*re.split(r"(?<=\.) ", result.verdict, maxsplit=1))
    page.section("Scores", result.method)
    scores = result.readable_table.set_index("method").T.loc[list(_MEASURES)]
    page.scores(scores, list(_MEASURES.values()))
    page.section(
        "Finding more against being right",
        "A lower threshold finds more, and lets more of the rest through. Higher curves are "
        "better, and the dots mark the model's own threshold.",
    )
    page.figure("ROC and precision-recall curves", plots.curves, result.truth, result.scores)
    for name, own in result.scores.items():
        page.section(
            f"Scores by label: {name}", "Texts to the right of the threshold are accepted."
        )
        page.figure("Histogram of the scores by label", plots.score_distribution, own, result.truth)
    return page
