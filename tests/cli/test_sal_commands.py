import json

import numpy as np
import pandas as pd
import pytest

from keras_sal import load_model
from keras_sal.estimators.pretrained import PRETRAINED
from keras_zoo_cli.sal import parser
from keras_zoo_core.media import ExtractorSettings
from tests.core.tiny_checkpoint import write_checkpoint

QUICK = ["--acoustic", "builtin", "--visual", "none", "--speech-model", "none"]


def column(result, name):
    return [row[name] for row in result.rows]


def test_predict_gives_what_python_gives(talk, keras_sal):
    result = keras_sal("predict", talk.model, talk.csv)
    model = load_model(talk.model)
    assert list(result.rows[0]) == [*talk.table.columns, "score", "prediction"]
    assert column(result, "prediction") == model.predict(talk.table).tolist()
    scores = np.array(column(result, "score"), float)
    np.testing.assert_allclose(scores, model.predict_proba(talk.table)[:, 1], atol=2e-6)
    assert scores[talk.table.label == "positive"].mean() > scores.mean() + 0.1


def test_a_messy_file_gives_the_same_model(talk, keras_sal, tmp_path):
    messy = talk.table.replace({"label": {"positive": "1", "negative": "-1"}}).iloc[:, ::-1]
    body = messy.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "messy.csv").write_text(f"Survey results\n\n{body};;\n", encoding="utf-16")
    keras_sal("fit", tmp_path / "messy.csv", "-o", tmp_path / "messy.keras")
    assert (tmp_path / "messy.keras").read_bytes() == talk.model.read_bytes()


def test_rows_that_cannot_be_scored_are_kept_and_marked(talk, keras_sal, tmp_path):
    rows = talk.table[:4].astype(object)
    rows.loc[0, "acoustic_energy"] = "-inf"
    rows.loc[1, "visual_brow"] = ""
    rows.loc[2, rows.columns[2:]] = ""
    rows.loc[3, ["visual_brow", "visual_smile"]] = ""
    rows.to_csv(tmp_path / "gaps.csv", index=False)
    result = keras_sal("predict", talk.model, tmp_path / "gaps.csv")
    assert column(result, "problem") == [
        "column 'acoustic_energy' holds '-inf', not a finite number",
        "column 'visual_brow' is empty, unlike other visual ones",
        "no text or features",
        "",
    ]
    assert [bool(value) for value in column(result, "score")] == [False, False, False, True]
    assert "3 row(s) could not be scored" in result.err
    refused = keras_sal("fit", tmp_path / "gaps.csv", "-o", tmp_path / "m.keras", code=2)
    assert "gaps.csv, line 2: column 'acoustic_energy' holds '-inf'" in refused.err


def test_other_features_than_the_models(talk, keras_sal, tmp_path):
    talk.table.drop(columns="visual_brow").to_csv(tmp_path / "fewer.csv")
    message = keras_sal("predict", talk.model, tmp_path / "fewer.csv", code=2).err
    assert "uses 2 visual column(s), and the table has 1" in message
    assert "no column 'visual_brow'" in message
    (tmp_path / "clip.mp4").touch()
    message = keras_sal("predict", talk.model, tmp_path / "clip.mp4", code=2).err
    assert "did not come from `keras-sal extract`" in message


def test_a_number_too_large_spoils_its_own_row_only(talk, keras_sal, tmp_path):
    rows = talk.table[:5].copy()
    rows.loc[3, "acoustic_energy"] = 1e39
    rows.to_csv(tmp_path / "huge.csv", index=False)
    result = keras_sal("predict", talk.model, tmp_path / "huge.csv")
    assert [bool(score) for score in column(result, "score")] == [True, True, True, False, True]
    assert "'acoustic_energy' holds '1e+39', a number too large" in result.rows[3]["problem"]


