"""Each utterance's features equal its MARK, so that a wrong join shows."""

import pickle

import h5py
import numpy as np

from tests.builders.made_up.files import delimited, write_files, zipped

# video, clip, text, score, standard split, Poria's split
UTTERANCES = [
    ("_a_b", 10, "WHAT A DULL KITE", -2.0, "train", "test"),
    ("_a_b", 2, "NA", 0.0, "train", "test"),
    ("_a_b", 1, "I LIKE THE KITE", 1.5, "train", "test"),
    ("0012", 1, "A FINE TEAPOT", 2.25, "valid", "train"),
    ("z-9", 1, "THE LID IS BAD", -1.0, "test", "train"),
    ("z-9", 2, "THE SPOUT IS GOOD", 3.0, "test", "train"),
]
MARKS = {row[2]: float(number) for number, row in enumerate(UTTERANCES, start=1)}


def write_labels(folder, rows=UTTERANCES):
    header = ["video_id", "clip_id", "text", "label", "mode"]
    return write_files(folder, {"label.csv": delimited([header, *(row[:5] for row in rows)])})


def write_mosi(folder):
    write_labels(folder)
    write_files(folder, poria_files() | pickles())
    write_sdk(folder)
    recordings = {
        f"Raw/Video/Segmented/{video}_{clip}.mp4": str(MARKS[text])
        for video, clip, text, *_ in UTTERANCES[:4]
    }
    sounds = {f"Raw/Audio/WAV_16000/Segmented/{name}.wav": "5.0" for name in ("z-9_1", "0012_1")}
    write_files(folder, {"CMU_MOSI.zip": zipped(recordings | sounds)})


def poria_files():
    transcripts = [(f"{row[0]}_{row[1]}", row[2], 1, int(row[3] >= 0)) for row in UTTERANCES]
    files = {"poria/transcripts.csv": delimited(transcripts)}
    for split in ("train", "test"):
        rows = [row for row in range(len(UTTERANCES)) if UTTERANCES[row][5] == split][::-1]
        files[f"poria/text_{split}.csv"] = delimited([row, *[row + 1] * 100] for row in rows)
        for kind, width in (("audio", 73), ("video", 100)):
            values = ([*[row + 1] * width, transcripts[row][3]] for row in rows)
            files[f"poria/{kind}/{kind}_{split}0.csv"] = delimited(values)
    return files


def padded(rows, width):
    """Two steps around the mark, after one of padding."""
    steps = [[0, MARKS[row[2]] - 0.5, MARKS[row[2]] + 0.5] for row in rows]
    return np.repeat(np.array(steps, np.float32)[:, :, None], width, axis=2)


def pickles():
    mmsa, large, small = {}, {}, {}
    for split in ("train", "valid", "test"):
        rows = [row for row in UTTERANCES if row[4] == split]
        scores = np.array([row[3] for row in rows])
        mmsa[split] = {
            "id": np.array([f"{row[0]}$_${row[1]}" for row in rows]),
            "raw_text": np.array([row[2] for row in rows]),
            "regression_labels": scores,
            "audio": padded(rows, 5),
            "vision": padded(rows, 20),
        }
        shared = {"labels": scores.reshape(-1, 1, 1), "text": padded(rows, 300)}
        large[split] = shared | {
            "id": [f"{row[0]}[{row[1] - 1}]" for row in rows],
            "audio": padded(rows, 74),
            "vision": padded(rows, 35),
        }
        small[split] = shared | {
            "id": np.array([[f"{row[0]}_{row[1]}", "0.0", "1.0"] for row in rows], "S"),
            "audio": padded(rows, 5),
            "vision": padded(rows, 20),
        }
    large["valid"]["audio"][0, 1, 7] = -np.inf
    large["valid"]["vision"][0] = 0
    return {
        "aligned_50.pkl": pickle.dumps(mmsa, 4),
        "unaligned_50.pkl": pickle.dumps(mmsa, 5),
        "mosi_raw.pkl": pickle.dumps(large, 3),
        "mosi_data.pkl": pickle.dumps(small, 2),
    }


def write_csd(path, videos):
    with h5py.File(path, "w") as file:
        for video, (features, intervals) in videos.items():
            file[f"any root/data/{video}/features"] = features
            file[f"any root/data/{video}/intervals"] = np.array(intervals, float)


def write_sdk(folder, shift=0):
    """Clip k lasts from 10k to 10k + 5 s; `shift` puts the label file on another clock."""
    scores, words, acoustic = {}, {}, {}
    for video in {row[0] for row in UTTERANCES}:
        rows = {row[1]: row for row in UTTERANCES if row[0] == video}
        clips = range(1, max(rows) + 1)
        scores[video] = (
            [[rows[clip][3] if clip in rows else 0] for clip in clips],
            [[10 * clip + shift, 10 * clip + 5 + shift] for clip in clips],
        )
        spoken = [
            (word, 10 * clip + step)
            for clip, row in rows.items()
            for step, word in enumerate(["sp", *row[2].lower().split()])
        ]
        words[video] = (np.array([[w] for w, _ in spoken], "S"), [[t, t + 1] for _, t in spoken])
        frames = [(MARKS[row[2]], 10 * clip + 1) for clip, row in rows.items()] + [(99, 7)]
        acoustic[video] = ([[mark] * 3 for mark, _ in frames], [[t, t + 1] for _, t in frames])
    write_csd(folder / "CMU_MOSI_Opinion_Labels.csd", scores)
    write_csd(folder / "CMU_MOSI_TimestampedWords.csd", words)
    write_csd(folder / "CMU_MOSI_COVAREP.csd", acoustic)
