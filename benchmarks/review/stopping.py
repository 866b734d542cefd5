"""How often stopping errs when the model is of no use.

Time: about 2 minutes.
Data: none.

Texts come in random order, and the test is asked after every one.
"""

import numpy as np
import pandas as pd

from benchmarks.common import command_line, print_table
from keras_mvae.review.stopping import LEVEL, allowance_for_looks, fewest_missed, smallest_p_value

_PILE, _RUNS = 2_000, 400


def early_stops(matches: int, recall: float, runs: int) -> tuple[float, float]:
    """The share of runs that stop short of `recall`: by the published test, and by ours."""
    rng = np.random.default_rng(0)
    short = [found for found in range(matches) if found < recall * matches]
    stops = []
    for _ in range(runs):
        labels = rng.permutation(_PILE) < matches
        # Between two matches the p-value only falls, so the look before each match stands for all.
        places = np.flatnonzero(labels)
        looks = [(places[found], fewest_missed(found, recall)) for found in short]
        p_values = np.array([smallest_p_value(labels[:n], _PILE - n, m) for n, m in looks])
        allowances = [allowance_for_looks(missed) for _, missed in looks]
        stops.append([p_values.min() < LEVEL, (p_values * allowances).min() < LEVEL])
    return tuple(np.mean(stops, 0))


def main() -> None:
    runs = 3 if command_line(__doc__).parse_args().quick else _RUNS
    cases = [(0.95, 10), (0.95, 61), (0.95, 201), (0.8, 101), (0.5, 101)]
    table = pd.DataFrame(
        [(*case, *early_stops(case[1], case[0], runs)) for case in cases],
        columns=["Recall asked for", "Matches", "Published test", "With the allowance"],
    )
    print_table(f"Early stops in {runs:,} random orders of {_PILE:,} texts", table)


if __name__ == "__main__":
    main()
