"""The segmented recordings, in CMU's layout or MMSA's."""

from pathlib import Path

import pandas as pd

from tfds_builders.common.archives import unpack_members
from tfds_builders.common.utterances import KEY, read_mmsa_labels

# <video>_<clip>.mp4 in CMU's archive, <video>/<clip>.mp4 in MMSA's.
SEGMENT = r"([^/]+)[_/](\d+)\.(mp4|wav)"


def list_clips(labels: Path, recordings: Path, scratch: Path) -> pd.DataFrame:
    table = read_mmsa_labels(labels)
    found = unpack_members(recordings, SEGMENT, scratch)
    # Videos go last, so that they replace the sound files of the same clips.
    found.sort(key=lambda each: each[0][3] == "mp4")
    paths = {(match[1], int(match[2])): str(path) for match, path in found}
    return table.assign(path=[paths.get(key) for key in table[KEY].itertuples(index=False)])
