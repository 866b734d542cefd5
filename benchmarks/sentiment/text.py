"""Sentiment from words: the pretrained models and the default preset, on new speakers.

Time: about 4 minutes.
Data: CMU-MOSI, CMU-MOSEI, two corpora of the text suite, and statements.csv beside this file.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import command_line, data_folder, mean_sd, print_table
from benchmarks.sentiment import data
from keras_sal import SentimentClassifier, SentimentRegressor
from keras_sal.metrics import classification_metrics, speaker_intervals
from keras_zoo_core.encoders.loading import EncoderSpec

PUBLISHED = {
    "standard split": {"Self-MM, as rerun by MMSA": 0.855, "MMML, the record": 0.904},
    "paper's protocol": {"SAL-CNN (Wang et al. 2017), verbal": 0.732},
}
FEW_ROWS = 100
METRICS = ["accuracy", "f1", "auroc", "brier"]
# Each variant's number of training rows, if not all, and its parameters.
Variants = dict[str, tuple[int | None, dict[str, bool]]]
VARIANTS: Variants = {
    "Default": (None, {}),
    "Default, pretrained=False": (None, {"pretrained": False}),
    "Default, sal=False, reweight=False": (None, {"sal": False, "reweight": False}),
    f"Default on {FEW_ROWS} rows": (FEW_ROWS, {}),
    f"Default on {FEW_ROWS} rows, pretrained=False": (FEW_ROWS, {"pretrained": False}),
}


def pretrained(encoder: EncoderSpec | None) -> SentimentClassifier:
    return SentimentClassifier.from_preset("sentiment_text", encoder)


def two_class(probabilities: np.ndarray) -> np.ndarray:
    """The probabilities of negative and positive, given that a text is not neutral."""
    polar = probabilities[:, [0, 2]]
    return polar / polar.sum(1, keepdims=True)


def describe(test: pd.DataFrame, runs: list[np.ndarray]) -> dict[str, str]:
    """Means over seeds, and the interval of the mean accuracy from resampling test speakers."""
    scores = pd.DataFrame([classification_metrics(test.label, run, [False, True]) for run in runs])
    correct = np.mean([run.argmax(1) == test.label for run in runs], axis=0)
    interval = speaker_intervals(lambda rows: {"": correct[rows].mean()}, test.speaker).iloc[0]
    return {name: mean_sd(scores[name]) for name in METRICS} | {
        "95% interval of accuracy": f"{interval.low:.3f} to {interval.high:.3f}"
    }


def class_table(
    protocol: str, split: data.Tables, variants: Variants, seeds: range, encoder: EncoderSpec | None
) -> None:
    train, test = split
    baselines = {
        "Majority class": data.majority(test),
        "Linear probe": data.linear_probe(train, test, encoder),
    }
    rows = {
        name: {"accuracy": f"{accuracy:.3f}"}
        for name, accuracy in (baselines | PUBLISHED.get(protocol, {})).items()
    }
    rows["Pretrained"] = describe(test, [two_class(pretrained(encoder).predict_proba(test))])
    for name, (size, options) in variants.items():
        runs = []
        for seed in seeds:
            model = SentimentClassifier(encoder=encoder, random_state=seed).set_params(**options)
            model.fit(train.sample(size, random_state=seed) if size else train)
            runs.append(model.predict_proba(test))
        rows[name] = describe(test, runs)
    title = f"{protocol}: {len(train)} training and {len(test)} test rows"
    print_table(title, pd.DataFrame.from_dict(rows, orient="index"))


def intensity_table(split: data.Tables, seeds: range, encoder: EncoderSpec | None) -> None:
    train, test = split
    models = (SentimentRegressor(encoder=encoder, random_state=seed).fit(train) for seed in seeds)
    runs = {
        "Training median": [np.full(len(test), train.label.median())],
        "Pretrained": [SentimentRegressor.from_preset("sentiment_text", encoder).predict(test)],
        "Default": [model.predict(test) for model in models],
    }
    print_table(f"Intensity: {len(test)} test rows", data.intensity_scores(test, runs))


def elsewhere() -> dict[str, pd.DataFrame]:
    """Texts with the label "negative", "neutral" or "positive", of which none was trained on."""
    tables = {}
    for title, table in ("MOSI", data.mosi_scores()[1]), ("MOSEI", data.mosei_scores()):
        names = np.array(["negative", "neutral", "positive"])[np.sign(table.label).astype(int) + 1]
        tables[title] = table[["text"]].assign(label=names)
    for name in "takeaway_reviews_zh", "financial_phrasebank":
        table = pd.read_csv(data_folder() / "text_suite" / f"{name}.csv.gz")
        is_neutral = table.label == "neutral"
        parts = table[~is_neutral].sample(500, random_state=0), table[is_neutral][:500]
        tables[name] = pd.concat(parts)
    return tables


def statements() -> pd.DataFrame:
    """Model-written statements of fact. Designs were compared on the other part, "dev"."""
    table = pd.read_csv(Path(__file__).with_name("statements.csv"))
    return table[table.part == "report"].assign(label="neutral")


def pretrained_table(tables: dict[str, pd.DataFrame], model: SentimentClassifier) -> None:
    rows = {}
    for title, table in tables.items():
        probabilities, is_polar = model.predict_proba(table), (table.label != "neutral").to_numpy()
        called_neutral = pd.Series(probabilities.argmax(1) == 1)
        rows[title] = {
            "neutral rows": str((~is_polar).sum()),
            "called neutral": called_neutral[~is_polar].mean(),
            "other rows": str(is_polar.sum()),
            "of those, called neutral": called_neutral[is_polar].mean(),
        }
        if is_polar.any():
            polar = table[is_polar]
            scores = classification_metrics(
                polar.label, two_class(probabilities[is_polar]), ["negative", "positive"]
            )
            rows[title] |= {"majority class": data.majority(polar)}
            rows[title] |= {f"two-class {name}": scores[name] for name in ("accuracy", "auroc")}
    print_table("The pretrained classifier", pd.DataFrame.from_dict(rows, orient="index"))


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    arguments, default = parser.parse_args(), {"Default": VARIANTS["Default"]}
    if arguments.quick:
        encoder, (train, test) = (
            partial(data.hashed_words, width=768),
            data.speaker_splits(data.made_up(), 4)[0],
        )
        class_table("made up", (data.polar(train), data.polar(test)), default, range(1), encoder)
        intensity_table((train, test), range(1), encoder)
        pretrained_table({"statements": statements()}, pretrained(encoder))
        return
    seeds = range(arguments.seeds)
    pretrained_table(elsewhere() | {"statements": statements()}, pretrained(None))
    class_table("standard split", data.mosi_standard(), VARIANTS, seeds, None)
    class_table("paper's protocol", data.mosi_paper(), default, seeds, None)
    intensity_table(data.mosi_scores(), seeds, None)


if __name__ == "__main__":
    main()
