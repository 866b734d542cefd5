"""The paper's Tables 1 and 2 and its analyses, with `preset="paper"`.

Time: about 30 minutes.
Data: CMU-MOSI, CMU-MOSEI, ICT-MMMO and the YouTube dataset; or, with --raw, the paper's recordings.
"""

from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import command_line, mean_sd, print_table
from benchmarks.sentiment import data
from keras_sal.analysis import cluster_ratio, permutation_test, speaker_dependence
from keras_sal.data.features import sentiment_encoder
from keras_sal.data.schema import Schema
from keras_sal.data.speakers import speaker_codes
from keras_sal.estimators.presets.base import TextSources
from keras_sal.estimators.presets.paper import GRID, PaperPreset
from keras_sal.estimators.task import SentimentTraining, Task
from tfds_builders import load_table, prepare

Modalities = tuple[str, ...]
COMBINATIONS = [c for n in (1, 2, 3) for c in combinations(("text", "acoustic", "visual"), n)]
MODELS = ("CNN", "uniform noise", "SAL-CNN")
# The paper's CNN and SAL-CNN, in the order of COMBINATIONS.
PUBLISHED = {
    "MOSI": ".678 .732, .588 .618, .572 .636, .687 .725, .706 .730, .661 .621, .715 .730",
    "YouTube": ".605 .657, .441 .564, .492 .549, .642 .652, .642 .667, .452 .559, .611 .667",
    "MOUD": ".522 .569, .455 .549, .555 .548, .515 .574, .542 .574, .533 .554, .531 .574",
}


def _hidden_ratios(model: Any, phase: dict[str, Any]) -> list[float]:
    features = model.representation.predict(phase["x"], batch_size=128, verbose=0)
    hidden = model.head.get_layer("hidden")(features)
    return [cluster_ratio(hidden, clusters) for clusters in (phase["y"], phase["groups"])]


def run(
    train: pd.DataFrame, tests: dict[str, pd.DataFrame], seed: int, word_vectors: str | None = None
) -> dict[str, Any]:
    """Which test rows each model gets right. All three start from one trained CNN."""
    schema = Schema.of(train)
    encoder = sentiment_encoder() if "text" in schema.widths else None
    preset = PaperPreset(Task(classes=2), TextSources(encoder, word_vectors))
    targets, codes = preset.task.targets(train.label.to_numpy(int)), speaker_codes(train.speaker)[0]
    training = SentimentTraining(preset.task, targets, codes, np.ones(len(codes)), seed=seed)
    model, phase = preset.pretrain(schema.read(train, preset.pooling), training)
    plain_head, results = model.head.get_weights(), {}

    def record(name: str) -> None:
        preset.keep(model, with_sal=name != "CNN")
        results[name] = {
            test: (preset.scores(schema.read(rows, preset.pooling))[:, 0] > 0)
            == rows.label.to_numpy()
            for test, rows in tests.items()
        }
        if len(schema.widths) == 1 and name != "uniform noise":
            results[name]["ratios"] = _hidden_ratios(model, phase)

    record("CNN")
    model.tune(grid=GRID, **phase)
    record("SAL-CNN")
    model.head.set_weights(plain_head)
    model.noise = "uniform"
    model.add(**phase)
    record("uniform noise")
    return results


def row(
    runs: list[dict[str, Any]], name: str, test: pd.DataFrame, probe: float, published: str
) -> dict[str, Any]:
    correct = {model: np.array([one[model][name] for one in runs]) for model in MODELS}
    before, after = correct["CNN"].mean(0), correct["SAL-CNN"].mean(0)
    return {
        "majority": data.majority(test),
        "linear probe": probe,
        **{model: mean_sd(rights.mean(1)) for model, rights in correct.items()},
        "p of the gain": permutation_test(before, after, test.speaker),
        "published CNN, SAL-CNN": published,
    }


def _published(name: str, modalities: Modalities) -> str:
    if name not in PUBLISHED:
        return ""
    pair = PUBLISHED[name].split(", ")[COMBINATIONS.index(modalities)]
    return ", ".join(f"0{figure}" for figure in pair.split())


