"""Tables 1-3 of the MVAE paper, and what its density leak and test-set selection add.

Time: about 3 minutes with --small --no-leak, and many hours without.
Data: the paper's tasks.

Our figures use one setting, fixed beforehand. Each published one is the best of a grid on the
test set. The leaky density exists here and nowhere else.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, pairwise_distances, roc_auc_score, silhouette_samples

from benchmarks.common import cached, command_line, mean_sd, print_table
from benchmarks.one_class import data
from benchmarks.one_class.paper_methods import (
    EPOCHS,
    NUS,
    PAPER,
    at_epochs,
    methods,
    only,
    views_of,
)
from benchmarks.one_class.protocols import Fold, by_date, inverted_folds
from benchmarks.one_class.published import PUBLISHED
from benchmarks.one_class.ranks import nemenyi_diagram
from keras_mvae import SVDD, DensityFeatures
from keras_mvae.modalities.protocol import Views
from keras_mvae.modalities.scaling import Silhouettes
from keras_mvae.scoring.latent import LatentModel
from keras_zoo_core.huggingface import GRANITE
from tfds_builders import load_table

# The loader, the size of the paper's interest class, and our subsample's interest and other rows.
CORPORA = {
    "Fake.br": (data.fake_br, 3598, 760, 760),
    "GossipCop": (data.gossipcop, 1705, 330, 800),
    "AR-Miner": (data.ar_miner, 4213, 1100, 1600),
}
SIZES = {**dict.fromkeys(CORPORA, (3, 5, 7, 10)), "GDELT": (60, 300)}


def folds(corpus: str, size: int) -> Iterator[Fold]:
    """`size` is a percentage, or for events a count."""
    if corpus == "GDELT":
        events = data.gdelt(False)
        oldest = events.groupby("topic").cumcount()
        is_unused = oldest.between(size, max(SIZES[corpus]), inclusive="left")
        yield from by_date(events[~is_unused], size, later=180)
    elif corpus in CORPORA:
        load, whole, interest, other = CORPORA[corpus]
        table = load(False)
        classes = [table[table["label"] == label] for label in (1, 0)]
        others_per_interest = len(classes[1]) / (0.9 * len(classes[0]))
        subsample = pd.concat(map(data.sample, classes, (interest, other)))
        for fold in inverted_folds(subsample, round(whole * size / 100)):
            # The whole corpus's class balance, so that F1 means what it does there.
            own, rest = (fold.rest[fold.rest["label"] == label] for label in (1, 0))
            own = own.head(round(len(rest) / others_per_interest))
            yield Fold(
                fold.interest, pd.concat([own, rest.head(round(len(own) * others_per_interest))])
            )
    else:
        table = load_table(corpus)
        yield from inverted_folds(table, round(table["label"].sum() * size / 100))


def _metrics(labels: pd.Series, scores: np.ndarray) -> dict[str, float]:
    return {"F1": f1_score(labels, scores > 0), "AUROC": roc_auc_score(labels, scores)}


@cached
def compare(corpus: str, sizes: tuple[int, ...], count: int) -> pd.DataFrame:
    rows, chosen = [], None
    for size in sizes:
        for number, fold in enumerate(islice(folds(corpus, size), count)):
            train, test, labels = views_of(fold.interest), views_of(fold.rest), fold.rest["label"]
            chosen = chosen or methods("geolocation" in train, "maalej" in train)
            scores = {"Accept all": np.ones(len(labels))}
            for name, represent in chosen.items():
                known, new = represent(train, test)
                scores[name] = PAPER.svdd().fit(known).decision_function(new)
            for name, values in scores.items():
                rows.append(
                    {"size": size, "fold": number, "method": name} | _metrics(labels, values)
                )
    return pd.DataFrame(rows)


def leaky_density(density: DensityFeatures, vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The authors' feature: silhouettes computed within each true class of the test set."""
    silhouettes = np.zeros((len(vectors), len(density.cluster_centers_)), np.float32)
    for label in 0, 1:
        own = vectors[labels == label]
        distances = pairwise_distances(own)
        for index, centers in enumerate(density.cluster_centers_):
            clusters = pairwise_distances(own, centers).argmin(1)
            if len(set(clusters)) > 1:
                values = silhouette_samples(distances, clusters, metric="precomputed")
                silhouettes[labels == label, index] = values
    return silhouettes


