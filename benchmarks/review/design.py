"""What each constant of the review is worth on the dev tasks: python -m benchmarks.review.design"""

from dataclasses import replace
from typing import Any

import pandas as pd

from benchmarks.common import print_table
from benchmarks.one_class.suite import tasks
from benchmarks.review import simulation
from keras_mvae.review.calibration import Prior
from keras_mvae.review.head import Penalties

_DRAWS = 2
_CHANGES: dict[str, dict[str, Any]] = {
    "as released": {},
    "half the penalties": {"penalties": Penalties(Penalties.match / 2, Penalties.other / 2)},
    "twice the penalties": {"penalties": Penalties(Penalties.match * 2, Penalties.other * 2)},
    "no background": {"penalties": replace(Penalties(), background=1e3)},
    "no unseen matches": {"prior": Prior(unseen=(0.0,), unseen_chances=(1.0,))},
    "no calibration by the examples": {"prior": Prior(examples_worth=0)},
    "no error in the curve": {"prior": Prior(curve_error=0)},
}


def main() -> None:
    rows = []
    for job in tasks("dev"):
        for draw in range(_DRAWS):
            learner = simulation.first_fit(job, draw)
            for name, changes in _CHANGES.items():
                review = simulation.SharedStart(learner, "classify", **changes)
                last = simulation.classify(review, job.truth)[-1]
                rows.append({"design": name, **{n: float(last[n]) for n in simulation.MEANS}})
    print_table("After 100 marks", pd.DataFrame(rows).groupby("design", sort=False).mean())


if __name__ == "__main__":
    main()
