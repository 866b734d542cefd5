"""How long the review page makes a reader wait: python -m benchmarks.speed.review_page

Each mark goes through the page's own requests, with the write to disk, the next text's reasons and
the new progress figures. The model is refitted in the background meanwhile.
"""

import argparse
import time

import numpy as np
import pandas as pd

from benchmarks.speed.inputs import headlines
from keras_mvae import Review
from keras_zoo_cli.mvae.parser import build_parser
from keras_zoo_cli.mvae.search import read_search
from keras_zoo_cli.review.server import create_app
from keras_zoo_cli.review.session import Session
from keras_zoo_core.files import scratch_folder

_MARKS = 60
_READING_SECONDS = 0.2


def waits(rows: int, preset: str) -> np.ndarray:
    """The seconds from each mark to the next text."""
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
        card, seconds = client.get("/page/texts/next").get_json()["card"], []
        for _ in range(_MARKS):
            time.sleep(_READING_SECONDS)
            answer = {"mark": "yes" if word in card["text"].lower() else "no", "was": None}
            start = time.perf_counter()
            client.post(f"/page/texts/{card['key']}", json=answer)
            card = client.get("/page/texts/next").get_json()["card"]
            seconds.append(time.perf_counter() - start)
        review.wait()
    return np.array(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--preset", default="fast")
    arguments = parser.parse_args()
    print("| Texts in the pile | From a mark to the next text: median (s) | Slowest (s) |")
    print("|---|---|---|")
    for rows in arguments.rows:
        seconds = waits(rows, arguments.preset)
        print(f"| {rows:,} | {np.median(seconds):.3f} | {seconds.max():.3f} |", flush=True)


if __name__ == "__main__":
    main()
