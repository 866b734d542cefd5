"""Time preparing and loading each dataset from its real files.

Run: KERAS_ZOO_DATA=FOLDER python -m benchmarks.speed.datasets
"""

import time
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory

import pandas as pd
import tensorflow_datasets as tfds

from benchmarks.common import data_folder, print_table
from tfds_builders import load_table, prepare

FOLDERS = {
    "youtube_opinions": "youtube",
    "mosi_utterances": "mosi",
    "fake_br": "fakebr",
    "fake_news_net": "fnn_gossipcop",
    "relevant_reviews": "app_reviews_arminer",
    "mosei_utterances": "mosei",
    "gdelt_events": "gdelt_standin",
}


def cpu_seconds(work: Callable[[], object]) -> str:
    start = time.process_time()
    work()
    return f"{time.process_time() - start:.2f}"


def load_by_example(name: str, data_dir: str) -> pd.DataFrame:
    """The usual way, which `tfds.as_dataframe` also takes: one example at a time."""
    return pd.DataFrame(tfds.as_numpy(tfds.load(name, split="all", data_dir=data_dir)))


def measure(name: str) -> dict[str, object]:
    with TemporaryDirectory() as data_dir:
        build = partial(prepare, name, data_folder() / FOLDERS[name], data_dir=data_dir)
        times = {
            "Prepare": cpu_seconds(build),
            "Prepare, unchanged": cpu_seconds(build),
            "`load_table`": cpu_seconds(partial(load_table, name, data_dir=data_dir)),
            "By example": cpu_seconds(partial(load_by_example, name, data_dir)),
        }
        return {"Dataset": name, "Rows": build().info.splits.total_num_examples, **times}


def main() -> None:
    tfds.disable_progress_bar()
    measure("youtube_opinions")  # Starts TensorFlow.
    print_table("TFDS, CPU seconds", pd.DataFrame(map(measure, FOLDERS)))


if __name__ == "__main__":
    main()
