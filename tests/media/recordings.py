"""Made-up voices, faces and files for the media tests."""

from fractions import Fraction
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy.io import wavfile

RATE = 16_000
CODECS = {".mp3": "mp3", ".flac": "flac", ".ogg": "libopus", ".mka": "pcm_s16le"}


def vowel(pitch=150.0, seconds=1.0, rate=RATE, jitter=0.0, shimmer=0.0):
    """A ringing pulse for each cycle. Cycles are alternately longer by `jitter` (a share of the
    period) and louder by `shimmer` (dB)."""
    sound = np.zeros(round(seconds * rate))
    for cycle in range(int(seconds * pitch)):
        onset = (cycle + jitter / 2 * (cycle % 2)) / pitch
        span = np.arange(int(onset * rate) + 1, min(int((onset + 0.012) * rate), len(sound)))
        age = span / rate - onset
        ringing = np.sin(2 * np.pi * 600 * age) + 0.4 * np.sin(2 * np.pi * 1400 * age)
        envelope = np.exp(-900 * age) * (1 - np.exp(-2000 * age))
        sound[span] += 0.5 * 10 ** (shimmer * (cycle % 2) / 20) * ringing * envelope
    return sound.astype(np.float32)


@cache
def speak(text, language="English (America)", voice="Male1"):
    """Synthetic speech from the eSpeak that Praat contains, without silence at its ends."""
    from parselmouth.praat import call

    _, sound = call(call("Create SpeechSynthesizer", language, voice), "To Sound", text, True)
    samples = sound.resample(RATE).values[0].astype(np.float32) / 2
    first, last = np.flatnonzero(np.abs(samples) > 0.01)[[0, -1]]
    return samples[first:last]


def placed(seconds, *parts):
    """Silence, with each part's sound at its time."""
    sound = np.zeros(round(seconds * RATE), np.float32)
    for start, part in parts:
        sound[round(start * RATE) :][: len(part)] += part
    return sound


def tune(seconds):
    """Plucked notes, like those of hold music."""
    time = np.arange(RATE // 4) / RATE
    pitches = 220 * 2 ** (np.random.default_rng(0).integers(13, size=4 * seconds) / 12)
    notes = sum(np.sin(2 * np.pi * n * np.outer(pitches, time)) / n for n in (1, 2, 3))
    return (0.2 * notes * np.exp(-6 * time)).ravel().astype(np.float32)


def ringing(seconds):
    time = np.arange(seconds * RATE) / RATE
    return 0.2 * (np.sin(2 * np.pi * 440 * time) + np.sin(2 * np.pi * 480 * time)) * (time % 6 < 2)


def write_tracks(path, *tracks):
    """Each track is mono, or (channels, samples)."""
    import av

    with av.open(str(path), "w") as container:
        layouts = ["stereo" if track.ndim == 2 else "mono" for track in tracks]
        streams = [container.add_stream("flac", RATE, layout=layout) for layout in layouts]
        for track, stream, layout in zip(tracks, streams, layouts, strict=True):
            frame = av.AudioFrame.from_ndarray(np.atleast_2d(track), "fltp", layout)
            frame.sample_rate, frame.pts = RATE, 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def write_wav(path, sound, rate=RATE):
    wavfile.write(path, rate, np.rint(sound * 32767).astype(np.int16))
    return path


def face(mouth=0.0, size=1.0, roll=0.0, centre=(160, 120)):
    """A drawn 320x240 face whose mouth is open by `mouth`, from 0 to 1."""
    image = Image.new("RGB", (400, 400), (90, 110, 130))
    draw = ImageDraw.Draw(image)
    draw.rectangle((160, 300, 240, 400), fill=(190, 140, 115))
    draw.ellipse((92, 45, 308, 260), fill=(50, 35, 25))
    draw.ellipse((105, 75, 295, 335 + 14 * mouth), fill=(222, 172, 142))
    for x in (160, 240):
        draw.ellipse((x - 27, 163, x + 27, 198), fill=(200, 148, 122))
        draw.ellipse(
            (x - 19, 173, x + 19, 190), fill=(240, 235, 230), outline=(60, 40, 30), width=2
        )
        draw.ellipse((x - 8, 173, x + 8, 189), fill=(45, 30, 20))
        draw.arc((x - 28, 150, x + 28, 180), 205, 335, fill=(60, 40, 28), width=7)
    draw.polygon([(200, 185), (181, 238), (219, 238)], fill=(205, 152, 124))
    draw.ellipse((191, 218, 209, 236), fill=(232, 184, 156))
    for x in (189, 211):
        draw.ellipse((x - 6, 235, x + 6, 242), fill=(110, 65, 55))
    draw.ellipse((165, 264, 235, 288 + 26 * mouth), fill=(185, 95, 92))
    draw.ellipse((169, 274, 231, 277 + 26 * mouth), fill=(50, 18, 18))
    image = image.filter(ImageFilter.GaussianBlur(2))
    image = image.rotate(roll, Image.Resampling.BICUBIC, fillcolor=(90, 110, 130))
    side = round(200 * size)
    picture = Image.new("RGB", (320, 240), (90, 110, 130))
    picture.paste(image.resize((side, side)), (centre[0] - side // 2, centre[1] - side // 2))
    return np.asarray(picture)


def blank():
    return np.full((240, 320, 3), 100, np.uint8)


def write_recording(path, pictures=(), sound=None, frame_rate=30, display=None, pixel_aspect=1):
    """Encode pictures and 16 kHz sound with the usual codecs for the file's suffix.

    `sound` may be a dict from start times to pieces. `display` is (degrees, mirrored, upended).
    """
    import av

    with av.open(str(path), "w") as container:
        if len(pictures):
            video = container.add_stream("libx264", frame_rate, options={"crf": "12", "g": "50"})
            video.cctx.height, video.cctx.width = pictures[0].shape[:2]
            video.cctx.sample_aspect_ratio = Fraction(pixel_aspect)
            if display:
                video.set_display_rotation(*display)
        if sound is not None:
            codec = CODECS.get(path.suffix, "aac")
            # At its default bit rate, AAC's usual coder never returns from these made-up sounds.
            options = {"aac_coder": "fast"} if codec == "aac" else {}
            audio = container.add_stream(codec, RATE, options, layout="mono")
            for start, piece in (sound if isinstance(sound, dict) else {0: sound}).items():
                for first in range(0, len(piece), 1024):
                    samples = piece[None, first : first + 1024]
                    frame = av.AudioFrame.from_ndarray(samples, format="flt", layout="mono")
                    frame.sample_rate, frame.time_base = RATE, Fraction(1, RATE)
                    frame.pts = round(start * RATE) + first
                    container.mux(audio.encode(frame))
            container.mux(audio.encode(None))
        for picture in pictures:
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture))))
        if len(pictures):
            container.mux(video.encode(None))
    return path
