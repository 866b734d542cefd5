"""How long the review page makes a reader wait: python -m benchmarks.speed.review_page

Each mark goes through the page's own requests, with the write to disk and the next text's reasons.
The model is refitted in the background meanwhile, and the progress figures follow the text.
"""

import argparse
import time

import numpy as np
import pandas as pd

from benchmarks.common import print_table
from benchmarks.speed.inputs import headlines
from keras_mvae import Review
from keras_zoo_cli.mvae.parser import build_parser
from keras_zoo_cli.mvae.review.server import create_app
from keras_zoo_cli.mvae.review.session import Session
from keras_zoo_cli.mvae.search import read_search
from keras_zoo_core.files import scratch_folder

_PILES = [("fast", 100_000), ("default", 1_000)]
_MARKS = 30
_READING_SECONDS = 0.5


def waits(preset: str, rows: int) -> dict[str, object]:
    texts = pd.DataFrame({"text": headlines(rows)})
    word = texts["text"].str.lower().str.findall(r"\w{6,}").explode().mode()[0]
    with scratch_folder() as folder:
        files = [folder / "examples.csv", folder / "pile.csv"]
        texts[texts["text"].str.contains(word, case=False)][:20].to_csv(files[0], index=False)
        texts.to_csv(files[1], index=False)
        search = read_search(build_parser().parse_args(["review", *map(str, files)]))
        assert search.pile is not None
        review = Review(search.examples, search.pile.documents, "find_all", preset, background=True)
        client = create_app(Session(search, review, 0.95), {}, "page").test_client()
        card, clocks = client.get("/page/texts/next").get_json()["card"], []
        for _ in range(_MARKS):
            time.sleep(_READING_SECONDS)
            answer = {"mark": "yes" if word in card["text"].lower() else "no", "was": None}
            start = np.array([time.perf_counter(), time.thread_time()])
            client.post(f"/page/texts/{card['key']}", json=answer)
            card = client.get("/page/texts/next").get_json()["card"]
            clocks.append([time.perf_counter(), time.thread_time()] - start)
            client.get("/page/progress")
        review.wait()
    seconds, computing = np.transpose(clocks)
    return {
        "Preset": preset,
        "Texts in the pile": f"{rows:,}",
        "Median (s)": np.median(seconds),
        "Slowest (s)": seconds.max(),
        "Median CPU time of the requests (s)": np.median(computing),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="piles of a tenth of the size")
    shrink = 10 if parser.parse_args().quick else 1
    table = pd.DataFrame([waits(preset, rows // shrink) for preset, rows in _PILES])
    print_table("The review page: from a mark to the next text", table)


if __name__ == "__main__":
    main()
