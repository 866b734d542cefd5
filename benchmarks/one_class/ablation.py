"""What the MVAE and each modality add to the default preset with a pile.

python -m benchmarks.one_class.ablation [--part dev]
"""

import argparse
from collections import defaultdict

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from benchmarks.common import cached, print_table
from benchmarks.one_class.runs import from_codes, judged
from benchmarks.one_class.suite import Task, tasks
from keras_mvae import OneClassTextClassifier
from keras_mvae.documents.reading import read_documents
from keras_mvae.modalities.tfidf import gram
from keras_mvae.scoring.ridge import examples_against_pile


@cached
def variants(task: Task) -> dict[str, np.ndarray]:
    """Each variant's held-out scores. They share one fit, and all count near-copies apart."""
    model = OneClassTextClassifier().fit(task.examples, unlabeled=task.pile)
    texts, size, latent = task.pile + task.examples, len(task.pile), model.scorer_.latent
    kernels = {name: gram(rows) for name, rows in model.features(texts).items()}
    scaled = latent.scaling(model.featurizer_.views(read_documents(texts, "texts", {})))

    def scores(kernel: np.ndarray, examples: int = len(task.examples)) -> np.ndarray:
        rows, ones = slice(size + examples), np.ones(examples)
        return examples_against_pile(kernel[rows, rows], ones, ones).held_out[:size]

    everything = np.sum(list(kernels.values()), 0)
    # The latent's weight goes to the modality that only it has read, and to the sentence vector.
    raw = everything - kernels["latent"] + 0.6 * gram(scaled["phrasing"]) + kernels["semantic"]
    inputs = np.hstack(list(latent.inputs(scaled).values()))
    components = PCA(latent.network.latent_dim, random_state=0).fit_transform(inputs)
    alone = OneClassTextClassifier().fit(task.examples).transform(texts)
    return {
        "Everything": scores(everything),
        "The five modalities, without the MVAE": scores(raw),
        "Everything, five examples": scores(everything, 5),
        "Without the MVAE, five examples": scores(raw, 5),
        "The latent alone": from_codes(task, model.transform(texts)),
        "The latent alone, trained without the pile": from_codes(task, alone - alone.mean(0)),
        "Principal components of the MVAE's inputs": from_codes(task, components),
        "The sentence vector alone": from_codes(task, scaled["semantic"]),
        **{
            f"`{name}` only through the latent": scores(everything - kernel)
            for name, kernel in kernels.items()
            if name != "latent"
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=["dev", "report"], default="report")
    results = defaultdict(list)
    for task in tasks(parser.parse_args().part):
        for name, scores in variants(task).items():
            results[name].append(judged(task, scores, False))
    tables = {name: pd.DataFrame(rows).dropna(axis=1) for name, rows in results.items()}
    rows = {}
    for name, table in tables.items():
        reference = "Everything, five examples" if "five examples" in name else "Everything"
        change = (table - tables[reference])["AUROC"]
        cell = "" if name == reference else f"{change.mean():+.3f} ± {change.sem():.3f}"
        rows[name] = {**table.mean(), "Change in AUROC": cell}
    print_table("What each part adds", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
