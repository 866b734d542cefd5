"""Runs ASReview's default model. It needs only ASReview, so that another interpreter can run it.

Reads a list of jobs as JSON from stdin. Prints for each the rows in the order in which ASReview
offers them, up to the last match.
"""

import json
import sys

import pandas as pd
from asreview import ActiveLearningCycle, Simulate
from asreview.models.models import get_ai_config


def reading_order(
    records: dict[str, list[str]], labels: list[int], priors: list[int], batch: int
) -> list[int]:
    cycle = ActiveLearningCycle.from_meta(get_ai_config("elas_u4")["value"])
    cycle.n_query = batch
    order: list[int] = []

    class Recorded(Simulate):
        def label(self, record_ids: list[int], cycle: object = None) -> pd.DataFrame:
            order.extend(map(int, record_ids))
            return super().label(record_ids, cycle)

    simulation = Recorded(pd.DataFrame(records), labels, [cycle], print_progress=False)
    simulation.label(priors)
    simulation.review()
    return order[len(priors) :]


if __name__ == "__main__":
    print(json.dumps([reading_order(**job) for job in json.load(sys.stdin)]))
