"""Each "recording" holds a number, which the tests' stand-in for the extractor returns."""

from tests.builders.made_up.files import write_files, zipped

# Emotion, intensity, statement, repetition and actor.
CLIPS = {"05-02-01-01-12": "1", "01-01-02-02-01": "2", "08-01-01-02-12": "3"}


def write_ravdess(folder):
    sound = {f"Actor_{name[-2:]}/03-01-{name}.wav": mark for name, mark in CLIPS.items()}
    archives = {"Audio_Speech_Actors_01-24.zip": zipped(sound)}
    for actor in ("01", "12"):
        videos = {
            f"Actor_{actor}/{medium}-01-{name}.mp4": sign + mark
            for name, mark in CLIPS.items()
            for medium, sign in (("01", "1"), ("02", "-"))  # with sound, and without
            if name.endswith(actor)
        }
        archives[f"Video_Speech_Actor_{actor}.zip"] = zipped(videos)
    write_files(folder, archives)
