"""The review's results: python -m benchmarks.review {classify,search} [--part dev]

ASReview runs in the interpreter that KERAS_ZOO_PEERS names, or else in this one.
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.common import mean_sd, print_table
from benchmarks.one_class.suite import Task, tasks
from benchmarks.review import simulation
from benchmarks.review.peer import asreview_orders
from benchmarks.review.simulation import RECALLS, SharedStart, first_fit

_SEEDS, _DRAWS, _FIRST_EXAMPLES = 3, 4, 10


def classify(part: str) -> None:
    results, stops = [], []
    for job in tasks(part):
        for seed in range(_SEEDS):
            learner = first_fit(job, seed)
            steps = simulation.classify(SharedStart(learner, "classify"), job.truth)
            random = simulation.classify_at_random(
                SharedStart(learner, "classify"), job.truth, seed
            )
            results += [{"task": job.name, "seed": seed, **step} for step in [*steps, random]]
        stops.append(simulation.read_until_stop(SharedStart(learner, "find_all"), job.truth))
    table = pd.DataFrame(results)
    runs = table.drop(columns=["task", "chances", "labels"]).groupby(["marks", "seed"], sort=False)
    by_seed = runs.mean().assign(width=runs["width"].median())
    by_marks = by_seed.groupby("marks", sort=False).agg(mean_sd)
    print_table("Classifying: mean over tasks ± sd over seeds", by_marks.T)
    shares = pd.Series({job.name: job.truth.mean() for job in tasks(part)})
    by_task = table.pivot_table("f1", "task", "marks", sort=False)
    by_task.insert(0, "accept everything", 2 * shares / (1 + shares))
    print_table(
        "F1 over the pile, by task", pd.concat([by_task, by_task.mean().to_frame("mean").T])
    )
    last = table[table["marks"] == simulation.MARKS[-1]]
    unread = pd.DataFrame(
        {name: np.concatenate(list(last[name])) for name in ("chances", "labels")}
    )
    bands = unread.groupby(pd.cut(unread["chances"], [0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 1]))
    print_table("Calibration on unread rows", bands.mean().assign(rows=bands.size()))
    _print_stops("Stopping, from 40 examples", pd.DataFrame(stops))


def search_jobs(part: str) -> list[Task]:
    """The tasks under 15%, each from several sets of examples. "report" gives those of both."""
    rare = simulation.rare_tasks(*dict.fromkeys(["dev", part]))
    return [
        job.with_examples(_FIRST_EXAMPLES, draw)
        for job in [*rare, simulation.whole_review()]
        for draw in range(_DRAWS)
    ]


def search(part: str) -> None:
    jobs, results, stops = search_jobs(part), [], []
    for number, (job, order) in enumerate(
        zip(jobs, asreview_orders(jobs, simulation.SEARCH_BATCH), strict=True)
    ):
        learner = first_fit(job, seed=0)
        review = SharedStart(learner, "find_all")
        ranking = np.argsort(-review.scores)
        methods = {
            "Review": simulation.search(review, job.truth),
            "ASReview": simulation.parts_read(job.truth[order].cumsum(), job.truth),
            "No learning": simulation.parts_read(job.truth[ranking].cumsum(), job.truth),
        }
        columns = {f"{name} {r:.0%}": parts[r] for r in RECALLS for name, parts in methods.items()}
        results.append({"task": job.name, "draw": number % _DRAWS, **columns})
        stops.append(simulation.read_until_stop(review, job.truth))
    table = pd.DataFrame(results)
    rare = table[table["task"] != simulation.whole_review().name].drop(columns="task")
    means = rare.groupby("draw", as_index=False).mean().assign(task="mean of the suite's tasks")
    by_task = pd.concat([table, means]).drop(columns="draw").groupby("task", sort=False)
    print_table("Part of the pile read: mean ± sd over sets of examples", by_task.agg(mean_sd))
    _print_stops("Stopping, from ten examples", pd.DataFrame(stops))


def _print_stops(title: str, stops: pd.DataFrame) -> None:
    sizes = pd.cut(stops["matches"], [0, 59, 199, np.inf], labels=["<60", "60-199", "200+"])
    table = stops.assign(kept=stops["recall"] >= 0.95).groupby(sizes, observed=True)
    columns = {"runs": ("kept", "size"), "kept": ("kept", "sum"), "lowest": ("recall", "min")}
    print_table(title, table.agg(**columns, read=("read", mean_sd)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["classify", "search"])
    parser.add_argument("--part", choices=["dev", "report"], default="report")
    arguments = parser.parse_args()
    {"classify": classify, "search": search}[arguments.table](arguments.part)
