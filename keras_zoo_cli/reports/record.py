"""The record of a screening: what was included, the counts of a PRISMA flow, and the methods."""

import math
from collections import Counter
from importlib.metadata import version

import numpy as np
import pandas as pd

from keras_mvae import plots
from keras_zoo_cli.mvae.marks import NO, SKIP, YES, ScreeningSettings
from keras_zoo_cli.mvae.screening import Screening
from keras_zoo_cli.mvae.wording import counted, excerpt, person, recall_estimate
from keras_zoo_cli.reports.page import Page
from keras_zoo_core.tables.cells import cell_text, plain_values

_SHOWN_UNFOLDED = 10
_ORDERS = {
    "find_all": "offered likeliest first",
    "classify": "offered as uncertain or as spot checks",
    "": "without a recorded offer from the model",
}


def add_result(page: Page, screening: Screening) -> None:
    counts = screening.review.counts
    headline = f"Included: {counts.included:,} of {counted(counts.records, 'record')}."
    standing = [f"Guarantee (stopping test): {screening.stopping().message}"]
    if not counts.unscreened:
        standing = ["Every record has been decided."]
    elif counts.included:
        estimate = recall_estimate(screening.review.recall_interval)
        standing.append(f"Estimate (model): {estimate}")
    page.verdict(headline, *standing)
    names = "included", "excluded", "unscreened", "duplicates"
    page.key_figures({name.capitalize(): f"{getattr(counts, name):,}" for name in names})


def add_record(page: Page, screening: Screening) -> None:
    _add_included(page, screening)
    page.section("From the files to the result", "These are the counts for a PRISMA flow diagram.")
    page.table(_flow(screening))
    reasons = Counter(m.note for m in screening.lessons.values() if m.mark == NO and m.note)
    if reasons:
        table = pd.DataFrame(reasons.most_common(), columns=["Note", "Records"])
        page.table(table, folded_under="Notes on the excluded records")
    page.section(
        "Recall curve",
        "The line rises by one for each record that was included when it was screened. Where it "
        "stays flat, reading on has stopped turning up matches.",
    )
    curve, unread = screening.review.curve, screening.review.counts.unscreened
    page.figure("Matches found against texts read", plots.matches_found, curve, unread)
    if len(screening.reviewers) > 1:
        page.section("The screeners", " ".join(_screeners(screening)))
    page.section("For a methods section", "It says what was done up to the time of this report.")
    parts = _pile, _tool, _screeners, _decisions, _stopping
    page.quotation(" ".join(sentence for part in parts for sentence in part(screening)))


def what_was_given(screening: Screening) -> str:
    search = screening.search
    given = {"example": search.examples, "counter-example": search.counter_examples}
    parts = [counted(len(rows), noun) for noun, rows in given.items() if rows is not None]
    if parts and search.examples_name:
        parts[-1] += f" from {search.examples_name}{' and earlier marks' * bool(screening.absent)}"
    parts += [f"the description “{text}”" for text in search.descriptions]
    return _listed(parts + [f"the exclusion “{text}”" for text in search.exclusions])


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _add_included(page: Page, screening: Screening) -> None:
    pile, review = screening.pile, screening.review
    rows = np.flatnonzero((review.labels == 1) & (review.duplicate_of < 0)).tolist()
    page.section("Included records", "In the order of the files." if rows else "None so far.")
    cells = {
        heading: list(map(cell_text, plain_values(pile.rows[column].iloc[rows])))
        for heading in ("Title", "Authors", "Year", "DOI")
        if (column := pile.fields.get(heading.lower()))
    }
    titles = cells.pop("Title", [""] * len(rows))
    texts = map(excerpt, pile.documents["text"].iloc[rows])
    table = pd.DataFrame(
        {
            "Record": [title or text for title, text in zip(titles, texts, strict=True)],
            **{heading: [excerpt(cell, 80) for cell in own] for heading, own in cells.items()},
            "From": list(map(pile.place, rows)),
            "Note": [_note(screening, row) for row in rows],
        }
    )
    table = table.loc[:, table.ne("").any()]
    page.table(table[:_SHOWN_UNFOLDED])
    page.table(table[_SHOWN_UNFOLDED:], f"The other {len(table) - _SHOWN_UNFOLDED:,}")


def _note(screening: Screening, row: int) -> str:
    mark = screening.lessons.get(row)
    if mark is None or mark.mark == SKIP:
        return "Given as an example"
    marks = dict.fromkeys([*screening.votes.get(row, {}).values(), mark])
    return "\n".join(f"{m.reviewer}: {m.note}" if m.reviewer else m.note for m in marks if m.note)


def _flow(screening: Screening) -> pd.DataFrame:
    counts = screening.review.counts
    steps = {
        **{f"From {source}": n for source, n in Counter(screening.pile.sources).items()},
        "Identified": counts.rows,
        "Removed: duplicates": counts.duplicates,
        "Removed: blank or unreadable": counts.blank or None,
        "Left to screen": counts.records,
        "Screened": counts.screened,
        "Decided by being an example or a counter-example": counts.known or None,
        "Unscreened": counts.unscreened,
        "Of those, skipped or in conflict": counts.skipped or None,
        "Excluded": counts.excluded,
        "Included": counts.included,
    }
    return pd.DataFrame([s for s in steps.items() if s[1] is not None], columns=["Step", "Records"])


