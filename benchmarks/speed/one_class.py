"""`keras-mvae find` beside the fastest runner of its encoder followed by logistic regression.

Time: about 4 minutes, and 3 more with `--piles huge`.
Data: text_suite, screening and gdelt_standin.

Both sides start from a new process, with no vector cached. `benchmarks.speed.encoding` shows which
runner is the fastest on a machine.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.common import command_line, cpu_name, data_folder, print_table
from benchmarks.one_class.data import sample
from benchmarks.one_class.runs import logistic_regression
from benchmarks.one_class.suite import corpus
from benchmarks.review.reviews import reviews
from benchmarks.speed.encoding import PEERS, prepare_peers, run_runner
from keras_zoo_core.encoders import load_encoder
from keras_zoo_core.encoders.pooling import unit_rows
from keras_zoo_core.huggingface import GRANITE

_ROOT = Path(__file__).parents[2]
_FIND = "import sys; from keras_zoo_cli.mvae.parser import main; sys.exit(main())"
_PASSAGE = 126  # tokens, without the two special ones


def short_texts(rows: int) -> tuple[list[str], pd.DataFrame]:
    """About 2% are banking77's questions about transfers, 11% its others, the rest headlines."""
    questions = corpus("banking77").assign(label=lambda t: t["label"].str.contains("transfer"))
    matches = sample(questions[questions["label"]], len(questions))
    titles = pd.read_csv(data_folder() / "gdelt_standin/gdelt_2026_keyword_events.tsv.gz", sep="\t")
    others = sample(questions[~questions["label"]], rows * 11 // 100)
    own = matches.iloc[40 : 40 + rows // 50]
    headlines = sample(titles, rows - len(own) - len(others)).rename(columns={"title": "text"})
    pile = pd.concat([own, others, headlines.assign(label=False)])[["text", "label"]]
    return list(matches["text"][:40]), sample(pile, rows).reset_index(drop=True)


def abstracts(rows: int) -> tuple[list[str], pd.DataFrame]:
    """Of the largest "report" review, with 20 of its other included records as the examples."""
    review = reviews("report")[-1]
    texts = review.records["title"] + " " + review.records["abstract"]
    table = pd.DataFrame({"text": texts, "label": review.truth})
    return list(table[rows:].query("label")["text"][:20]), table[:rows]


PILES = {
    "abstracts": partial(abstracts, 2_500),
    "short": partial(short_texts, 10_000),
    "huge": partial(short_texts, 100_000),
}


def _ours(examples: list[str], pile: list[str], preset: str) -> np.ndarray:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pd.DataFrame({"text": examples}).to_csv(folder / "examples.csv", index=False)
        pd.DataFrame({"text": pile}).to_csv(folder / "pile.csv", index_label="number")
        words = ["find", "examples.csv", "pile.csv", "-o", "found.csv", "-q", "--preset", preset]
        variables = os.environ | {"PYTHONPATH": str(_ROOT), "KERAS_ZOO_CACHE_MB": "0"}
        subprocess.run([sys.executable, "-c", _FIND, *words], cwd=folder, env=variables, check=True)
        return (
            pd.read_csv(folder / "found.csv", index_col="number")["score"].sort_index().to_numpy()
        )


def _peer(examples: list[str], pile: list[str], runner: str) -> np.ndarray:
    job = {"pile": (examples[:1], examples + pile)}
    vectors = unit_rows(run_runner(runner, {GRANITE: job})["pile vectors"])
    return logistic_regression(vectors[: len(examples)], vectors[len(examples) :])


def _openings(texts: list[str]) -> list[str]:
    """As much of each text as the finder encodes."""
    pieces = load_encoder(GRANITE).pieces(texts)  # type: ignore[attr-defined]
    lengths = (
        len(text) * _PASSAGE // max(len(own), 1) for text, own in zip(texts, pieces, strict=True)
    )
    return [text[:length] for text, length in zip(texts, lengths, strict=True)]


def compare(
    examples: list[str], pile: pd.DataFrame, runners: list[str], preset: str
) -> pd.DataFrame:
    texts = list(pile["text"])
    sides = {"`keras-mvae find`": partial(_ours, examples, texts, preset)}
    for runner in runners:
        _peer(examples, texts[:20], runner)  # converts the model, once for each machine
        sides[f"{PEERS[runner]}, then logistic regression"] = partial(
            _peer, examples, texts, runner
        )
        if np.mean(list(map(len, texts))) > 4 * _PASSAGE:
            cut = _openings(examples), _openings(texts)
            sides[f"{PEERS[runner]}, reading 128 tokens as we do"] = partial(_peer, *cut, runner)
    table = {}
    for name, work in sides.items():
        start, cpu = time.perf_counter(), sum(os.times()[:4])
        scores = work()
        table[name] = {
            "Seconds": f"{time.perf_counter() - start:.1f}",
            "CPU seconds": f"{sum(os.times()[:4]) - cpu:.1f}",
            "Average precision": average_precision_score(pile["label"], scores),
        }
    return pd.DataFrame(table).T


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--piles", nargs="+", choices=list(PILES), default=list(PILES)[:2])
    parser.add_argument("--runners", nargs="+", choices=list(PEERS), default=["openvino"])
    arguments = parser.parse_args()
    if arguments.quick:
        print_table("100 abstracts", compare(*abstracts(100), [], "fast"))
        return
    prepare_peers(GRANITE)
    for name in arguments.piles:
        examples, pile = PILES[name]()
        title = f"{name}: {pile['label'].mean():.1%} of {len(pile):,} texts match ({cpu_name()})"
        print_table(title, compare(examples, pile, arguments.runners, "default"))


if __name__ == "__main__":
    main()
