"""Turns and words that people already have: RTTM, WebVTT and SRT files."""

import html
import logging
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from keras_zoo_core.media.clips import ClipError, PathLike, files_in, parse_seconds
from keras_zoo_core.tables import decode_text

log = logging.getLogger(__name__)

_SUFFIXES = (".rttm", ".srt", ".vtt")
_CUE = re.compile(r"^ *([\d:.,]+) *--> *([\d:.,]+).*((?:\n(?!.*-->|\d+\n.*-->).*\S.*)*)", re.M)
_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s+([^>]*)>")
_NAME = re.compile(r"[-> ]*\[?([^\W\d][^:：!?\]]{0,40}?)\]?(?::\s+|：)(.*)")
_MARKUP = re.compile(r"</?[A-Za-z\d][^>]*>|\{\\[^}]*\}")
_SOUND = re.compile(r"\[[^\]]*\]|^\([^)]*\)$|♪")  # such as [Music]


class Turn(NamedTuple):
    start: float
    end: float
    speaker: str = ""
    text: str = ""


class _Listing(NamedTuple):
    """The turns of one recording, whose file's name without its suffix is among the `names`."""

    file: Path
    names: set[str]
    turns: list[Turn]


def read_turns(
    sources: PathLike | Sequence[PathLike], recordings: Collection[Path]
) -> dict[Path, list[Turn]]:
    """Return the turns of those `recordings` that the files and folders in `sources` describe."""
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    places = [Path(place).expanduser() for place in given]
    listings = [listing for place in places for listing in _listings(place)]
    # Files that are named one by one for a lone recording describe it, whatever their names.
    is_plain = len(recordings) == 1 and [each.file for each in listings] == places
    by_name, own = defaultdict(list), defaultdict(list)
    for path in recordings:
        by_name[path.stem.casefold()].append(path)
    for listing in listings:
        named = [
            path for name in (by_name if is_plain else listing.names) for path in by_name[name]
        ]
        beside = [path for path in named if path.parent.samefile(listing.file.parent)]
        if len(beside or named) > 1:
            raise ValueError(
                f"{listing.file} could describe {named[0]} or {named[1]}. Put each file of "
                "`turns` beside its recording, and give recordings in one folder different names."
            )
        if not named:
            log.warning("%s has turns of a recording that is not in the input.", listing.file)
        for path in beside or named:
            own[path].append(listing)
    if not own:
        raise ValueError(
            "`turns` describes none of the recordings. Name each file like its recording, as in "
            "call.wav and call.vtt."
        )
    if others := [path for path in recordings if path not in own]:
        log.warning("%s recording(s), such as %s, have no turns given.", len(others), others[0])
    return {path: _joined(path, listed) for path, listed in own.items()}


def _listings(place: Path) -> Iterator[_Listing]:
    for file in files_in(place, _SUFFIXES) if place.is_dir() else [place]:
        text = "\n".join(decode_text(file.read_bytes(), file).splitlines())
        # A language may stand before the suffix, as in call.en.vtt.
        stems = {file.stem.casefold(), Path(file.stem).stem.casefold()}
        try:
            by_id = {"": _subtitles(text)} if "-->" in text else _rttm(text)
        except (ValueError, ClipError) as error:
            raise ValueError(f"{file} is damaged: {error}.") from error
        if not any(by_id.values()) and not place.is_dir():
            raise ValueError(f"`turns` must be RTTM, WebVTT or SRT, but {file} holds no turn.")
        for name, turns in by_id.items():
            if turns:
                yield _Listing(file, {name.casefold(), *(stems if len(by_id) == 1 else ())}, turns)


def _rttm(text: str) -> dict[str, list[Turn]]:
    by_id = defaultdict(list)
    for fields in map(str.split, text.splitlines()):
        if fields[:1] == ["SPEAKER"]:
            if len(fields) < 8:
                raise ValueError("a SPEAKER line has fewer than eight fields")
            _, name, _, onset, duration, _, _, speaker, *_ = fields
            start = parse_seconds(onset, "a turn's start")
            end = round(start + parse_seconds(duration, "a turn's length"), 3)
            by_id[name].append(Turn(start, end, speaker.removeprefix("<NA>")))
    return by_id


def _subtitles(text: str) -> list[Turn]:
    cues = _CUE.findall(text)
    if len(cues) != sum("-->" in line for line in text.splitlines()):
        raise ValueError("a line with --> is not two times")
    turns = []
    for *times, body in cues:
        start, end = (parse_seconds(time.replace(",", "."), "a cue's time") for time in times)
        parts = ["", *_VOICE.split(body)]
        for speaker, said in zip(parts[::2], parts[1::2], strict=True):
            if words := " ".join(html.unescape(_MARKUP.sub("", said)).split()):
                turns.append(Turn(start, end, html.unescape(speaker).strip(), words))
    # "Ana: hello" names a speaker only in a file that does so as a rule.
    names = [None if turn.speaker else _NAME.fullmatch(turn.text) for turn in turns]
    if 2 * sum(map(bool, names)) >= len(turns):
        turns = [
            turn._replace(speaker=name[1], text=name[2]) if name else turn
            for turn, name in zip(turns, names, strict=True)
        ]
    return [turn._replace(text=" ".join(_SOUND.sub("", turn.text).split())) for turn in turns]


def _joined(recording: Path, listings: list[_Listing]) -> list[Turn]:
    """Subtitles give the words, and an RTTM file beside them the speakers that they leave out."""
    subtitles = [each for each in listings if any(turn.text for turn in each.turns)]
    if len(listings) == 1:
        return sorted(listings[0].turns)
    if (len(listings), len(subtitles)) != (2, 1):
        files = ", ".join(str(each.file) for each in listings)
        raise ValueError(
            f"{files} all describe {recording}. Give `turns` one of each kind at most."
        )
    speakers = pd.DataFrame(next(each.turns for each in listings if each is not subtitles[0]))

    def main_speaker(cue: Turn) -> str:
        shared = speakers["end"].clip(upper=cue.end) - speakers["start"].clip(lower=cue.start)
        seconds = shared[shared > 0].groupby(speakers["speaker"][shared > 0]).sum()
        return str(seconds.idxmax()) if len(seconds) else ""

    cues = subtitles[0].turns
    return sorted(cue._replace(speaker=cue.speaker or main_speaker(cue)) for cue in cues)