def test_adapting_gives_what_python_gives_however_it_is_split(keras_sal, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    speakers, labels = np.arange(480) % 16, rng.integers(2, size=480)
    # Each speaker's habit lies along the sentiment itself, so only adapting can take it off.
    mood = labels + rng.normal(0, 0.25, 16)[speakers] + rng.normal(0, 0.2, 480)
    table = pd.DataFrame({"speaker": speakers, "label": labels, "acoustic_mood": mood})
    known, new = table[speakers < 12], table[speakers >= 12]
    known.to_csv(tmp_path / "known.csv", index=False)
    new.rename(columns={"speaker": "Who"}).to_csv(tmp_path / "new.csv", index=False)
    keras_sal("fit", tmp_path / "known.csv", "-o", tmp_path / "m.keras")
    words = ["predict", tmp_path / "m.keras", tmp_path / "new.csv", "--adapt"]
    assert "no column 'speaker'" in keras_sal(*words, code=2).err
    monkeypatch.setattr("keras_zoo_core.tables.table.CHUNK_ROWS", 50)
    shards = [keras_sal(*words, "--speaker-column", "who", "--shard", f"{n}/2") for n in (1, 2)]
    scores = np.array([score for shard in shards for score in column(shard, "score")], float)
    model = load_model(tmp_path / "m.keras")
    np.testing.assert_allclose(scores, model.predict_proba(new, new.speaker)[:, 1], atol=1e-5)
    assert np.abs(scores - model.predict_proba(new)[:, 1]).max() > 0.1


def test_own_modalities_are_used_or_named_as_left_out(keras_sal, tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(120) % 2
    table = pd.DataFrame({"speaker": np.arange(120) // 20, "label": labels, "age": 30})
    for name in ("EEG alpha", "EEG beta"):
        table[name] = 3 * labels + rng.normal(size=120)
    table[["verbal_count", "gaze_x", "gaze_y"]] = rng.normal(size=(120, 3))
    table[["panel_a", "panel_b", "acoustic_flat"]] = np.c_[labels, labels, 0 * labels]
    table.loc[7, "gaze_y"] = np.nan
    table.to_csv(tmp_path / "all.csv", index=False)
    words = ["fit", tmp_path / "all.csv", "-o", tmp_path / "m.keras"]
    log = keras_sal(*words).err
    assert {"eeg", "verbal"} <= load_model(tmp_path / "m.keras").columns_.keys()
    assert log.count("panel_* are not used") == 1 and "Not learning from 'age'" in log
    assert "Leaving out the columns gaze_*" in log and "line 9: column 'gaze_y' is empty" in log
    assert "line 9" in keras_sal(*words, "--modalities", "gaze", code=2).err

    table.filter(like="EEG").to_csv(tmp_path / "eeg.csv", index=False)
    scored = keras_sal("predict", tmp_path / "m.keras", tmp_path / "eeg.csv")
    assert np.mean((np.array(column(scored, "prediction")) == "positive") == labels) > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--text hello", "either a file to score or --text"),
        ("--report r.html", "no column 'path'"),
        ("--workers 2", "is for recordings"),
        ("--intensity", "pretrained model"),
        ("--text-column text", "does not read text"),
        ("--speaker-column speaker", "needs --adapt"),
        ("--language pt", "is for recordings"),
        ("--encoder some/name", "of no use to this model"),
    ],
)
def test_predict_ignores_no_option(talk, keras_sal, options, message):
    assert message in keras_sal("predict", talk.model, talk.csv, *options.split(), code=2).err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("evaluate MODEL CSV --strategy mirrored", "applies to training"),
        ("evaluate MODEL CSV --preset default", "applies to training"),
        ("audit CSV --strategy mirrored", "that --report adds"),
        ("evaluate CSV --no-pretrained", "is for texts"),
        ("evaluate CSV --modalities eeg --modalities acoustic", "'eeg' has no columns"),
        ("predict MODEL --text hi --summary s.csv", "not for --text"),
        ("extract CSV --acoustic none --visual none --sequences -o f.jsonl", "switched off"),
    ],
)
def test_other_commands_ignore_no_option(talk, keras_sal, words, message):
    words = [{"MODEL": talk.model, "CSV": talk.csv}.get(word, word) for word in words.split()]
    assert message in keras_sal(*words, code=2).err


def test_an_option_may_come_before_a_file_that_can_be_left_out(talk, keras_sal):
    for command in ("predict", "evaluate"):
        usual = keras_sal(command, talk.model, talk.csv, "--decimal", ".")
        assert keras_sal(command, talk.model, "--decimal", ".", talk.csv).out == usual.out
    assert "unrecognized" in keras_sal("predict", talk.model, talk.csv, "--adopt", code=2).err


def test_the_parser_knows_the_pretrained_models(keras_sal):
    assert tuple(PRETRAINED) == parser.PRETRAINED
    assert "sentiment_text" in keras_sal("predict", "sentiment", "--text", "hi", code=2).err


def test_evaluate_a_saved_model_on_labels_spelt_otherwise(talk, keras_sal, tmp_path):
    talk.table.replace({"positive": "Yes", "negative": "no"}).to_excel(tmp_path / "test.xlsx")
    result = keras_sal("evaluate", talk.model, tmp_path / "test.xlsx", "-o", tmp_path / "s.csv")
    accuracy = load_model(talk.model).score(talk.table, talk.table.label)
    assert result.out.startswith(f"Accuracy on 8 speakers is {accuracy:.3f}")
    scores = pd.read_csv(tmp_path / "s.csv", index_col=["model", "metric"])
    assert scores.value["with SAL", "accuracy"] == pytest.approx(accuracy)


