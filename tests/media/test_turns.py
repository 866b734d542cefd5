"""Turns from RTTM, WebVTT and SRT files. No recording is opened, so no extra is needed."""

import pandas as pd
import pytest

from keras_zoo_core.media import split_at_pauses

RTTM = """;; made up
SPKR-INFO call 1 <NA> <NA> <NA> unknown Zoë <NA> <NA>
SPEAKER call 1 62.0 1.25 <NA> <NA> Bo <NA> <NA>
SPEAKER call 1 0.5 2 <NA> <NA> Zoë <NA> <NA>
"""
TEAMS = """WEBVTT

NOTE made up

7f3a/12-0
00:00.500 --> 00:02.500 align:start
<v Zoë>Fish &amp; <i>chips</i>,
please.</v>

7f3a/13-0
00:01:02.000 --> 00:01:03.250
<v.loud Bo>Note: 1 &lt; 2</v>
"""
ZOOM = """1
00:00:00,500 --> 00:00:02,500
Zoë: Fish & chips,
please.

2
00:01:02,000 --> 00:01:03,250
Bo: Note: 1 < 2
"""
BRACKETS = ZOOM.replace("Zoë", "[Zoë]").replace("Bo:", "[Bo]: [sighs]").replace("\n\n", "\n")
NAMELESS = ZOOM.replace("Zoë: ", "").replace("Bo: Note: ", "")
ROWS = [[0.5, 2.5, "Zoë", "Fish & chips, please."], [62, 63.25, "Bo", "Note: 1 < 2"]]


def folder_with(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


def cells(table):
    return table.filter(["start", "end", "speaker", "text"]).to_numpy().tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("text", "columns"), [(RTTM, 3), (TEAMS, 4), (ZOOM, 4), (BRACKETS, 4)])
def test_each_format_gives_the_same_turns(tmp_path, text, columns, encoding):
    folder_with(tmp_path, {"call.wav": ""})
    (tmp_path / "any name.txt").write_text(text, encoding, newline="\r\n")
    table = split_at_pauses(tmp_path / "call.wav", turns=tmp_path / "any name.txt")
    assert cells(table) == [row[:columns] for row in ROWS]


def test_a_colon_in_a_few_cues_names_no_speaker(tmp_path):
    text = f"{NAMELESS}\n3\n00:02:00,000 --> 00:02:01,000\nNote: it is late.\n"
    folder_with(tmp_path, {"call.wav": "", "call.srt": text})
    assert cells(split_at_pauses(tmp_path, turns=tmp_path))[2][2:] == ["", "Note: it is late."]


def test_subtitles_take_their_speakers_from_an_rttm_file(tmp_path):
    folder_with(tmp_path, {"call.wav": "", "call.en.srt": NAMELESS, "who.rttm": RTTM})
    assert cells(split_at_pauses(tmp_path, turns=tmp_path)) == [ROWS[0], [*ROWS[1][:3], "1 < 2"]]


def test_each_recording_gets_its_own_turns(tmp_path, caplog):
    both = RTTM + RTTM.replace("call", "other").replace("Bo", "Cy")
    files = {"a/call.wav": "", "b/call.wav": "", "a/call.vtt": TEAMS, "b/CALL.srt": NAMELESS}
    folder_with(tmp_path, files | {"lost.srt": ZOOM})
    assert split_at_pauses(tmp_path, turns=tmp_path)["speaker"].tolist() == ["Zoë", "Bo", "", ""]
    assert "lost.srt has turns of a recording that is not in the input" in caplog.text
    folder_with(tmp_path, {"other.wav": "", "all.rttm": both})
    clips = pd.DataFrame({"path": ["a/call.wav", "other.wav"], "start": [None, 60]})
    table = split_at_pauses(clips, tmp_path, turns=tmp_path / "all.rttm")
    assert table["speaker"].tolist() == ["Zoë", "Bo", "Cy"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"other.srt": ZOOM}, "describes none of the recordings"),
        ({"call.srt": ZOOM, "call.vtt": TEAMS}, "one of each kind at most"),
        ({"call.srt": ZOOM.replace("00:01:02,000", "soon")}, "call.srt is damaged"),
        ({"call.rttm": RTTM.replace("62.0", "-1")}, "a turn's start must be seconds"),
        ({"call.rttm": "SPEAKER call 1 0.5"}, "call.rttm is damaged"),
    ],
)
def test_faulty_turns_are_refused(tmp_path, files, message):
    folder_with(tmp_path, {"call.wav": "", **files})
    with pytest.raises(ValueError, match=message):
        split_at_pauses(tmp_path, turns=tmp_path)
