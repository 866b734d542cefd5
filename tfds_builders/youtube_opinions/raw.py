"""The original package: annotations, Transcriber files and recordings."""

import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from tfds_builders.common.archives import read_members, unpack_members
from tfds_builders.common.errors import SourceError
from tfds_builders.youtube_opinions.annotations import parse_annotations, video_id

ANNOTATIONS = r"sentimentAnnotations[^/]*\.(?:csv|xlsx)"
TRANSCRIPT = r"video(\d+)[^/]*\.trs"
RECORDING = r"(Audio|Videos)/video(\d+)[^/]*\.\w+"
# ((silence)), ((long pause)), (intro)
REMARK = re.compile(r"\(+[^()]*\)+")


class Segment(NamedTuple):
    start: float
    end: float
    text: str


def list_clips(package: Path, scratch: Path) -> pd.DataFrame:
    files = {match[0]: contents for match, contents in read_members(package, ANNOTATIONS)}
    if not files:
        raise SourceError(
            f"{package} must hold annotations/sentiment/sentimentAnnotations*.csv, but does not."
        )
    newest = max(files)  # "_rev_v03" sorts after the first release's name.
    table = parse_annotations(files[newest], newest)

    texts: list[list[str]] = [[] for _ in range(len(table))]
    for match, contents in read_members(package, TRANSCRIPT):
        clips = table[table["video_id"] == video_id(match[1])]
        for start, end, text in parse_transcript(contents, match[0]) if len(clips) else ():
            overlap = np.minimum(clips["end"], end) - np.maximum(clips["start"], start)
            if overlap.max() > 0:
                texts[overlap.idxmax()].append(text)

    # "Videos" sorts after "Audio", so a video replaces the sound file of the same review.
    found = sorted(unpack_members(package, RECORDING, scratch), key=lambda each: each[0][1])
    paths = {video_id(match[2]): str(path) for match, path in found}
    return table.assign(text=[" ".join(each) for each in texts], path=table["video_id"].map(paths))


def parse_transcript(contents: bytes, name: str) -> list[Segment]:
    """Return the words after each <Sync>, which last until the next one or the end of the turn."""
    segments = []
    try:
        for turn in ElementTree.fromstring(contents).iter("Turn"):
            starts: list[float] = []
            pieces: list[str] = []
            for mark in turn:
                if mark.tag == "Sync":
                    starts.append(float(mark.attrib["time"]))
                    pieces.append("")
                if pieces:
                    pieces[-1] += f" {mark.tail or ''}"
            ends = [*starts[1:], float(turn.attrib["endTime"])]
            for start, end, piece in zip(starts, ends, pieces, strict=False):
                if words := REMARK.sub(" ", piece).split():
                    segments.append(Segment(start, end, " ".join(words)))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise SourceError(f"{name} must be a Transcriber XML file, but: {error!r}.") from error
    return segments
