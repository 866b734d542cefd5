"""keras-sal: learn the sentiment, not the speaker."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from keras_zoo_cli import arguments as shared
from keras_zoo_cli.running import run
from keras_zoo_cli.sal.options import SentimentOptions

_PRESETS = ["default", "accurate", "paper"]
_ROLES = ["text", "label", "speaker"]
_LABELLED = "utterances: label, speaker, and text or features such as acoustic_* and eeg_*"
PRETRAINED = ("sentiment_text",)  # keras_sal has the same list, but is slow to import
_MODEL = f"a file written by fit, or a pretrained model: {', '.join(PRETRAINED)}"


def main(argv: Sequence[str] | None = None) -> int:
    return run(build_parser(), argv, "keras_zoo_cli.sal.commands", SentimentOptions)


def build_parser() -> argparse.ArgumentParser:
    parser, commands = shared.new_program(
        "keras-sal",
        "Train sentiment models that carry over to new speakers.",
        """keras-sal demo
        keras-sal predict sentiment_text --text "I loved it"
        keras-sal extract clips.csv -o features.csv
        keras-sal audit features.csv --report audit.html
        keras-sal evaluate features.csv
        keras-sal fit features.csv -o model.keras
        keras-sal predict model.keras video.mp4""",
    )

    fit = shared.add_command(
        commands,
        "fit",
        "train a model and save it",
        """keras-sal fit utterances.csv -o model.keras
        keras-sal fit survey.xlsx --label-column Rating --speaker-column Name -o model.keras""",
    )
    fit.add_argument("table", type=Path, help=_LABELLED)
    shared.add_model_output(fit)
    _add_training(fit)

    predict = shared.add_command(
        commands,
        "predict",
        "score texts, utterances or recordings with a saved or pretrained model",
        """keras-sal predict sentiment_text --text "I loved it"
        keras-sal predict sentiment_text calls/ --timeline --summary speakers.csv --report c.html
        keras-sal predict model.keras new.csv --adapt -o scored.csv""",
    )
    predict.add_argument("model", type=_model, help=_MODEL)
    predict.add_argument(
        "table", type=Path, nargs="?", help="utterances, a list of clips, a recording or a folder"
    )
    predict.add_argument(
        "--text", action="append", help="score this text instead of a file; may be repeated"
    )
    shared.add_table_output(predict, "the scored rows, instead of to stdout,")
    predict.add_argument(
        "--adapt",
        action="store_true",
        help="adapt to each new speaker, from all their rows; needs speakers or --timeline",
    )
    predict.add_argument(
        "--intensity", action="store_true", help="with a pretrained model: a number, not a class"
    )
    shared.add_shard(predict)
    recordings = _add_recordings(predict)
    recordings.add_argument(
        "--summary",
        type=Path,
        metavar="FILE",
        help="also write a row for each speaker in each recording: talk time, sentiment, ending",
    )
    shared.add_report(recordings)
    moved = predict.add_argument_group("if a file that the model names has moved")
    shared.add_encoder(moved)
    moved.add_argument("--word-vectors", type=Path, metavar="FILE", help="its word vectors")
    moved.add_argument("--fine-tune", metavar="NAME", help="the transformer that it fine-tuned")
    shared.add_reading(predict, ["text", "path", "speaker"])

    evaluate = shared.add_command(
        commands,
        "evaluate",
        "measure a saved model, or the method with and without SAL, on new speakers",
        """keras-sal evaluate utterances.csv --report report.html
        keras-sal evaluate model.keras held_out.csv""",
    )
    evaluate.add_argument(
        "model", type=_model, nargs="?", help=f"{_MODEL}; left out: cross-validate"
    )
    evaluate.add_argument("table", type=Path, help=_LABELLED)
    _add_analysis(evaluate, "the table of figures")

    audit = shared.add_command(
        commands,
        "audit",
        "is the label tied to the speaker, and which modality gives the speaker away?",
        """keras-sal audit utterances.csv
        keras-sal audit utterances.csv --report audit.html""",
    )
    audit.add_argument("table", type=Path, help=_LABELLED)
    _add_analysis(audit, "the table of modalities")

    extract = shared.add_command(
        commands,
        "extract",
        "turn recordings into transcripts and acoustic and visual features",
        """keras-sal extract clips.csv -o features.csv
        keras-sal extract recordings/ --sequences -o features.parquet""",
    )
    extract.add_argument(
        "table",
        type=Path,
        help="clips (path; optionally start, end, text, speaker, label), a recording or a folder",
    )
    shared.add_table_output(extract, "the features, instead of to stdout,")
    extract.add_argument(
        "--acoustic",
        choices=["whisper", "builtin", "opensmile", "none"],
        help="builtin: pitch, loudness and timbre; whisper (the default) adds a speech encoder; "
        "opensmile is for non-commercial use only",
    )
    extract.add_argument("--visual", choices=["landmarks", "none"], help="default: landmarks")
    extract.add_argument(
        "--sequences", action="store_true", help="keep every frame; needs .parquet or .jsonl"
    )
    _add_recordings(extract)
    shared.add_reading(extract, ["path", "text", "speaker"])

    demo = shared.add_command(
        commands,
        "demo",
        "audit and train on made-up utterances in which the speaker gives the label away",
        """keras-sal demo
        keras-sal demo --folder demo --report demo.html --with-text""",
    )
    demo.add_argument("--folder", type=Path, help="keep the example files in this new folder")
    demo.add_argument("--preset", choices=_PRESETS, help="default: default")
    demo.add_argument(
        "--with-text", action="store_true", help="add transcripts, which downloads a text encoder"
    )
    shared.add_report(demo)
    return parser


def _model(text: str) -> Path | str:
    return text if text in PRETRAINED and not Path(text).is_file() else Path(text)


def _add_recordings(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("recordings")
    group.add_argument(
        "--timeline", action="store_true", help="give a row to each utterance of each speaker"
    )
    group.add_argument(
        "--turns",
        type=Path,
        action="append",
        metavar="PATH",
        help="take the timeline from an RTTM, WebVTT or SRT file, or a folder; may be repeated",
    )
    group.add_argument(
        "--speech-model", metavar="NAME", help="a Whisper model for clips without text, or 'none'"
    )
    group.add_argument("--language", metavar="CODE", help="such as pt (default: detected)")
    group.add_argument(
        "--workers", type=shared.whole_number(1), metavar="N", help="default: one for each core"
    )
    group.add_argument("--no-resume", action="store_true", help="keep nothing in the cache")
    return group


def _add_analysis(parser: argparse.ArgumentParser, output: str) -> None:
    shared.add_folds(parser)
    shared.add_table_output(parser, output)
    shared.add_report(parser)
    _add_training(parser)


def _add_training(parser: argparse.ArgumentParser) -> None:
    group = shared.add_training(parser, _PRESETS)
    group.add_argument(
        "--modalities",
        nargs="+",
        action="extend",
        type=str.lower,
        metavar="NAME",
        help="learn from exactly these: text, or the columns NAME_* (default: all that are found)",
    )
    group.add_argument(
        "--no-pretrained", action="store_true", help="never start from the pretrained text model"
    )
    group.add_argument(
        "--intensity",
        action="store_true",
        help="predict the label as a number (the default when labels have fractions)",
    )
    group.add_argument(
        "--word-vectors", type=Path, metavar="FILE", help="word2vec or GloVe, for --preset paper"
    )
    group.add_argument(
        "--fine-tune", metavar="NAME", help="another transformer, for --preset accurate"
    )
    shared.add_reading(parser, _ROLES)
