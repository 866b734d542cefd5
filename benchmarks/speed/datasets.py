"""Time preparing and loading each dataset from its real files.

Time: about 2 minutes.
Data: the source files of seven datasets, in KERAS_ZOO_DATA.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import tensorflow_datasets as tfds

from benchmarks.common import command_line, cpu_name, data_folder, print_table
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


def measure(name: str, source: Path, verify: bool = True) -> dict[str, object]:
    with TemporaryDirectory() as data_dir:
        build = partial(prepare, name, source, data_dir=data_dir, verify=verify)
        times = {
            "Prepare": cpu_seconds(build),
            "Prepare, unchanged": cpu_seconds(build),
            "`load_table`": cpu_seconds(partial(load_table, name, data_dir=data_dir)),
            "By example": cpu_seconds(partial(load_by_example, name, data_dir)),
        }
        return {"Dataset": name, "Rows": build().info.splits.total_num_examples, **times}


def measure_made_up() -> dict[str, object]:
    with TemporaryDirectory() as folder:
        rows = "".join(f"kite,{clip},What a fine kite,2.0,train\n" for clip in range(20))
        Path(folder, "label.csv").write_text(f"video_id,clip_id,text,label,mode\n{rows}")
        return measure("mosei_utterances", Path(folder), verify=False)


def main(argv: Sequence[str] | None = None) -> None:
    arguments = command_line(__doc__).parse_args(argv)
    tfds.disable_progress_bar()
    rows = [measure_made_up()]  # This also starts TensorFlow.
    if not arguments.quick:
        rows = [measure(name, data_folder() / folder) for name, folder in FOLDERS.items()]
    print_table(f"TFDS, CPU seconds ({cpu_name()})", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
