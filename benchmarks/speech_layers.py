"""Which of Whisper's layers, and which pooling, recognise emotion best for new speakers.

Time: about 5 minutes.
Data: speech/ased and emodb/ in KERAS_ZOO_DATA, which are development data.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GroupShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import cached, command_line, data_folder, print_table
from benchmarks.speech_corpora import emodb_clips, sound_of, speech_clips
from keras_zoo_core.huggingface import WHISPER_BASE, WHISPER_SMALL
from keras_zoo_core.media.speech.checkpoint import WhisperCheckpoint
from keras_zoo_core.media.speech.encoder import WhisperEncoder, normalized

CANDIDATES = {WHISPER_BASE: [(2, 4), (3, 5), (6, 6)], WHISPER_SMALL: [(3, 6), (4, 7), (5, 9)]}


@cached
def pooled(model: str, paths: list[Path]) -> np.ndarray:
    """Return the mean and deviation over time: (clips, blocks, 2, width)."""
    encoder = WhisperEncoder(WhisperCheckpoint(model), "int8")
    depth = max(last for _, last in CANDIDATES[model])
    states = (normalized(np.array(encoder.hidden_states(sound_of(p), depth))) for p in paths)
    return np.array([np.stack([each.mean(1), each.std(1)], axis=1) for each in states])


def accuracy(features: np.ndarray, clips: pd.DataFrame, speakers: int) -> float:
    """Train on few speakers, since with all of them every candidate is near the ceiling."""
    model = make_pipeline(StandardScaler(), RidgeClassifier(0.2 * features.shape[1]))
    splits = GroupShuffleSplit(20, train_size=speakers, random_state=0)
    return cross_val_score(
        model, features, clips["label"], groups=clips["speaker"], cv=splits
    ).mean()


def rows(quick: bool) -> Iterator[dict[str, object]]:
    ased, emodb = speech_clips("ased"), emodb_clips()
    ased["path"] = [data_folder() / "speech" / "ased" / path for path in ased["path"]]
    tasks = [("ASED", ased, 6), ("ASED", ased, 20), ("EmoDB", emodb, 4)]
    if quick:
        tasks = [("EmoDB", emodb[::12], 6)]
    for model, candidates in list(CANDIDATES.items())[: 1 if quick else None]:
        for first, last in candidates:
            for pooling, statistics in (("mean", 1), ("mean and deviation", 2)):
                scores = {}
                for name, clips, speakers in tasks:
                    blocks = pooled(model, clips["path"].tolist())[:, first - 1 : last, :statistics]
                    features = blocks.mean(axis=1).reshape(len(clips), -1)
                    scores[f"{name}, {speakers} speakers"] = accuracy(features, clips, speakers)
                choice = {"model": model, "blocks": f"{first}-{last}", "pooling": pooling}
                yield {**choice, **scores, "mean": np.mean(list(scores.values()))}


def main() -> None:
    print_table("Whisper's layers", pd.DataFrame(rows(command_line(__doc__).parse_args().quick)))


if __name__ == "__main__":
    main()
