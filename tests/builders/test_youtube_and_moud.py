import csv
import io
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders.made_up.files import tarred, write_files
from tests.builders.made_up.opinions import moud_files
from tfds_builders import SourceError
from tfds_builders.moud_utterances.transcriptions import parse_transcription
from tfds_builders.youtube_opinions.annotations import parse_annotations
from tfds_builders.youtube_opinions.raw import parse_transcript

YOUTUBE, MOUD = "youtube_opinions", "moud_utterances"


def test_no_label_vote_or_clock_is_among_youtubes_features(build):
    table = build(YOUTUBE)
    features = table.filter(regex="^(acoustic|visual)_")
    np.testing.assert_array_equal(features, np.repeat([[100], [101], [102]], 14 + 551, axis=1))
    assert not [name for name in features if "polarity" in name or "time" in name]
    assert table[["speaker", "clip_id", "start", "annotator_3", "label"]].to_numpy().tolist() == [
        ["video10", 1, 0, 0, 1],
        ["video10", 2, 4, -1, -1],
        ["video02", 1, 0, 1, 0],
    ]


@pytest.mark.parametrize(("name", "order"), [("okao_std", [0, 3, 2, 1]), ("clm_std", [0, 2, 1, 3])])
def test_youtube_rows_in_another_order_are_refused(build, sources, name, order):
    path = sources(YOUTUBE) / "features" / f"{name}.csv"
    path.write_text("\n".join(np.take(path.read_text().splitlines(), order)))
    with pytest.raises(SourceError, match=f"{name}.csv must list the 3 annotated utterances"):
        build(YOUTUBE)


def test_youtube_annotations_as_a_spreadsheet(sources, tmp_path):
    path = sources(YOUTUBE) / "sentimentAnnotations_rev_v03.csv"
    pd.read_csv(path).to_excel(tmp_path / "a.xlsx", index=False)
    pd.testing.assert_frame_equal(
        parse_annotations((tmp_path / "a.xlsx").read_bytes(), "a.xlsx"),
        parse_annotations(path.read_bytes(), "a.csv"),
    )
    with pytest.raises(SourceError, match="a.csv must start with video, start and end"):
        parse_annotations(b"video,label\n1,1\n", "a.csv")


def test_youtube_words_go_to_the_utterance_that_they_overlap_most(build, fake_extractor):
    table = build(f"{YOUTUBE}/raw")
    assert table["text"].tolist() == ["", "this café is lovely", "but the queue is awful"]
    assert table["acoustic_mark"].tolist() == [2, 10, 10]


@given(st.lists(st.text("aé<&'", min_size=1), min_size=1))
def test_transcriber_segments_keep_their_words_and_meet(words):
    marks = "".join(f'<Sync time="{i}"/>\n{escape(w)} ((silence))' for i, w in enumerate(words))
    contents = f'<Trans><Turn endTime="{len(words)}">{marks}</Turn></Trans>'.encode()
    assert parse_transcript(contents, "a") == [(i, i + 1, word) for i, word in enumerate(words)]
    with pytest.raises(SourceError, match="a.trs must be a Transcriber XML file"):
        parse_transcript(contents[:-3], "a.trs")


def test_moud_headers_encodings_and_decimal_marks_vary(build):
    table = build(MOUD)
    assert table[["speaker", "clip_id", "text", "label", "english"]].to_numpy().tolist() == [
        ["1_soap", 1, "me encanta; qué olor", 1, "I love it"],
        ["1_soap", 3, "no me gustó el tapón", -1, "I did not like the cap"],
        ["2_soap", 1, "es un jabón pequeño", 0, "it is a small soap"],
    ]
    assert table["end"][2] == 2.5
    assert table.attrs["rows_without_label"] == 1


SPANISH = ("¿Qué tal?", ' el "champú" es: - ', "año; después", "no me gustó", "")


@given(
    st.lists(st.tuples(st.sampled_from(SPANISH), st.integers(-1, 1)), min_size=1),
    st.sampled_from(["Speech", "speech", "transcription"]),
    st.sampled_from(["sentimentAnnotation", "sentimentAnnotations", "sentimentannotations"]),
    st.sampled_from(["utf-8", "utf-8-sig", "cp1252"]),
)
def test_any_moud_transcription_reads_back(rows, text_header, label_header, encoding):
    buffer = io.StringIO()
    header = ["#starttime", "#endtime", text_header, label_header]
    csv.writer(buffer, delimiter=";").writerows([header, *([0, 1, *row] for row in rows)])
    table = parse_transcription(buffer.getvalue().encode(encoding), "a.csv")
    assert table[["text", "label"]].to_numpy().tolist() == [[t.strip(), y] for t, y in rows]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"a;b;c;mood\n0;1;x;1\n", "one sentimentAnnotation column"),
        (b"a;b;c;sentimentAnnotation\n0;1;x;2\n", r"must be one of \[-1, 0, 1\]"),
        (b"", "cannot be read as a table"),
    ],
)
def test_a_bad_moud_transcription_is_named(contents, message):
    with pytest.raises(SourceError, match=f"7_soap.csv.*{message}"):
        parse_transcription(contents, "7_soap.csv")


def test_moud_translations_are_optional_but_must_be_complete(build, sources):
    assert build(f"{MOUD}/english").loc[0, ["text", "spanish"]].tolist() == [
        "I love it",
        "me encanta; qué olor",
    ]
    write_files(sources(MOUD), {"translations.csv": "video_id,clip_id,english\n1_soap,1,Hi\n"})
    with pytest.raises(SourceError, match="has clip 3 of 1_soap 0 times"):
        build(MOUD)
    (sources(MOUD) / "translations.csv").unlink()
    assert build(MOUD)["english"].tolist() == [""] * 3


def test_mouds_own_features(build):
    table = build(f"{MOUD}/features")
    expected = [[110, 1, 1], [220, 7, 1], [np.nan] * 3]  # Frames 0 to 2, then 6 to 8.
    np.testing.assert_array_equal(table[["acoustic_pitch", "visual_0", "visual_1"]], expected)
    assert table.attrs["non_finite"] == {"acoustic": 0, "visual": 1}


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ("1_soap_1 positive\n1_soap_3 negative\n", "must repeat those in cats.txt"),
        ("1_soap_1 negative\n1_soap_3 positive\n", "must agree with the labels"),
    ],
)
def test_misaligned_moud_features_are_refused(build, sources, listed, message):
    files = moud_files() | {"MultimodalFeatures/audioFeatures/cats.txt": listed}
    write_files(sources(MOUD), {"MOUD.tar.gz": tarred(files)})
    with pytest.raises(SourceError, match=message):
        build(f"{MOUD}/features")


def test_moud_recordings(build, fake_extractor):
    table = build(f"{MOUD}/raw")
    np.testing.assert_array_equal(table["visual_mark"], [1, 1, np.nan])
    assert table.attrs["rows_without_label"] == 1
