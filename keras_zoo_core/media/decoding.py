"""The sound and the pictures inside a clip, through PyAV."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, groupby, islice
from typing import Any, Literal

import numpy as np

from keras_zoo_core.media.clips import Clip, ClipError
from keras_zoo_core.media.extras import import_extra

SAMPLE_RATE = 16_000
PICTURE_RATE = 30
MAX_SECONDS = 3600
MIN_SECONDS = 0.1
SILENCE = 1e-4  # three steps of 16-bit sound
RESTARTS = "the timestamps start again, so it cannot be cut by time: convert the file first"

_MAX_PICTURE_SIDE = 960
_TOLERANCE = SAMPLE_RATE // 20  # samples by which sound may stray from its timestamps
_MARGIN_SECONDS = 0.5  # lossy codecs need a run-up, and tracks seldom end together

# Containers only: a playlist under a video's name must not make FFmpeg open anything else.
_OPEN_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "aac,aiff,amr,asf,au,avi,caf,flac,flv,matroska,mov,mp3,mpeg,mpegts,"
    "nistsphere,ogg,w64,wav",
}


def read_sound(clip: Clip, notes: list[str]) -> np.ndarray:
    """Return the clip's sound as the mean of its channels at `SAMPLE_RATE`.

    Faults that leave something to work with are added to `notes`.
    """
    sound = np.concatenate([np.empty(0, np.float32), *stream_sound(clip, notes, MAX_SECONDS)])
    if len(sound) < MIN_SECONDS * SAMPLE_RATE:
        raise ClipError(f"less than {MIN_SECONDS} s of sound")
    if np.ptp(sound) < 2 * SILENCE:
        raise ClipError("the sound is silent")
    return sound


def stream_sound(clip: Clip, notes: list[str], max_seconds: float) -> Iterator[np.ndarray]:
    """Yield what `read_sound` returns in pieces of up to a second."""
    length = round(min(clip.end - clip.start, max_seconds) * SAMPLE_RATE)
    done = None
    with _open_track(clip, "sound", max_seconds) as track:
        for time, piece in _timed_pieces(track.frames(notes)):
            first = round((time - clip.start) * SAMPLE_RATE)
            if done is None:
                done, shift = 0, first if 0 < first <= _TOLERANCE else 0
            ahead = first - shift - done
            if done and ahead <= -SAMPLE_RATE:  # as in recordings that were joined byte by byte
                notes.append(RESTARTS)
                shift, ahead = shift + ahead, 0
            elif done and abs(ahead) <= _TOLERANCE:  # Timestamps are rounded.
                ahead = 0
            while ahead > 0 and done < length:
                silence = np.zeros(min(ahead, SAMPLE_RATE, length - done), np.float32)
                ahead, done = ahead - len(silence), done + len(silence)
                yield silence
            piece = piece[max(-ahead, 0) :][: length - done]
            if not np.abs(piece).max(initial=0) < 1e6:
                raise ClipError("the sound holds values that are not finite or far out of range")
            done += len(piece)
            yield piece


def declared_seconds(clip: Clip) -> float:
    """Return the clip's length by the file's header, without decoding it."""
    with _open_track(clip, "sound", math.inf) as track:
        return max(min(clip.end, track.declared_end) - clip.start, 0.0)


def _timed_pieces(frames: Iterator[tuple[float, Any]]) -> Iterator[tuple[float, np.ndarray]]:
    """Resample each unbroken run of frames, and yield its pieces with their times."""
    av = import_extra("av")
    for (start, _), run in groupby(frames, key=_UnbrokenRuns()):
        # FFmpeg's own downmix would make a stereo copy 3 dB louder than the mono one.
        resampler = av.AudioResampler(format="flt", rate=SAMPLE_RATE, frame_size=SAMPLE_RATE)
        samples = 0
        for frame in chain((frame for _, frame in run), [None]):
            for piece in map(_mono, resampler.resample(frame)):
                yield start + samples / SAMPLE_RATE, piece
                samples += len(piece)


class _UnbrokenRuns:
    """Gives the same key to frames of one format whose timestamps follow on from each other."""

    def __init__(self) -> None:
        self._start, self._number = 0.0, 0
        self._reached, self._format = math.inf, ("", "", 0)

    def __call__(self, decoded: tuple[float, Any]) -> tuple[float, int]:
        time, frame = decoded
        form = frame.format.name, frame.layout.name, frame.sample_rate
        if form != self._format or abs(time - self._reached) * SAMPLE_RATE > _TOLERANCE:
            self._start, self._reached, self._format = time, time, form
            self._number += 1  # Two runs can have the same start.
        self._reached += frame.samples / frame.sample_rate
        return self._start, self._number


def _mono(frame: Any) -> np.ndarray:
    return frame.to_ndarray().reshape(frame.samples, -1).mean(axis=1)


def read_pictures(clip: Clip, notes: list[str]) -> Iterator[tuple[float, np.ndarray]]:
    """Yield seconds since the clip's start and an upright RGB picture, at most 30 a second."""
    reformatter = import_extra("av.video.reformatter").VideoReformatter()
    last_slot = -1
    # Reading a frame's side data keeps the frame until the next garbage collection.
    matrices: dict[int, np.ndarray] = {}
    with _open_track(clip, "video", MAX_SECONDS) as track:
        pixel_aspect = float(track.stream.sample_aspect_ratio or 1)
        for time, frame in track.frames(notes):
            # A quarter slot keeps rounded timestamps of 30 frames/s away from the slots' edges.
            slot = math.floor((time - clip.start) * PICTURE_RATE + 0.25)
            if not clip.start <= time + 1e-6 < clip.end or slot <= last_slot:
                continue
            last_slot = slot
            sides = frame.width * pixel_aspect, frame.height
            scale = min(1.0, _MAX_PICTURE_SIDE / max(sides))
            width, height = (max(round(side * scale), 1) for side in sides)
            picture = reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
            if frame.rotation not in matrices:
                matrices[frame.rotation] = _display_matrix(frame)
            yield time - clip.start, _as_displayed(picture, matrices[frame.rotation])


