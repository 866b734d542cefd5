"""keras-mvae: find more texts like the ones you have."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from keras_zoo_cli import arguments as shared
from keras_zoo_cli.running import run

_PRESETS = ["default", "fast", "paper"]
_ROLES = ["text", "latitude", "longitude"]
_INTEREST = "examples of what you want: a table, one text a line, or a folder of text files"


def main(argv: Sequence[str] | None = None) -> int:
    return run(build_parser(), argv, "keras_zoo_cli.mvae.commands")


def build_parser() -> argparse.ArgumentParser:
    parser, commands = shared.new_program(
        "keras-mvae",
        "Find more texts like the ones you have, with no counter-examples.",
        """keras-mvae demo
        keras-mvae find interest.csv pile.csv -o ranked.csv --report report.html
        keras-mvae fit interest.csv --pile pile.csv -o finder.keras
        keras-mvae predict finder.keras new.csv -o scored.csv
        keras-mvae evaluate finder.keras labelled.csv""",
    )

    find = shared.add_command(
        commands,
        "find",
        "rank a pile of texts by how like your examples they are",
        """keras-mvae find interest.csv pile.csv -o ranked.csv --report report.html
        keras-mvae find examples/ reviews.xlsx --text-column Comment --preset fast --recall 0.95""",
    )
    find.add_argument("interest", type=Path, help=_INTEREST)
    find.add_argument("pile", type=Path, help="the texts to search")
    shared.add_table_output(find, "the ranked pile, instead of to stdout,")
    shared.add_report(find)
    find.add_argument("--save-model", type=Path, metavar="MODEL.keras", help="keep the model too")
    _add_training(find)
    shared.add_reading(find, _ROLES, ["interest", "pile"])

    fit = shared.add_command(
        commands,
        "fit",
        "train a model and save it",
        """keras-mvae fit interest.csv -o finder.keras
        keras-mvae fit interest.csv --pile pile.csv -o finder.keras""",
    )
    fit.add_argument("interest", type=Path, help=_INTEREST)
    fit.add_argument(
        "--pile",
        "--unlabeled",
        type=Path,
        metavar="FILE",
        help="unmarked texts of both kinds; makes a much better model",
    )
    shared.add_model_output(fit)
    _add_training(fit)
    shared.add_reading(fit, _ROLES, ["interest", "pile"])

    predict = shared.add_command(
        commands,
        "predict",
        "score any number of texts with a saved model",
        """keras-mvae predict finder.keras new.csv -o scored.csv
        keras-mvae predict finder.keras huge.parquet --shard 1/4 -o part1.parquet""",
    )
    predict.add_argument("model", type=Path, help="a file written by fit")
    predict.add_argument("table", type=Path, help="the texts to score")
    shared.add_table_output(predict, "the scored rows, instead of to stdout,")
    shared.add_shard(predict)
    shared.add_encoder(predict)
    shared.add_reading(predict, _ROLES)

    evaluate = shared.add_command(
        commands,
        "evaluate",
        "measure a saved model, or the method, on labelled texts",
        """keras-mvae evaluate finder.keras labelled.csv --report report.html
        keras-mvae evaluate labelled.csv --interest-label fake --preset fast""",
    )
    evaluate.add_argument("model", type=Path, nargs="?", help="left out: cross-validate")
    evaluate.add_argument("table", type=Path, help="texts with a label column")
    evaluate.add_argument(
        "--interest-label", metavar="VALUE", help="the label of interest (default: 1, yes, pos)"
    )
    evaluate.add_argument(
        "--examples",
        type=shared.whole_number(1),
        default=100,
        metavar="N",
        help="most interest texts that each fold trains on (default: 100)",
    )
    shared.add_folds(evaluate)
    shared.add_table_output(evaluate, "the table of figures")
    shared.add_report(evaluate)
    _add_training(evaluate)
    shared.add_reading(evaluate, [*_ROLES, "label"])

    demo = shared.add_command(
        commands,
        "demo",
        "find the bug reports among made-up app reviews",
        """keras-mvae demo
        keras-mvae demo --folder demo --report demo.html --preset default""",
    )
    demo.add_argument("--folder", type=Path, help="keep the example files in this new folder")
    demo.add_argument(
        "--preset", choices=_PRESETS, default="fast", help="default: fast, which downloads nothing"
    )
    shared.add_report(demo)
    return parser


def _add_training(parser: argparse.ArgumentParser) -> None:
    group = shared.add_training(parser, _PRESETS)
    group.add_argument(
        "--recall",
        type=shared.share,
        metavar="SHARE",
        help="the share of interest texts to catch (default: best F1 with a pile, else 0.9)",
    )
    group.add_argument(
        "--numeric-columns",
        type=lambda names: [name.strip() for name in names.split(",")],
        default=[],
        metavar="A,B",
        help="columns of numbers to use beside the text",
    )
    group.add_argument("--liwc", type=Path, metavar="FILE.dic", help="your own LIWC dictionary")
    group.add_argument("--no-location", action="store_true", help="ignore latitude and longitude")
