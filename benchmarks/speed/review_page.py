"""How long the review page makes a reader wait, for the first text and after each mark.

Time: about 2 minutes.
Data: screening/Wallace_2010_proton_beam and GDELT. KERAS_ZOO_PEERS names a Python with ASReview.

The command runs in a new process with an empty cache of embeddings, and is driven by the page's own
requests. A mark's time holds the write to disk and the next text with its reasons. ASReview, also
in a new process, imports the same file and ranks it with its default model. Both start from one
included and one excluded record. A machine's very first run also converts the encoder, so a second
run keeps that conversion and nothing else.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pandas as pd

from benchmarks.common import command_line, cpu_name, data_folder, print_table
from benchmarks.speed.inputs import headlines
from keras_zoo_cli.examples import app_reviews
from keras_zoo_core.files import scratch_folder

_READING_SECONDS, _TARGET_SECONDS = 0.5, 0.2
_COMMAND = "import sys; from keras_zoo_cli.mvae.parser import main; sys.exit(main())"
_ASREVIEW = """
import sys, asreview, numpy as np
from asreview.models.models import get_ai_config

database = asreview.load_dataset(sys.argv[1])
cycle = asreview.ActiveLearningCycle.from_meta(get_ai_config()["value"])
features = cycle.transform(database.input.get_df())
cycle.fit(features[list(map(int, sys.argv[2:]))], np.array([1, 0]))
print(cycle.rank(features)[0], flush=True)
"""


def asreview_seconds(pile: Path, start: list[int]) -> float:
    python = os.environ.get("KERAS_ZOO_PEERS", sys.executable)
    command, began = [python, "-c", _ASREVIEW, pile.name, *map(str, start)], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=pile.parent) as peer:
        assert peer.stdout and peer.stdout.readline(), "ASReview failed"
        return time.perf_counter() - began


def ask(address: str, body: object = None) -> dict:
    content = json.dumps(body).encode() if body else None
    request = Request(address, content, {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request) as reply:
        return json.load(reply)


def read(address: str, card: dict, included: np.ndarray, marks: int) -> pd.DataFrame:
    """For each mark, the seconds to the next text and the share of the pile that was encoded."""
    waits = []
    for _ in range(marks):
        time.sleep(_READING_SECONDS)
        answer = {"mark": "yes" if included[card["row"]] else "no", "note": ""}
        began = time.perf_counter()
        ask(f"{address}texts/{card['row']}", {"answer": answer, "was": card["answer"]})
        card = ask(f"{address}texts/next")["card"]
        waits.append((time.perf_counter() - began, ask(f"{address}progress")["encoded"]))
    return pd.DataFrame(waits, columns=["seconds", "encoded"])


def measure(
    table: pd.DataFrame, preset: str, marks: int, cache: Path, *, peer: bool = False
) -> dict[str, object]:
    """`table` holds the texts, and the truth in its column `included`."""
    included = table["included"].to_numpy(bool)
    start = [int(included.argmax()), int(included.argmin())]
    kept = "the converted encoder" if (cache / "converted").exists() else "nothing"
    with scratch_folder() as folder:
        examples, pile = folder / "examples.csv", folder / "pile.csv"
        table.iloc[start].rename(columns={"included": "label"}).to_csv(examples, index=False)
        table.drop(columns="included").to_csv(pile, index=False)
        theirs = asreview_seconds(pile, start) if peer else np.nan
        words = ["review", examples, pile, "--goal", "find_all", "--preset", preset, "--quiet"]
        began = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, "-c", _COMMAND, *map(str, words)],
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"KERAS_ZOO_CACHE": str(cache)},
        ) as server:
            try:
                assert server.stdout and (address := server.stdout.readline().strip())
                card = ask(f"{address}texts/next")["card"]
                ours = time.perf_counter() - began
                waits = read(address, card, included, marks)
            finally:
                server.kill()
    return {
        "Preset": preset,
        "Texts": f"{len(table):,}",
        "Cached": kept,
        "First text (s)": ours,
        "ASReview (s)": theirs,
        "Ratio": ours / theirs,
        "Marks while encoding": f"{(waits['encoded'] < 1).sum()} of {marks}",
        "Median mark (s)": waits["seconds"].median(),
        "Slowest mark (s)": waits["seconds"].max(),
        f"Marks over {_TARGET_SECONDS} s": (waits["seconds"] > _TARGET_SECONDS).sum(),
    }


def measurements(cache: Path, quick: bool) -> Iterator[dict[str, object]]:
    if quick:
        reviews = app_reviews()[1][:100]
        reviews["included"] = reviews.pop("kind") == "bug report"
        yield measure(reviews, "fast", 2, cache)
        return
    short = pd.DataFrame({"text": headlines(100_000)})
    word = short["text"].str.lower().str.findall(r"\w{6,}").explode().mode()[0]
    yield measure(
        short.assign(included=short["text"].str.contains(word, case=False)), "fast", 30, cache
    )
    abstracts = pd.read_csv(data_folder() / "screening" / "Wallace_2010_proton_beam.csv.gz")
    for _ in range(2):
        for folder in set(cache.glob("*/")) - {cache / "converted"}:
            shutil.rmtree(folder)
        yield measure(abstracts, "default", 50, cache, peer=True)


def main() -> None:
    quick = command_line(__doc__).parse_args().quick
    with scratch_folder() as folder:
        table = pd.DataFrame(measurements(folder / "cache", quick))
    print_table(f"The review page, on {cpu_name()}", table)


if __name__ == "__main__":
    main()
