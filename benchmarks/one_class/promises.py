"""Whether `recall` is met, how piles of any share fare, and how much Fake.br's layout gives away.

python -m benchmarks.one_class.promises
"""

from itertools import islice

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, roc_auc_score

from benchmarks.common import cached, mean_sd, print_table
from benchmarks.one_class.protocols import TASKS, inputs
from keras_mvae import OneClassTextClassifier

WITH_PILE = ("Fake.br", "AR-Miner", "GDELT", "SMS", "GossipCop")
PILE_ROWS, FOLDS = 500, 6


@cached
def recall_with_60_examples(task: str, with_pile: bool) -> list[float]:
    recalls = []
    for fold in islice(TASKS[task](False), FOLDS):
        pile = fold.pile.head(PILE_ROWS) if with_pile else None
        model = OneClassTextClassifier(recall=0.9).fit(fold.interest.head(60), unlabeled=pile)
        recalls.append((model.predict(fold.test.query("label == 1")) > 0).mean())
    return recalls


@cached
def pile_with_share(task: str, share: float) -> dict[str, float]:
    rows = []
    for fold in islice(TASKS[task](False), FOLDS):
        own, other = (fold.rest[fold.rest["label"] == label] for label in (1, 0))
        count = round(share * PILE_ROWS)
        pile = pd.concat([own.head(count), other.head(PILE_ROWS - count)])
        model = OneClassTextClassifier().fit(fold.interest, unlabeled=inputs(pile))
        accepted = model.predict(pile) > 0
        f1 = f1_score(pile["label"], accepted) if count else np.nan
        rows.append({"estimated": model.pile_share_, "accepted": accepted.mean(), "F1": f1})
    return pd.DataFrame(rows).mean().to_dict()


@cached
def fake_br_without_closing_marks(with_pile: bool) -> dict[str, str]:
    """Its true news was cut to length mid-sentence, and its fake news mostly was not."""
    rows = []
    for fold in islice(TASKS["Fake.br"](False), 3):
        interest, pile, test = (
            table["text"].str.replace(r"[\W_]+$", "", regex=True)
            for table in (fold.interest, fold.pile.head(PILE_ROWS), fold.test.head(PILE_ROWS))
        )
        model = OneClassTextClassifier().fit(interest, unlabeled=pile if with_pile else None)
        labels, scores = fold.test["label"].head(PILE_ROWS), model.decision_function(test)
        rows.append({"AUROC": roc_auc_score(labels, scores), "F1": f1_score(labels, scores > 0)})
    return pd.DataFrame(rows).apply(mean_sd).to_dict()


def main() -> None:
    modes = {"strict": False, "with a pile": True}
    recalls = {
        name: {task: mean_sd(recall_with_60_examples(task, mode)) for task in WITH_PILE}
        for name, mode in modes.items()
    }
    print_table("Measured recall at recall=0.9", pd.DataFrame(recalls))
    shares = {
        f"{share:.0%} of interest": {
            task: " / ".join(
                f"{v:.3f}" for v in pile_with_share(task, share).values() if not np.isnan(v)
            )
            for task in WITH_PILE
        }
        for share in (0.0, 0.01, 0.9)
    }
    print_table("Estimated share / share accepted / F1", pd.DataFrame(shares))
    trimmed = {name: fake_br_without_closing_marks(mode) for name, mode in modes.items()}
    print_table("Fake.br with closing punctuation removed", pd.DataFrame(trimmed).T)


if __name__ == "__main__":
    main()