def _display_matrix(frame: Any) -> np.ndarray:
    """Return the matrix that takes a row (x, y) of the stored picture to the displayed one."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    if stored is None:
        return np.eye(2)
    return np.frombuffer(stored, np.int32).reshape(3, 3)[:2, :2].astype(float)


def _as_displayed(picture: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply the quarter turn and mirroring that come nearest to `matrix`."""
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        picture, matrix = picture.swapaxes(0, 1), matrix[::-1]
    across, down = np.where(matrix.diagonal() < 0, -1, 1)
    return picture[::down, ::across]


@contextmanager
def _open_track(
    clip: Clip, kind: Literal["sound", "video"], max_seconds: float
) -> Iterator["_Track"]:
    av = import_extra("av")
    try:
        with av.open(str(clip.path), container_options=_OPEN_OPTIONS) as container:
            streams = container.streams.audio if kind == "sound" else container.streams.video
            cover_art = av.stream.Disposition.attached_pic
            stream = next((each for each in streams if not each.disposition & cover_art), None)
            if stream is None:
                raise ClipError(f"no {kind} track")
            if stream.codec_context is None:
                raise ClipError(f"no decoder for the {kind} track")
            stream.codec_context.thread_count = 1
            yield _Track(stream, clip, kind, max_seconds)
    # PyAV meets some damaged files with plain Python errors.
    except (av.FFmpegError, ValueError, IndexError) as error:
        reason = getattr(error, "strerror", error)
        raise ClipError(f"not a readable recording ({reason})") from error


class _Track:
    """One stream of an open file. Times count from the start of the file."""

    def __init__(self, stream: Any, clip: Clip, kind: str, max_seconds: float) -> None:
        self._max_seconds = max_seconds
        self.stream, self._clip, self._kind = stream, clip, kind
        self._av = import_extra("av")
        self._origin = (stream.container.start_time or 0) / self._av.time_base
        self.declared_end = (stream.container.duration or 0) / self._av.time_base
        self._damaged = False

    def frames(self, notes: list[str]) -> Iterator[tuple[float, Any]]:
        """Yield each time and frame from a little before the clip to a little after it."""
        clip, kind, tick = self._clip, self._kind, float(self.stream.time_base)
        self._refuse_long(min(clip.end, self.declared_end) - clip.start)
        reached = 0.0
        for frame in self._from_start():
            time = reached if frame.time is None else frame.time - self._origin
            reached = time + frame.duration * tick
            if time >= clip.end + _MARGIN_SECONDS:
                break
            self._refuse_long(min(time, clip.end) - clip.start)
            yield time, frame
        if clip.start >= reached > 0:
            raise ClipError(f"start is past the end of the {kind} ({reached:.2f} s)")
        if self._damaged:
            notes.append(f"damaged parts of the {kind} were skipped")
        expected_end = clip.end if math.isfinite(clip.end) else self.declared_end
        if reached < expected_end - _MARGIN_SECONDS:
            notes.append(f"the {kind} stops at {reached:.2f} s, before {expected_end:.2f} s")

    def _from_start(self) -> Iterator[Any]:
        """Seek to before the clip, further back each time that a seek lands too late."""
        start, margin = self._clip.start, _MARGIN_SECONDS
        if start <= margin:
            return self._intact_frames()
        while True:
            target = max(min(start, self.declared_end or start) - margin, -_MARGIN_SECONDS)
            position = max(int((self._origin + target) / self.stream.time_base), 0)
            self.stream.container.seek(position, stream=self.stream)
            frames = self._intact_frames()
            head = list(islice(frames, 1))
            if target < 0 or (head and (head[0].time or math.inf) - self._origin <= start):
                self._damaged = False  # packets before a key frame cannot be decoded
                return chain(head, frames)
            margin *= 4

    def _intact_frames(self) -> Iterator[Any]:
        for packet in self.stream.container.demux(self.stream):
            try:
                yield from packet.decode()
            except self._av.FFmpegError:
                self._damaged = True

    def _refuse_long(self, seconds: float) -> None:
        if seconds > self._max_seconds:
            raise ClipError(
                f"longer than {self._max_seconds} s: cut it into a timeline of utterances, "
                "or give start and end"
            )
