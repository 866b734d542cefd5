"""The sound and the pictures inside a clip, through PyAV."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, groupby, islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar, cast

import numpy as np

from keras_zoo_core.media.channels import BLOCK, SILENCE, Channels
from keras_zoo_core.media.clips import Clip, ClipError
from keras_zoo_core.media.extras import import_extra

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream, VideoFrame, VideoStream
    from av.container import InputContainer

Frame = TypeVar("Frame", "AudioFrame", "VideoFrame")

SAMPLE_RATE = 16_000
PICTURE_RATE = 30
MAX_SECONDS = 3600
MIN_SECONDS = 0.1
RESTARTS = "the timestamps start again, so it cannot be cut by time: convert the file first"

_MAX_PICTURE_SIDE = 960
_TICKS = 1_000_000  # a second, in a container's times
_TOLERANCE = SAMPLE_RATE // 20  # samples by which sound may stray from its timestamps
_MARGIN_SECONDS = 0.5  # lossy codecs need a run-up, and tracks seldom end together

# Containers only: a playlist under a video's name must not make FFmpeg open anything else.
_OPEN_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "aac,aiff,amr,asf,au,avi,caf,flac,flv,matroska,mov,mp3,mpeg,mpegts,"
    "nistsphere,ogg,w64,wav",
}


def read_sound(clip: Clip, notes: list[str]) -> np.ndarray:
    """Return the clip's sound as the mix of its channels, of all tracks, at `SAMPLE_RATE`.

    Faults that leave something to work with are added to `notes`.
    """
    weights = compare_channels(clip, MAX_SECONDS).weights()
    blocks = (weights @ block for block in stream_channels(clip, notes, MAX_SECONDS))
    sound = np.concatenate([np.empty(0, np.float32), *blocks])
    if len(sound) < MIN_SECONDS * SAMPLE_RATE:
        raise ClipError(f"less than {MIN_SECONDS} s of sound")
    if np.ptp(sound) < 2 * SILENCE:
        raise ClipError("the sound is silent")
    return sound


def channel_tracks(path: Path) -> dict[int, int]:
    """Return the sound track of each channel. Both are numbered from 1."""
    with _opened(path) as container:
        counts = [_channel_count(stream) for stream in container.streams.audio]
    if not counts:
        raise ClipError("no sound track")
    return dict(enumerate(np.repeat(np.arange(1, len(counts) + 1), counts).tolist(), 1))


def compare_channels(clip: Clip, max_seconds: float) -> Channels:
    tracks = channel_tracks(clip.path)
    if not set(clip.channels) <= set(tracks):
        raise ClipError(f"no such channel: the sound has {len(tracks)}")
    chosen = {number: tracks[number] for number in sorted(clip.channels or tracks)}
    return Channels(chosen, stream_channels(clip, [], max_seconds))


def stream_channels(clip: Clip, notes: list[str], max_seconds: float) -> Iterator[np.ndarray]:
    """Yield the clip's channels, shape (channels, `BLOCK`). A track that fails spares the rest."""
    tracks, faults = channel_tracks(clip.path), []
    rows = {
        track: np.isin([n for n in tracks if tracks[n] == track], clip.channels or list(tracks))
        for track in dict.fromkeys(tracks[n] for n in sorted(clip.channels or tracks))
    }

    def blocks_of(track: int) -> Iterator[np.ndarray]:
        try:
            yield from _in_blocks(_stream_track(clip, track, notes, max_seconds))
        except ClipError as error:
            faults.append(error)
            if len(faults) == len(rows):
                raise
            notes.append(f"sound track {track}: {error}")

    for blocks in zip_longest(*map(blocks_of, rows), fillvalue=np.empty((1, 0), np.float32)):
        length = max(block.shape[1] for block in blocks)
        whole = [np.zeros((len(chosen), length), np.float32) for chosen in rows.values()]
        for filled, block in zip(whole, blocks, strict=True):
            filled[:, : block.shape[1]] = block
        yield np.vstack(whole)[np.concatenate(list(rows.values()))]


