"""Runs ASReview's default model. It needs only ASReview, so that another interpreter can run it.

Reads JSON from stdin: the examples, the pile, its labels and the batch size. Prints the pile's rows
in the order in which ASReview offers them, up to the last match.
"""

import json
import sys

import pandas as pd
from asreview import ActiveLearningCycle, Simulate
from asreview.models.models import get_ai_config
from asreview.models.queriers import TopDown
from asreview.models.stoppers import IsFittable


def reading_order(examples: list[str], pile: list[str], labels: list[int], batch: int) -> list[int]:
    records = pd.DataFrame({"title": "", "abstract": [*examples, *pile]})
    learner = ActiveLearningCycle.from_meta(get_ai_config("elas_u4")["value"])
    learner.n_query = batch
    # As `asreview simulate` does, read from the top until there is a text of each kind.
    cycles = [ActiveLearningCycle(querier=TopDown(), stopper=IsFittable()), learner]
    order: list[int] = []

    class Recorded(Simulate):
        def label(self, record_ids: list[int], cycle: object = None) -> pd.DataFrame:
            order.extend(int(record) - len(examples) for record in record_ids)
            return super().label(record_ids, cycle)

    simulation = Recorded(records, [1] * len(examples) + labels, cycles, print_progress=False)
    simulation.label(list(range(len(examples))))
    simulation.review()
    return order[len(examples) :]


if __name__ == "__main__":
    print(json.dumps([reading_order(**job) for job in json.load(sys.stdin)]))