def test_three_classes_from_text(keras_sal, tmp_path):
    words = {"1": "w1 w2", "0": "w3 w4", "-1": "w5 w6"}
    rows = [
        {"Who": speaker, "Said": f"{text} w{10 + speaker}", "Rating": label}
        for speaker in range(6)
        for label, text in words.items()
    ]
    pd.DataFrame(rows).to_json(tmp_path / "said.jsonl", orient="records", lines=True)
    names = ["--text-column", "said", "--label-column", "rating", "--speaker-column", "who"]
    options = ["--encoder", write_checkpoint(tmp_path / "encoder"), "-o", tmp_path / "m.keras"]
    keras_sal("fit", tmp_path / "said.jsonl", *names, *options)
    (tmp_path / "new.txt").write_text("w1 w2 w11\nw3 w4 w11\nw5 w6 w11\n")
    result = keras_sal("predict", tmp_path / "m.keras", tmp_path / "new.txt")
    model, texts = load_model(tmp_path / "m.keras"), column(result, "text")
    assert model.classes_.tolist() == ["negative", "neutral", "positive"]
    assert column(result, "prediction") == model.predict(texts).tolist()
    typed = [word for text in texts for word in ("--text", text)]
    assert keras_sal("predict", tmp_path / "m.keras", *typed).out == result.out
    written = np.array([column(result, f"probability_{name}") for name in model.classes_], float)
    np.testing.assert_allclose(written.T, model.predict_proba(texts), atol=1e-5)
    assert np.array(column(result, "score"), float).tolist() == written.max(axis=0).tolist()


def test_fractions_are_intensities_and_the_extractor_is_recorded(talk, keras_sal, tmp_path):
    settings = ExtractorSettings(visual=None).to_dict()
    table = talk.table.assign(label=talk.table.acoustic_energy * 2, extractor=json.dumps(settings))
    table.to_csv(tmp_path / "scores.csv", index=False)
    keras_sal("fit", tmp_path / "scores.csv", "-o", tmp_path / "m.keras")
    assert load_model(tmp_path / "m.keras").extractor_ == settings
    result = keras_sal("predict", tmp_path / "m.keras", tmp_path / "scores.csv")
    assert np.corrcoef(np.array(column(result, "prediction"), float), table.label)[0, 1] > 0.9

    table.loc[0, "extractor"] = json.dumps(settings | {"acoustic": "opensmile"})
    table.to_csv(tmp_path / "mixed.csv", index=False)
    refused = keras_sal("fit", tmp_path / "mixed.csv", "-o", tmp_path / "m.keras", code=2)
    assert "extracted with different settings" in refused.err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="speaker"), "no column 'speaker'"),
        (lambda table: table[["speaker", "label"]], "no column 'text'"),
        (lambda table: table.assign(label=["postive", *table.label[1:]]), "class 'postive' has"),
        (lambda table: table.assign(label=[0] + [1] * (len(table) - 1)), "only this one row"),
        (lambda table: table.assign(speaker="Ana"), "speakers"),
    ],
)
def test_mistakes(talk, keras_sal, tmp_path, change, message):
    change(talk.table).to_csv(tmp_path / "bad.csv", index=False)
    result = keras_sal("fit", tmp_path / "bad.csv", "-o", tmp_path / "m.keras", code=2)
    assert message in result.err.splitlines()[-1]
    assert not (tmp_path / "m.keras").exists()


def test_demo(keras_sal, tmp_path):
    result = keras_sal("demo", "--folder", tmp_path / "demo")
    scored = pd.read_csv(tmp_path / "demo" / "scored.csv")
    right = (scored.label == scored.prediction).sum()
    assert "made up" in result.out and f"gets {right} of 80" in result.out
    assert right > 50
    assert "not empty" in keras_sal("demo", "--folder", tmp_path / "demo", code=2).err


def said(label):
    """The pitch of the voice gives the label away."""
    from tests.media.recordings import speak

    return speak("Where is my order?", voice={"neg": "Male1", "pos": "Female2"}[label])


def train_on_recordings(keras_sal, folder, output, *options):
    from tests.media.recordings import placed, write_wav

    lines = ["ID;File;Start;Speaker;Label"]
    for number in range(16):
        label = ("neg", "pos")[number % 2]
        write_wav(folder / f"{number}.wav", placed(1.9, (0.3, said(label) * (1 - number / 40))))
        lines.append(f"{number:04d};{number}.wav;0,1;s{number // 4};{label}")
    (folder / "clips.csv").write_text("\n".join([*lines, "0016;absent.wav;0;s0;pos"]))
    result = keras_sal("extract", folder / "clips.csv", *QUICK, "-o", folder / output, *options)
    assert "1 of 17 clips: file not found" in result.err
    keras_sal("fit", folder / output, "-o", folder / "m.keras")
    return folder / "m.keras"


