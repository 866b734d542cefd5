"""Peak memory for a long video, as a timeline and as one row.

Time: about 8 minutes.
Data: crema_d/ and emodb/ in KERAS_ZOO_DATA.
"""

import re
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path

import av
import numpy as np
import pandas as pd

from benchmarks.common import command_line, cpu_name, data_folder, print_table
from benchmarks.speech_corpora import emodb_clips, sound_of
from keras_zoo_core.media import ExtractorSettings, extract_features, split_at_pauses
from keras_zoo_core.media.clips import Clip
from keras_zoo_core.media.decoding import SAMPLE_RATE, read_pictures

PICTURE_RATE = 2  # Pictures are read one at a time, so more of them would only take longer.
PAUSE = np.zeros(2 * SAMPLE_RATE, np.float32)


def write_video(path: Path, minutes: float) -> int:
    """Show a CREMA-D actor over EmoDB's sentences, with pauses. Returns how many were spoken."""
    actor = Clip(min(data_folder().glob("crema_d/*.flv")))
    pictures = cycle([picture.copy() for _, picture in read_pictures(actor, [])])
    sentences = samples = shown = 0
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", PICTURE_RATE, {"preset": "ultrafast", "g": "8"})
        video.cctx.height, video.cctx.width, _ = next(pictures).shape
        audio = container.add_stream("flac", SAMPLE_RATE, layout="mono")
        for sentence in map(sound_of, cycle(emodb_clips()["path"])):
            sound = np.concatenate([sentence, PAUSE])
            if samples + len(sound) > minutes * 60 * SAMPLE_RATE:
                break
            frame = av.AudioFrame.from_ndarray(sound[None], format="flt", layout="mono")
            frame.sample_rate, frame.pts = SAMPLE_RATE, samples
            container.mux(audio.encode(frame))
            sentences, samples = sentences + 1, samples + len(sound)
            while shown < samples * PICTURE_RATE / SAMPLE_RATE:
                container.mux(video.encode(av.VideoFrame.from_ndarray(next(pictures))))
                shown += 1
        container.mux([*audio.encode(None), *video.encode(None)])
    return sentences


def peak_megabytes() -> int:
    """Linux only. `getrusage` would count the peak of the parent process too."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) // 1024


def extract(path: Path, timeline: bool) -> dict[str, int]:
    clips = split_at_pauses(path, resume=False) if timeline else path
    settings = ExtractorSettings() if timeline else ExtractorSettings(speech_model=None)
    table = extract_features(clips, settings, workers=1, resume=False)
    return {
        "rows": len(table),
        "rows with a problem": (table["problem"] != "").sum(),
        "CPU s": round(time.process_time()),
        "peak MB": peak_megabytes(),
    }


def rows(path: Path) -> Iterator[dict[str, object]]:
    """Each extraction is a new process, for the sake of its peak memory."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for minutes in (6, 60):
            sentences = write_video(path, minutes)
            for work, timeline in (("timeline", True), ("one row, no transcript", False)):
                figures = pool.submit(extract, path, timeline).result()
                yield {"minutes": minutes, "sentences": sentences, "work": work, **figures}


def main() -> None:
    quick = command_line(__doc__).parse_args().quick
    with tempfile.TemporaryDirectory() as folder:
        write_video(path := Path(folder, "talk.mkv"), 0.15)
        first = extract(path, timeline=True)  # This also converts the models.
        print_table(f"Long videos; {cpu_name()}", pd.DataFrame([first] if quick else rows(path)))


if __name__ == "__main__":
    main()