def _grid_on_fold(latent: LatentModel, train: Views, test: Views, labels: Any) -> list[dict]:
    def honest_and_leaky() -> list[Views]:
        honest, density = (
            latent.scaling(test),
            cast(Silhouettes, latent.scaling.scalers["density"]).density,
        )
        return [honest, honest | {"density": leaky_density(density, test["semantic"], labels)}]

    rows = []
    for epochs, known, codes in at_epochs(latent, train, EPOCHS, honest_and_leaky):
        for leak, new in zip((False, True), codes, strict=True):
            for nu, scores in zip(NUS, SVDD().decision_path(known, new, NUS), strict=True):
                rows.append({"epochs": epochs, "nu": nu, "leak": leak} | _metrics(labels, scores))
    return rows


@cached
def grid(corpus: str, count: int) -> pd.DataFrame:
    """Each setting's mean over folds at the smallest training size, with and without the leak."""
    names = ("semantic", "density", *["geolocation"] * (corpus == "GDELT"))
    splits = [
        (only(views_of(fold.interest), names), views_of(fold.rest), fold.rest["label"].to_numpy())
        for fold in islice(folds(corpus, SIZES[corpus][0]), count)
    ]
    rows = []
    for (*hidden, size), fusion in product([(384, 256), (256, 128)], ["average", "multiply"]):
        latent = LatentModel(
            replace(
                PAPER,
                hidden_dims=tuple(hidden),
                latent_dim=size,
                fusion=fusion,
                epochs=max(EPOCHS),
            )
        )
        for split in splits:
            rows += [
                {"latent": size, "fusion": fusion} | row for row in _grid_on_fold(latent, *split)
            ]
    return pd.DataFrame(rows).groupby(["leak", "latent", "fusion", "epochs", "nu"]).mean()


def leak_table(corpora: list[str], count: int) -> pd.DataFrame:
    rows = {}
    for corpus, leak in product(corpora, [False, True]):
        means = grid(corpus, count).xs(leak)
        fixed = means.loc[PAPER.latent_dim, PAPER.fusion, PAPER.epochs, PAPER.nu]
        row = pd.concat([fixed.add_suffix(", fixed"), means.max().add_suffix(", best on test")])
        rows[corpus, "leaky" if leak else "honest"] = row
    return pd.DataFrame(rows).T


def result_table(corpus: str, results: pd.DataFrame) -> pd.DataFrame:
    cells: dict[str, dict[int, str]] = {}
    sizes = list(results["size"].unique())
    for (method, size), rows in results.groupby(["method", "size"], sort=False):
        published = PUBLISHED.get(corpus, {}).get(method)
        cell = f"{mean_sd(rows['F1'])} / {rows['AUROC'].mean():.2f}"
        cells.setdefault(method, {})[size] = cell + (
            f" ({published[sizes.index(size)]:.3f})" if published else ""
        )
    return pd.DataFrame(cells).T.add_suffix(" events" if corpus == "GDELT" else "%")


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        default=list(SIZES),
        help="some of the corpora, or prepared datasets such as relevant_reviews/are",
    )
    parser.add_argument("--diagram", help="where to write the Nemenyi diagram")
    parser.add_argument("--no-leak", action="store_true", help="leave out the leak's table")
    parser.add_argument("--small", action="store_true", help="the smallest size and three folds")
    arguments = parser.parse_args()
    if arguments.quick:
        fold = next(inverted_folds(data.sms(True).head(100), 20))
        train = only(views_of(fold.interest, GRANITE), ("semantic", "density"))
        grid = _grid_on_fold(
            LatentModel(PAPER), train, views_of(fold.rest, GRANITE), fold.rest["label"]
        )
        print_table(
            "One small fold, with the default encoder", pd.DataFrame(grid).groupby("leak").mean()
        )
        return
    sizes, count = (1, 3) if arguments.small else (None, 10)
    results = {
        name: compare(name, SIZES.get(name, (3, 5, 7, 10))[:sizes], count)
        for name in arguments.only
    }
    for corpus, rows in results.items():
        print_table(f"{corpus}: F1 / AUROC (published F1)", result_table(corpus, rows))
    if not arguments.no_leak:
        corpora = [name for name in results if name in SIZES]
        print_table("What the leak and selection on the test set add", leak_table(corpora, count))
    if arguments.diagram:
        rows = pd.concat(results, names=["corpus"]).reset_index().query("method != 'Accept all'")
        texts, events = (
            rows.query("corpus != 'GDELT'"),
            rows.query("corpus == 'GDELT' and size == 60"),
        )
        panels = {
            "News and reviews": texts.pivot_table("AUROC", ["corpus", "size"], "method").dropna(
                axis=1
            ),
            "Events, 60 examples": events.pivot_table("AUROC", "fold", "method"),
        }
        nemenyi_diagram({k: v for k, v in panels.items() if len(v)}).savefig(arguments.diagram)


if __name__ == "__main__":
    main()
