"""Speech features, a corpus of clips and an hour-long call, beside the usual ways to run Whisper.

Time: about 12 minutes.
Data: speech/ in KERAS_ZOO_DATA; transformers and faster-whisper in the Python that
KERAS_ZOO_PEERS names. The call and the corpus run on one thread, each as a whole command.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import cpu_count
from scipy.io import wavfile
from threadpoolctl import threadpool_limits

from benchmarks.common import command_line, cpu_name, data_folder, print_table
from benchmarks.media import in_transformers
from benchmarks.speech_corpora import sound_of
from benchmarks.transcripts import PEER_MODEL_HELP, in_faster_whisper, ravdess, words
from keras_zoo_core.media.decoding import SAMPLE_RATE
from keras_zoo_core.media.speech.features import BLOCKS, MODEL, WhisperFeatures

TABLES = ("features", "corpus", "call")
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TF_NUM_INTRAOP_THREADS": "1"}


def features_table(count: int, with_peers: bool) -> pd.DataFrame:
    """Seconds for each RAVDESS clip of up to 3 s, on all cores, after a first call."""
    paths = ravdess()["path"].sample(count, random_state=0)
    # The first 0.4 s of these clips are silent.
    sounds = [sound_of(path)[SAMPLE_RATE * 2 // 5 :][: 3 * SAMPLE_RATE] for path in paths]
    work = partial(WhisperFeatures(), notes=[])
    with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(work, sounds[: cpu_count()]))
        start = time.perf_counter()
        list(pool.map(work, sounds))
        seconds = {"ours": (time.perf_counter() - start) / count}
    if with_peers:
        seconds["transformers, as usually called"] = _in_transformers(sounds[: count // 5])
        cut = ["--own-length", "--depth", str(BLOCKS[-1])]
        seconds["transformers, cut to our blocks and the clip"] = _in_transformers(sounds, *cut)
    return pd.Series(seconds, name="s a clip").to_frame()


def _in_transformers(sounds: Sequence[np.ndarray], *options: str) -> float:
    return float(in_transformers(MODEL, [sounds[0], *sounds], *options)["seconds"]) / len(sounds)


def keras_sal(*arguments: object) -> list[str]:
    """Run a command with nothing kept from earlier ones, and return its transcripts."""
    program = "import sys; from keras_zoo_cli.sal.parser import main; sys.exit(main())"
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.csv")
        command = [sys.executable, "-c", program, *arguments, "--workers", 1, "-o", output]
        environment = os.environ | _ONE_THREAD | {"KERAS_ZOO_CACHE_MB": "0"}
        subprocess.run(list(map(str, command)), env=environment, check=True)
        return pd.read_csv(output, keep_default_na=False)["text"].tolist()


def timed(work: Callable[[], list[str]]) -> dict[str, int]:
    """`work` runs in a process of its own, so its start-up counts."""
    before, texts, after = os.times(), work(), os.times()
    spent = dict(zip(("user", "system", "wall"), np.subtract(after, before)[2:], strict=True))
    return {
        "CPU s": round(spent["user"] + spent["system"]),
        "wall s": round(spent["wall"]),
        "words": sum(len(words(text)) for text in texts),
    }


def corpus_table() -> pd.DataFrame:
    clips = data_folder() / "speech" / "urdu" / "clips.csv"
    return pd.DataFrame({"keras-sal extract": timed(partial(keras_sal, "extract", clips))}).T


def call_table(minutes: int, peer_model: str) -> pd.DataFrame:
    """The five real conversations, at one level, over and over."""
    paths = sorted((data_folder() / "speech" / "conversations").glob("*.wav"))
    once = np.concatenate([0.03 * sound / sound.std() for sound in map(sound_of, paths)])
    call = np.resize(once, minutes * 60 * SAMPLE_RATE)
    with tempfile.TemporaryDirectory() as folder:
        wavfile.write(path := Path(folder, "call.wav"), SAMPLE_RATE, call)
        runs = {
            "keras-sal predict": partial(
                keras_sal, "predict", "sentiment_text", path, "--timeline"
            ),
            "faster-whisper, batched": partial(in_faster_whisper, [call], peer_model, True),
            "faster-whisper": partial(in_faster_whisper, [call], peer_model),
        }
        keras_sal("predict", "sentiment_text", paths[0])  # to convert the models
        return pd.DataFrame({name: timed(run) for name, run in runs.items()}).T


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--minutes", type=int, default=60, help="the call's length")
    parser.add_argument("--peer-model", default="base", help=PEER_MODEL_HELP)
    given = parser.parse_args()
    tables: dict[str, Callable[[], pd.DataFrame]] = {
        "features": partial(features_table, 4 if given.quick else 30, with_peers=not given.quick),
        "call": partial(call_table, given.minutes, given.peer_model),
        "corpus": corpus_table,
    }
    for name in ["features"] if given.quick else given.only:
        print_table(f"Speech: {name}; {cpu_name()}", tables[name]())


if __name__ == "__main__":
    main()
