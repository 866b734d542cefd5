"""Speech features and transcription of 3 s clips, beside transformers and the released version.

Run: KERAS_ZOO_RELEASED=FOLDER [KERAS_ZOO_PEERS=PYTHON] python -m benchmarks.speed.speech [--quick]
The clips are RAVDESS's, from KERAS_ZOO_DATA. Every run uses all cores, after a first call that
loads and converts its model.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from benchmarks.common import print_table
from benchmarks.media import in_transformers
from benchmarks.speech_corpora import SOUND_ONLY, sound_of
from benchmarks.transcripts import ravdess, released_transcripts
from keras_zoo_core.huggingface import WHISPER_BASE
from keras_zoo_core.media import durations, extract_features
from keras_zoo_core.media.decoding import SAMPLE_RATE
from keras_zoo_core.media.speech.features import BLOCKS, MODEL, WhisperFeatures
from keras_zoo_core.media.speech.transcription import Transcriber


def seconds_a_clip(work: Callable[[np.ndarray], Any], sounds: Sequence[np.ndarray]) -> float:
    with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(work, sounds[: cpu_count()]))
        start = time.perf_counter()
        list(pool.map(work, sounds))
        return (time.perf_counter() - start) / len(sounds)


def transformers_seconds_a_clip(sounds: Sequence[np.ndarray], *options: str) -> float:
    return float(in_transformers(MODEL, [sounds[0], *sounds], *options)["seconds"]) / len(sounds)


def comparisons(sounds: Sequence[np.ndarray]) -> pd.DataFrame:
    features = seconds_a_clip(partial(WhisperFeatures(), notes=[]), sounds)
    transcripts = seconds_a_clip(Transcriber(WHISPER_BASE, cpu_count()), sounds)
    cut = ["--own-length", "--depth", str(BLOCKS[-1])]
    rows = [
        (
            "Speech features",
            features,
            f"transformers' {MODEL} encoder, as usually called (float32, padded to 30 s)",
            transformers_seconds_a_clip(sounds[: len(sounds) // 5]),
        ),
        (
            "Speech features",
            features,
            "the same, cut to our blocks and the clip's own length",
            transformers_seconds_a_clip(sounds, *cut),
        ),
        (
            "Transcription",
            transcripts,
            "the released version",
            released_transcripts(sounds, cpu_count())[1] / len(sounds),
        ),
    ]
    table = pd.DataFrame(rows, columns=["work", "our s a clip", "beside", "its s a clip"])
    return table.assign(ratio=table["its s a clip"] / table["our s a clip"])


def real_time_factor(paths: list[Path]) -> dict[str, Any]:
    """Time the whole of `extract_features`: loading the model, decoding and all 880 columns."""
    start = time.perf_counter()
    extract_features(paths, SOUND_ONLY, resume=False)
    seconds, recorded = time.perf_counter() - start, durations(paths).sum()
    return {"clips": len(paths), "seconds": seconds, "times real time": recorded / seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="6 clips in place of 30")
    count = 6 if parser.parse_args().quick else 30
    paths = ravdess()["path"].sample(frac=1, random_state=0).tolist()
    # The first 0.4 s of these clips are silent.
    sounds = [sound_of(path)[SAMPLE_RATE * 2 // 5 :][: 3 * SAMPLE_RATE] for path in paths[:count]]
    print_table(f"{count} clips of up to 3 s", comparisons(sounds))
    sizes = (3 * count, 30 * count)
    print_table(
        "Sound features from files", pd.DataFrame(real_time_factor(paths[:n]) for n in sizes)
    )


if __name__ == "__main__":
    main()
