"""The default score with each part left out, and with end-to-end training in its place.

python -m benchmarks.one_class.ablation [--dev]
"""

import argparse
from itertools import islice

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.common import cached, print_table
from benchmarks.one_class import end_to_end
from benchmarks.one_class.protocols import TASKS, Fold
from keras_mvae import SVDD, OneClassTextClassifier
from keras_mvae.modalities.documents import read_documents
from keras_mvae.modalities.featurizer import Views, stack_views
from keras_mvae.modalities.vocabulary import keywords
from keras_mvae.networks.inputs import take_rows
from keras_mvae.presets import PRESETS
from keras_mvae.scoring.familiarity import FamiliarityScorer
from keras_mvae.scoring.pile import PileModel

FOLDS = 2
MAX_PILE = 1200


def _views(model: OneClassTextClassifier, table: pd.DataFrame) -> Views:
    batches = read_documents(table, "table", model.columns_).batches(model.featurizer_.batch_size)
    return stack_views([model.featurizer_(batch) for batch in batches])


def _strict(fold: Fold) -> dict[str, np.ndarray]:
    model = OneClassTextClassifier().fit(fold.interest)
    scorer, latent = model.detector_.scorer, model.detector_.latent
    assert isinstance(scorer, FamiliarityScorer)
    train, test = _views(model, fold.interest), _views(model, fold.test)
    parts = pd.DataFrame(scorer.parts(test))
    with_density = OneClassTextClassifier(modalities=(*PRESETS["default"].modalities, "density"))
    return {
        "Everything": parts.sum(axis=1),
        **{f"Without {name}": parts.drop(columns=name).sum(axis=1) for name in parts},
        "Without the MVAE": sum(scorer.weigh(scorer.measures(test), test["length"]).values()),
        "With density added": with_density.fit(fold.interest).decision_function(fold.test),
        "MVAE error alone": -scorer.encode(test)[1]["semantic/reconstruction"],
        "SVDD on the latent alone": SVDD()
        .fit(latent.encode(train))
        .decision_function(latent.encode(test)),
        "End to end, hypersphere": end_to_end.hypersphere(train)(test),
    }


def _with_pile(fold: Fold) -> dict[str, np.ndarray]:
    pile = fold.pile.head(MAX_PILE)
    model = OneClassTextClassifier().fit(fold.interest, unlabeled=pile)
    detector, rows = model.detector_, model.example_rows_
    train = take_rows(_views(model, fold.interest), rows)
    pile_views, test = _views(model, pile), _views(model, fold.test)
    held_out = detector.scorer.fit(train)
    both = stack_views([detector.pile_views(train, held_out), detector.pile_views(pile_views)])
    new, has_keyword = detector.pile_views(test), bool(keywords(train["vocabulary"]).size)

    def without(left_out: str | None) -> np.ndarray:
        kept = {name: rows for name, rows in both.items() if name.partition("/")[0] != left_out}
        return np.sum(
            list(PileModel.fit(kept, np.arange(len(pile)), has_keyword)[0].parts(new).values()), 0
        )

    names = [name for name in both if name != "length" and "/" not in name]
    pu = end_to_end.positive_unlabeled(train, pile_views, model.pile_share_ or 0.0)
    scores = {"Everything": without(None), **{f"Without {name}": without(name) for name in names}}
    return scores | {"End to end, PU": pu(test)}


@cached
def run(task: str, with_pile: bool, dev: bool) -> pd.Series:
    rows = [
        {
            name: roc_auc_score(fold.test["label"], scores)
            for name, scores in (_with_pile if with_pile else _strict)(fold).items()
        }
        for fold in islice(TASKS[task](dev), FOLDS)
        if fold.has_pile or not with_pile
    ]
    return pd.DataFrame(rows).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dev", action="store_true")
    dev = parser.parse_args().dev
    for with_pile in False, True:
        runs = {task: run(task, with_pile, dev) for task in TASKS if "masked" not in task}
        table = pd.concat({task: row for task, row in runs.items() if len(row)}, axis=1)
        table["Mean"] = table.mean(axis=1, skipna=False)
        print_table(f"AUROC {'with' if with_pile else 'without'} a pile", table)


if __name__ == "__main__":
    main()
