"""Whole systematic reviews beside ASReview: the reading order, and when to stop.

Time: about 15 minutes.
Data: screening.

Each run starts from one included and one excluded record, and reads in batches of 1% of the pile.
ASReview runs in the interpreter that KERAS_ZOO_PEERS names; `make asreview` installs one.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import cached, command_line, mean_sd, print_table
from benchmarks.review.reviews import SystematicReview, judge_order, reviews
from keras_mvae import Review

ERROR_RATE = 0.05
_ESTIMATE, _TEST = "Estimated recall of 95%", "The test, at 95% confidence"


@cached
def asreview_orders(review: SystematicReview, seeds: int) -> list[list[int]]:
    job = {"records": review.records.to_dict("list"), "labels": (1 * review.truth).tolist()}
    jobs = [job | {"priors": review.priors(seed), "batch": review.batch} for seed in range(seeds)]
    python = os.environ.get("KERAS_ZOO_PEERS", sys.executable)
    command = [python, "-P", str(Path(__file__).with_name("asreview_peer.py"))]
    with tempfile.TemporaryDirectory() as folder:  # ASReview leaves a file where it runs
        printed = subprocess.check_output(command, input=json.dumps(jobs), text=True, cwd=folder)
    return json.loads(printed)


def fifty_in_a_row(labels: np.ndarray) -> int:
    """After how many texts the last fifty were all excluded."""
    quiet = np.flatnonzero(np.convolve(labels, np.ones(50), "valid") == 0)
    return int(quiet[0]) + 50 if len(quiet) else len(labels)


def knee(labels: np.ndarray, batch: int) -> int:
    """Cormack and Grossman's rule (2016): the curve's slope falls sharply enough at its knee."""
    found = np.append(0, np.cumsum(labels))
    for read in range(150, len(labels), batch):
        place = max(int(np.argmax(found[:read] * read - np.arange(read) * found[read])), 1)
        after = (1 + found[read] - found[place]) / (read - place)
        if found[place] / place / after >= 156 - min(found[read], 150):
            return read
    return len(labels)


@cached
def screen(job: SystematicReview, seed: int, error_rate: float, preset: str) -> dict[str, float]:
    """One run, by a reader who gives the wrong answer for that part of the records."""
    priors, truth = job.priors(seed), job.truth
    answers = truth ^ (np.random.default_rng(seed).random(len(truth)) < error_rate)
    answers[priors] = truth[priors]
    included, excluded = (job.records.iloc[[row]] for row in priors)
    review = Review(included, job.records, "find_all", preset, seed, counter_examples=excluded)
    offered: list[int] = []
    stops, holds = dict[str, int](), []
    while len(rows := review.next(job.batch)):
        review.mark(rows, answers[rows])
        offered += rows.tolist()
        low, high = review.share_interval
        holds.append(low - 1e-9 <= truth.mean() <= high + 1e-9)
        stopping = review.stopping(0.95)
        for rule, is_met in (_ESTIMATE, stopping.estimate_reached), (_TEST, stopping.can_stop):
            if is_met:
                stops.setdefault(rule, len(offered))
        if _ESTIMATE in stops and not answers[np.isnan(review.labels)].any():
            # Only exclusions are left, so their order no longer matters.
            stops.setdefault(_TEST, len(offered) + (stopping.more_to_read or 0))
            review.mark(rows := review.next(len(truth)), answers[rows])
            offered += rows.tolist()
    stops = {rule: stops.get(rule, len(offered)) for rule in (_ESTIMATE, _TEST)}
    stops["The knee method"] = knee(answers[offered], job.batch)
    stops["Fifty exclusions in a row"] = fifty_in_a_row(answers[offered])

    # ASReview asks about every duplicate, so each counts as read here too.
    order = [row for first in priors + offered for row in review.copies(first) if row not in priors]
    figures = judge_order(truth, order, priors) | {"Interval holds": float(np.mean(holds))}
    decided = np.array(priors + offered)
    for rule, count in stops.items():
        read = decided[: count + len(priors)]
        figures[f"{rule}/Read"] = len(read) / len(decided)
        figures[f"{rule}/Recall"] = (truth & answers)[read].sum() / truth[decided].sum()
    standing = np.where(review.duplicate_of < 0, np.arange(len(truth)), review.duplicate_of)
    agree = pd.Series(answers).groupby(standing).transform("nunique") == 1
    return figures | {"Wrong rows": float((review.matches != answers)[agree].sum())}


def print_stops(title: str, runs: pd.DataFrame) -> None:
    rows = {}
    for rule in (name.removesuffix("/Read") for name in runs if name.endswith("/Read")):
        recall = runs[f"{rule}/Recall"]
        rows[rule] = {
            "Part read": mean_sd(runs[f"{rule}/Read"]),
            "Mean recall": recall.mean(),
            "Lowest recall": recall.min(),
            "Runs at 0.95 or more": f"{(recall >= 0.95).sum()} of {len(runs)}",
        }
    print_table(title, pd.DataFrame(rows).T)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--part", choices=["dev", "report"], default="report")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--preset", choices=["default", "fast"], default="default")
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    jobs, seeds, preset = reviews(arguments.part), arguments.seeds, arguments.preset
    if arguments.quick:
        jobs, seeds, preset = reviews("dev", 60)[:1], 1, "fast"
    rows = []
    for job in jobs:
        peers = [] if arguments.no_peers or arguments.quick else asreview_orders(job, seeds)
        for seed in range(seeds):
            theirs = judge_order(job.truth, peers[seed], job.priors(seed)) if peers else {}
            theirs = {f"{name}, ASReview": value for name, value in theirs.items()}
            rows.append({"Review": job.name, "Seed": seed} | screen(job, seed, 0, preset) | theirs)
    runs = pd.DataFrame(rows)
    order = runs.set_index(["Review", "Seed"]).filter(regex="^(Loss|Read to)").sort_index(axis=1)
    table = order.groupby("Review", sort=False).agg(mean_sd)
    table.loc["Mean"] = order.groupby("Seed").mean().agg(mean_sd)
    print_table("The reading order: mean ± sd over seeds", table)
    print_stops("Stopping", runs)
    print(f"\nThe share's interval holds at {runs['Interval holds'].mean():.0%} of the steps.")
    print(f"Rows that end wrong, where duplicates agree: {runs['Wrong rows'].sum():.0f}.")
    erring = pd.DataFrame([screen(job, 0, ERROR_RATE, preset) for job in jobs])
    print_stops(f"Stopping, for a reader who errs {ERROR_RATE:.0%} of the time", erring)


if __name__ == "__main__":
    main()