@cache
def _raw(folders: tuple[str, ...]) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """All three datasets, through one extractor. The encoder reads MOUD's Spanish as it is."""
    tables = []
    for name, folder in zip(
        ("mosi_utterances", "youtube_opinions", "moud_utterances"), folders, strict=True
    ):
        prepare(f"{name}/raw_frames", folder)
        tables.append(load_table(f"{name}/raw_frames"))
    train, test = data.first_videos(tables[0])
    return train, {"MOSI": test, "YouTube": data.polar(tables[1]), "MOUD": data.polar(tables[2])}


def _stand_ins(modalities: Modalities) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    train, test = data.mosi_poria() if "visual" in modalities else data.mosi_paper()
    transfers = {("text",): ("MOSEI", data.mosei_test), ("acoustic",): ("ICT-MMMO", data.ict_mmmo)}
    tests = {"MOSI": test}
    if modalities in transfers:
        name, load = transfers[modalities]
        tests[name] = load()
    return train, tests


def from_mosi(raw: tuple[str, ...], seeds: range, chosen: list[str]) -> None:
    within, across, ratios = {}, {}, {}
    for modalities in (tuple(name.split("+")) for name in chosen):
        train, tests = _raw(raw) if raw else _stand_ins(modalities)
        train = data.only(train, modalities)
        tests = {name: data.only(test, modalities) for name, test in tests.items()}
        runs = [run(train, tests, seed) for seed in seeds]
        title = " + ".join(modalities) + " (leaky)" * ("visual" in modalities and not raw)
        for name, test in tests.items():
            probe = data.linear_probe(train, test)
            figures = row(runs, name, test, probe, _published(name, modalities))
            if name == "MOSI":
                within[title] = figures
            else:
                across[f"{name}, {title} ({len(test)} rows)"] = figures
        if len(modalities) == 1:
            before, after = (np.array([r[m]["ratios"] for r in runs]) for m in ("CNN", "SAL-CNN"))
            for column, clusters in enumerate(("sentiment", "speaker")):
                ratios[f"{title}, by {clusters}"] = {
                    "CNN": mean_sd(before[:, column]),
                    "SAL-CNN": mean_sd(after[:, column]),
                    "change": f"{(after / before)[:, column].mean() - 1:+.0%}",
                }
    print_table("Table 1: within MOSI", pd.DataFrame(within).T)
    print_table("Table 2: from MOSI to other datasets", pd.DataFrame(across).T)
    print_table("Inter- over intra-cluster distance, hidden layer", pd.DataFrame(ratios).T)


def within_youtube(seeds: range) -> None:
    """Each seed is one pass of speaker-disjoint cross-validation."""
    rows = {}
    for modalities in ("acoustic",), ("visual",):
        table = data.only(data.youtube(), modalities)
        splits = data.speaker_splits(table, folds=3)
        runs = []
        for seed in seeds:
            parts = [run(train, {"YouTube": test}, seed) for train, test in splits]
            runs.append(
                {m: {"YouTube": np.concatenate([p[m]["YouTube"] for p in parts])} for m in MODELS}
            )
        tested = pd.concat([test for _, test in splits])
        probe = sum(data.linear_probe(*split) * len(split[1]) for split in splits) / len(tested)
        rows[modalities[0]] = row(runs, "YouTube", tested, probe, _published("YouTube", modalities))
    print_table("Within YouTube (published: trained on MOSI)", pd.DataFrame(rows).T)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--raw", nargs=3, default=(), metavar=("MOSI", "YOUTUBE", "MOUD"))
    parser.add_argument("--seeds", type=int, default=2)
    names = ["+".join(modalities) for modalities in COMBINATIONS]
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="combinations")
    arguments = parser.parse_args()
    if arguments.quick:
        table = data.only(data.polar(data.made_up(rows=6)), ("acoustic",))
        train, test = data.speaker_splits(table, 4)[0]
        figures = row([run(train, {"": test}, 0)], "", test, data.linear_probe(train, test), "")
        print_table("Made up", pd.DataFrame([figures]))
        return
    raw, seeds = tuple(arguments.raw), range(arguments.seeds)
    train, tests = _raw(raw) if raw else _stand_ins(())
    mosi = pd.concat([train, tests["MOSI"]])
    test = pd.DataFrame([speaker_dependence(mosi.label, mosi.speaker)]).map("{:.3g}".format)
    print_table("MOSI: speaker against label (published p: 1.2e-19)", test)
    from_mosi(raw, seeds, arguments.only)
    if not raw:
        within_youtube(seeds)


if __name__ == "__main__":
    main()
