"""The pages of `keras-mvae sort`, and of `keras-mvae evaluate` on its model."""

import numpy as np
import pandas as pd

from keras_mvae import TextSorter
from keras_zoo_cli.mvae import wording
from keras_zoo_cli.mvae.pile import PileTable
from keras_zoo_cli.reports.page import Page

_LISTED = 5


def sort_report(model: TextSorter, pile: PileTable) -> Page:
    is_usable, kinds = pile.problems == "", model.classes_[:-1]
    title = f"{'Kinds' if len(kinds) else 'Groups'} in {pile.name}"
    page = Page(title, f"keras-mvae sort, on {wording.counted(is_usable.sum(), 'text')}")
    if len(kinds):
        _add_shares(page, model.shares_, model.pile_kinds_[is_usable])
    found = model.pile_.assign(text=pile.documents["text"], row=np.arange(len(is_usable)))
    guessed = found[~found["given"]].drop_duplicates("text")
    for kind in kinds:
        own = guessed[guessed["kind"] == kind].sort_values("probability", ascending=False)
        advice = "If a text is wrong, change its kind in the sorted table and pass it as --marked."
        page.section(kind, advice if len(own) else "The model puts no further text here.")
        clearest = min(_LISTED, (len(own) + 1) // 2)
        doubtful = own.iloc[clearest:].tail(_LISTED).iloc[::-1]
        for heading, rows in ("Clearest", own.head(clearest)), ("Most doubtful", doubtful):
            cells = [f"{wording.excerpt(r.text)}\n({pile.place(r.row)})" for r in rows.itertuples()]
            page.table(pd.DataFrame({heading: cells, "Chance": rows["probability"]}))
    if len(model.groups_):
        page.section(
            "What else is in the pile" if len(kinds) else "What is in the pile",
            "Similar texts form a group, which is named by the words that set it apart.",
        )
    for number, size, words, typical in model.groups_.itertuples():
        page.section(f"Group {number}: {words}".strip(": "), wording.counted(size, "text"), "h3")
        page.table(pd.DataFrame({"Typical texts": map(wording.excerpt, typical)}))
    return page


def _add_shares(page: Page, shares: pd.DataFrame, kinds: np.ndarray) -> None:
    page.section(
        "Shares of the pile",
        "A doubtful text counts in part for several kinds, so a share can differ from the number "
        "of texts put there. In brackets are 90% intervals.",
    )
    shares = shares.sort_values("share", ascending=False)
    cells = [wording.share_with_range(*row) for row in shares.itertuples(index=False)]
    counts = [(kinds == kind).sum() for kind in shares.index]
    page.table(pd.DataFrame({"Kind": shares.index, "Share": cells, "Texts": counts}))


def evaluation_report(verdict: str, scores: pd.DataFrame, source: str) -> Page:
    page = Page("How well are the texts sorted?", f"keras-mvae evaluate, on {source}")
    page.verdict(*verdict.split("\n"))
    page.section(
        "Scores",
        "Recall is the share of a kind's texts that are put there, and precision the share of the "
        "texts put there that belong. F1 is high only if both are.",
    )
    page.table(scores.rename(columns=str.capitalize))
    return page
