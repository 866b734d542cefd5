from tests.builders.made_up.files import delimited, tarred, write_files, zipped

# video, start, end, three votes, majority
VOTES = [(10, -1, 4, 1, 1, 0, 1), (10, 4, 9, -1, 0, -1, -1), (2, 0, 5, 0, 0, 1, 0)]
TRANSCRIPT = """<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE Trans SYSTEM "trans-14.dtd">
<Trans><Episode><Section><Turn startTime="0" endTime="9">
<Sync time="0"/>(intro)
<Sync time="1"/>this café <Event desc="b"/> is lovely
<Sync time="3.9"/>but ((long pause)) the queue
<Sync time="7"/>is awful
</Turn></Section></Episode></Trans>""".encode("latin-1")


def write_youtube(folder):
    header = ["video", "start time", "end time", "a1", "a2", "a3", "Majority vote"]
    annotations = delimited([header, *VOTES])
    files = {"sentimentAnnotations_rev_v03.csv": annotations}
    tools = {"acou": 7, "clm": 132, "okao": 133, "gavam": 7, "shore": 7}
    for tool, width in tools.items():
        clock = ["time_process(milli)", "Gavam(1)/Clm(2)"] * (tool == "gavam")
        label = ["polarity"] * (tool in ("acou", "clm", "gavam"))
        names = [*clock, *(f"f{i}" for i in range(width))]
        rows = [
            [float(vote[0]), *[100 + row] * len(names), *[vote[-1]] * len(label)]
            for row, vote in enumerate(VOTES)
        ]
        for pool in ("mean", "std"):
            files[f"features/{tool}_{pool}.csv"] = delimited([["video", *names, *label], *rows])
    package = {
        "annotations/sentiment/sentimentAnnotations.csv": delimited([header, VOTES[0]]),
        "annotations/sentiment/sentimentAnnotations_rev_v03.csv": annotations,
        "annotations/Transcriptions/video10(00h00m29s-00h00m58s).trs": TRANSCRIPT,
        "data/Videos/video10(00h00m29s-00h00m58s).mp4": "10",
        "data/Audio/video10(00h00m29s-00h00m58s).wav": "-10",
        "data/Audio/video2(00h00m01s-00h00m09s).wav": "2",
    }
    write_files(folder, files | {"Youtube_data_package.zip": zipped(package)})


def moud_files():
    first = [
        ["#starttime", "#endtime", "Speech", "sentimentAnnotation"],
        [0, 0.1, '"me encanta; qué olor"', 1],
        [0.1, 0.2, "eh", ""],
        [0.2, 0.3, "no me gustó el tapón", -1],
    ]
    second = [
        ["#starttime", "#endtime", "transcription", "gaze", "sentimentannotations"],
        ["0,5", "2,5", "es un jabón pequeño", "x", 0],
    ]
    frames = [[*[0] * 38, frame, "NaN" if frame == 0 else 1] for frame in range(10)]
    audio = [["name", "pitch", "class"], ["u", 220, "negative"], ["u", 110, "positive"]]
    return {
        "VideoReviews/transcriptions/1_soap.csv": delimited(first, ";").encode("utf-8-sig"),
        "VideoReviews/transcriptions/2_soap.csv": delimited(second, ";").encode("cp1252"),
        "VideoReviews/1_soap.mp4": "1",
        "MultimodalFeatures/audioFeatures/cats.txt": "1_soap_3 negative\n1_soap_1 positive\n",
        "MultimodalFeatures/audioFeatures/spanish.AudioFeatures.csv": delimited(audio),
        "MultimodalFeatures/visualFeaturesCERT/1_soap_au.txt": "a\nb\nc\n"
        + delimited(frames, "\t"),
    }


def write_moud(folder):
    translations = [
        ["video_id", "clip_id", "english"],
        ["2_soap", 1, "it is a small soap"],
        ["1_soap", 1, "I love it"],
        ["1_soap", 3, "I did not like the cap"],
    ]
    files = {"MOUD.tar.gz": tarred(moud_files()), "translations.csv": delimited(translations)}
    write_files(folder, files)