@pytest.mark.media
@pytest.mark.parametrize("output", [["features.csv"], ["features.parquet", "--sequences"]])
def test_from_recordings_to_a_prediction(keras_sal, tmp_path, output):
    from tests.media.recordings import placed, tune, write_wav

    model = train_on_recordings(keras_sal, tmp_path, *output)
    new = write_wav(tmp_path / "new.wav", placed(1.8, (0.2, said("pos"))))
    (row,) = keras_sal("predict", model, new).rows
    assert list(row) == ["path", "problem", "score", "prediction"]
    assert row["prediction"] == "positive"
    listed, extracted = (
        keras_sal("predict", model, tmp_path / name) for name in ("clips.csv", output[0])
    )
    assert column(listed, "ID") == column(extracted, "ID") == [f"{n:04d}" for n in range(17)]
    assert column(listed, "prediction") == column(extracted, "prediction")
    assert column(listed, "prediction") == ["negative", "positive"] * 8 + [""]
    shards = [
        keras_sal("predict", model, tmp_path / "clips.csv", "--shard", f"{n}/2") for n in (1, 2)
    ]
    assert shards[0].rows + shards[1].rows == listed.rows

    music = keras_sal("predict", model, write_wav(tmp_path / "hold.wav", tune(19)))
    assert "lasts 19 s" in music.err and "--timeline" in music.err
    assert (music.rows[0]["problem"], music.rows[0]["prediction"]) == ("no speech recognised", "")


@pytest.mark.media
def test_only_a_labelled_clip_without_speech_keeps_its_features(keras_sal, tmp_path):
    from tests.media.recordings import tune, write_wav

    write_wav(tmp_path / "a.wav", tune(6))
    (tmp_path / "clips.csv").write_text("path,label\na.wav,happy\n")
    options = ["--acoustic", "builtin", "--visual", "none", "--speech-model", "openai/whisper-tiny"]
    rows = [keras_sal("extract", tmp_path / n, *options).rows[0] for n in ("clips.csv", "a.wav")]
    assert [bool(row["acoustic_energy_mean"]) for row in rows] == [True, False]


@pytest.mark.media
def test_a_folder_of_calls_gives_a_row_for_each_speaker(keras_sal, tmp_path, monkeypatch):
    from tests.media.recordings import placed, tune, write_wav

    model, calls = train_on_recordings(keras_sal, tmp_path, "features.csv"), tmp_path / "calls"
    calls.mkdir()
    glad = placed(11, (0.5, said("pos")), (5.5, said("pos")))
    cross = placed(11, (3, said("neg")), (8, said("neg")))
    write_wav(calls / "a.wav", np.column_stack([glad, cross]))
    write_wav(calls / "b.wav", np.column_stack([cross, glad]))
    write_wav(calls / "c.wav", tune(6))
    options = ["--speech-model", "none", "--summary", tmp_path / "s.csv"]
    timeline = keras_sal("predict", model, calls, *options, "--report", tmp_path / "r.html")
    assert column(timeline, "prediction") == ["positive", "negative"] * 4 + [""]
    summary = pd.read_csv(tmp_path / "s.csv", keep_default_na=False)
    assert summary[["speaker", "utterances", "ended"]].to_numpy().tolist() == [
        ["channel 1", 2, "positive"],
        ["channel 2", 2, "negative"],
        ["channel 2", 2, "positive"],
        ["channel 1", 2, "negative"],
        ["", 0, ""],
    ]
    assert (tmp_path / "r.html").read_text().count("<audio") == 4

    (tmp_path / "a.srt").write_text("1\n00:00:02,800 --> 00:00:04,500\nAna: Where is it?\n")
    turns = keras_sal("predict", model, calls / "a.wav", "--turns", tmp_path / "a.srt")
    assert [(row["speaker"], row["text"]) for row in turns.rows] == [("Ana", "Where is it?")]

    # What `extract` wrote is scored as it is, and each channel of each call is a person.
    keras_sal("extract", calls, "--timeline", *QUICK, "-o", tmp_path / "f.csv")
    monkeypatch.delattr("keras_zoo_cli.sal.recordings.extract_features")
    again = keras_sal("predict", model, tmp_path / "f.csv", "--timeline")
    assert column(again, "prediction")[:8] == column(timeline, "prediction")[:8]
    kind, people = type(load_model(model)), []
    from_scores = kind.from_scores
    monkeypatch.setattr(
        kind, "from_scores", lambda *given: people.extend(given[2]) or from_scores(*given)
    )
    keras_sal("predict", model, tmp_path / "f.csv", "--adapt")
    assert pd.factorize(np.array(people))[0].tolist() == [0, 1, 0, 1, 2, 3, 2, 3, 4]