def _pile(screening: Screening) -> list[str]:
    counts, sources = screening.review.counts, Counter(screening.pile.sources)
    files = _listed([f"{count:,} from {source}" for source, count in sources.items()])
    removed = [f"{counted(counts.duplicates, 'duplicate')} (by identifier, text or title)"]
    removed += [counted(counts.blank, "blank or unreadable record")] * bool(counts.blank)
    return [
        f"We imported {counted(counts.rows, 'record')}: {files}.",
        f"Removing {_listed(removed)} left {counts.records:,}.",
    ]


def _settings(run: ScreeningSettings) -> str:
    encoder = f", encoder {run.encoder}" if run.encoder else ""
    return f"keras-multimodal-zoo {run.version} (preset {run.preset}{encoder}, seed {run.seed})"


def _tool(screening: Screening) -> list[str]:
    """The marks may be older than this run, and made with other settings."""
    options, review = screening.options, screening.review
    how = options.preset, options.encoder, options.seed, review.goal
    now = _settings(ScreeningSettings(version("keras-multimodal-zoo"), *how))
    runs = list(dict.fromkeys(map(_settings, screening.runs)))
    sentences = [f"We used {_listed(runs)}."] if runs else []
    if older := sum(not m.question for m in screening.lessons.values() if m.mark != SKIP):
        sentences.append(f"The settings behind {counted(older, 'decision')} were not recorded.")
    if runs != [now]:
        sentences.append(f"The figures here come from {now}.")
    given = what_was_given(screening)
    return [*sentences, f"Its model learned from our decisions, and from {given}."]


def _screeners(screening: Screening) -> list[str]:
    if screening.options.reviewer:
        names = sorted({person(mark.reviewer) for mark in screening.lessons.values()})
        return [f"Only decisions by {_listed(names)} are counted here."]
    if len(screening.reviewers) < 2:
        return []
    votes = list(screening.votes.values())
    read = Counter(name for own in votes for name, mark in own.items() if mark.mark != SKIP)
    read[""] += sum(
        m.mark != SKIP for row, m in screening.lessons.items() if row not in screening.votes
    )
    shares = [f"{person(name)} screened {count:,}" for name, count in sorted((+read).items())]
    sentences = [f"Of the records, {_listed(shares)}."]
    for pair in screening.agreements():
        kappa = (
            "is not defined, as all answers were the same"
            if pair.kappa is None
            else f"{pair.kappa:z.2f}"
        )
        sentences.append(
            f"{person(pair.first)} and {person(pair.second)} agreed on {pair.agreed:,} of the "
            f"{pair.both:,} that both screened (Cohen's kappa {kappa})."
        )
    if disputed := sum({YES, NO} <= {mark.mark for mark in own.values()} for own in votes):
        settled = disputed - len(screening.conflicts)
        sentences.append(f"We settled {settled:,} of {counted(disputed, 'conflict')}.")
    return sentences


def _decisions(screening: Screening) -> list[str]:
    counts, history = screening.review.counts, screening.review.history
    goals = Counter(history.offered_for[history.label.notna()])
    numbers = {goal: "all" if n == counts.screened else f"{n:,}" for goal, n in goals.items()}
    orders = [f"{numbers[goal]} {order}" for goal, order in _ORDERS.items() if goal in goals]
    screened = counted(counts.screened, "record")
    known = f" Another {counts.known:,} took the label given among the examples." * bool(
        counts.known
    )
    skipped = f", {counts.skipped:,} of them skipped or in conflict" if counts.skipped else ""
    return [
        f"We screened {screened}{', ' * bool(orders)}{_listed(orders)}.{known}",
        f"In all, we included {counts.included:,} and excluded {counts.excluded:,}, which left "
        f"{counts.unscreened:,} unscreened{skipped}.",
    ]


def _stopping(screening: Screening) -> list[str]:
    review, stopping = screening.review, screening.stopping()
    if not review.counts.unscreened:
        return []
    part, parts = screening.options.part
    where = f" in part {part} of {parts} of the records" if parts > 1 else ""
    goal = f"a recall of at least {100 * screening.recall:g}%{where}"
    p_value = "p < 0.001" if stopping.p_value < 0.001 else f"p = {stopping.p_value:.3f}"
    outcome = (
        f"supported {goal} at 95% confidence ({p_value})"
        if stopping.can_stop
        else f"did not establish {goal}"
    )
    test = "The stopping test of Callaghan and Müller-Hansen (2020), adjusted for repeated testing,"
    if not review.counts.included:
        return [f"{test} {outcome}."]
    low, high = review.recall_interval
    return [
        f"{test} {outcome}.",
        f"The model estimated that we had found {math.floor(100 * low)}% to "
        f"{math.ceil(100 * high)}% of the relevant records among those imported (a 90% interval).",
    ]