def _in_blocks(pieces: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    rest = None
    for piece in pieces:
        rest = piece if rest is None else np.hstack([rest, piece])
        *blocks, rest = np.hsplit(rest, range(BLOCK, rest.shape[1], BLOCK))
        yield from blocks
    if rest is not None and rest.size:
        yield rest


def _channel_count(stream: "AudioStream") -> int:
    return max(stream.codec_context.channels, 1) if stream.codec_context else 1


def _stream_track(
    clip: Clip, number: int, notes: list[str], max_seconds: float
) -> Iterator[np.ndarray]:
    """Yield a sound track's channels in pieces of up to a second, each at its own time."""
    length = round(min(clip.end - clip.start, max_seconds) * SAMPLE_RATE)
    done = None
    with _opened(clip.path) as container:
        stream = container.streams.audio[number - 1]
        track: _Track[AudioFrame] = _Track(container, stream, clip, max_seconds)
        channels = _channel_count(stream)
        for time, piece in _timed_pieces(track.frames(notes), channels):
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
                silence = min(ahead, SAMPLE_RATE, length - done)
                ahead, done = ahead - silence, done + silence
                yield np.zeros((channels, silence), np.float32)
            piece = piece[:, max(-ahead, 0) :][:, : length - done]
            if not np.abs(piece).max(initial=0) < 1e6:
                raise ClipError("the sound holds values that are not finite or far out of range")
            done += piece.shape[1]
            yield piece


def declared_seconds(clip: Clip) -> float:
    """Return the clip's length by the file's header, without decoding it."""
    with _opened(clip.path) as container:
        return max(min(clip.end, (container.duration or 0) / _TICKS) - clip.start, 0.0)


def _timed_pieces(
    frames: Iterator[tuple[float, "AudioFrame"]], channels: int
) -> Iterator[tuple[float, np.ndarray]]:
    """Resample each unbroken run of frames, and yield its pieces with their times."""
    av = import_extra("av")
    for (start, _), run in groupby(frames, key=_UnbrokenRuns()):
        resampler = av.AudioResampler(format="flt", rate=SAMPLE_RATE, frame_size=SAMPLE_RATE)
        samples = 0
        for frame in chain((frame for _, frame in run), [None]):
            for resampled in resampler.resample(frame):
                piece = resampled.to_ndarray().reshape(resampled.samples, -1).T
                if len(piece) != channels:  # A broadcast's layout can change on the way.
                    piece = np.tile(piece.mean(axis=0), (channels, 1))
                yield start + samples / SAMPLE_RATE, piece
                samples += resampled.samples


class _UnbrokenRuns:
    """Gives the same key to frames of one format whose timestamps follow on from each other."""

    def __init__(self) -> None:
        self._start, self._number = 0.0, 0
        self._reached, self._format = math.inf, ("", "", 0)

    def __call__(self, decoded: tuple[float, "AudioFrame"]) -> tuple[float, int]:
        time, frame = decoded
        form = frame.format.name, frame.layout.name, frame.sample_rate
        if form != self._format or abs(time - self._reached) * SAMPLE_RATE > _TOLERANCE:
            self._start, self._reached, self._format = time, time, form
            self._number += 1  # Two runs can have the same start.
        self._reached += frame.samples / frame.sample_rate
        return self._start, self._number


def read_pictures(clip: Clip, notes: list[str]) -> Iterator[tuple[float, np.ndarray]]:
    """Yield seconds since the clip's start and an upright RGB picture, at most 30 a second."""
    reformatter = import_extra("av.video.reformatter").VideoReformatter()
    last_slot = -1
    # Reading a frame's side data keeps the frame until the next garbage collection.
    matrices: dict[int, np.ndarray] = {}
    cover_art = import_extra("av").stream.Disposition.attached_pic
    with _opened(clip.path) as container:
        stream = next((s for s in container.streams.video if not s.disposition & cover_art), None)
        if stream is None:
            raise ClipError("no video track")
        track: _Track[VideoFrame] = _Track(container, stream, clip, MAX_SECONDS)
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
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


def _display_matrix(frame: "VideoFrame") -> np.ndarray:
    """Return the matrix that takes a row (x, y) of the stored picture to the displayed one."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    if stored is None:
        return np.eye(2)
    return np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2].astype(float)


def _as_displayed(picture: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply the quarter turn and mirroring that come nearest to `matrix`."""
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        picture, matrix = picture.swapaxes(0, 1), matrix[::-1]
    across, down = np.where(matrix.diagonal() < 0, -1, 1)
    return picture[::down, ::across]


@contextmanager
def _opened(path: Path) -> Iterator["InputContainer"]:
    av = import_extra("av")
    try:
        with av.open(str(path), container_options=_OPEN_OPTIONS) as container:
            yield container
    # PyAV meets some damaged files with plain Python errors.
    except (av.FFmpegError, ValueError, IndexError) as error:
        reason = getattr(error, "strerror", error)
        raise ClipError(f"not a readable recording ({reason})") from error


class _Track(Generic[Frame]):
    """One stream of an open file. Times count from the start of the file."""

    def __init__(
        self,
        container: "InputContainer",
        stream: "AudioStream | VideoStream",
        clip: Clip,
        max_seconds: float,
    ) -> None:
        self._kind = "sound" if stream.type == "audio" else "video"
        if stream.codec_context is None:
            raise ClipError(f"no decoder for the {self._kind} track")
        stream.codec_context.thread_count = 1
        self._container, self._stream, self._clip = container, stream, clip
        self._tick, self._max_seconds = float(stream.time_base or 1), max_seconds
        self._origin = (container.start_time or 0) / _TICKS
        self._declared_end = (container.duration or 0) / _TICKS
        self._damaged = False

    def frames(self, notes: list[str]) -> Iterator[tuple[float, Frame]]:
        """Yield each time and frame from a little before the clip to a little after it."""
        clip, kind = self._clip, self._kind
        self._refuse_long(min(clip.end, self._declared_end) - clip.start)
        reached = 0.0
        for frame in self._from_start():
            time = reached if frame.time is None else frame.time - self._origin
            reached = time + frame.duration * self._tick
            if time >= clip.end + _MARGIN_SECONDS:
                break
            self._refuse_long(min(time, clip.end) - clip.start)
            yield time, frame
        if clip.start >= reached > 0:
            raise ClipError(f"start is past the end of the {kind} ({reached:.2f} s)")
        if self._damaged:
            notes.append(f"damaged parts of the {kind} were skipped")
        expected_end = clip.end if math.isfinite(clip.end) else self._declared_end
        if reached < expected_end - _MARGIN_SECONDS:
            notes.append(f"the {kind} stops at {reached:.2f} s, before {expected_end:.2f} s")

    def _from_start(self) -> Iterator[Frame]:
        """Seek to before the clip, further back each time that a seek lands too late."""
        start, margin = self._clip.start, _MARGIN_SECONDS
        if start <= margin:
            return self._intact_frames()
        while True:
            target = max(min(start, self._declared_end or start) - margin, -_MARGIN_SECONDS)
            position = max(int((self._origin + target) / self._tick), 0)
            self._container.seek(position, stream=self._stream)
            frames = self._intact_frames()
            head = list(islice(frames, 1))
            if target < 0 or (head and (head[0].time or math.inf) - self._origin <= start):
                self._damaged = False  # packets before a key frame cannot be decoded
                return chain(head, frames)
            margin *= 4

    def _intact_frames(self) -> Iterator[Frame]:
        for packet in self._container.demux(self._stream):
            try:
                yield from cast("list[Frame]", packet.decode())
            except import_extra("av").FFmpegError:
                self._damaged = True

    def _refuse_long(self, seconds: float) -> None:
        if seconds > self._max_seconds:
            raise ClipError(
                f"longer than {self._max_seconds} s: cut it into a timeline of utterances, "
                "or give start and end"
            )
