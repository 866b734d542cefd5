"""keras-mvae: find more texts like the ones you have."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from keras_zoo_cli import arguments as shared
from keras_zoo_cli.mvae.options import SETTLED, FinderOptions
from keras_zoo_cli.running import run

_PRESETS = ["default", "fast", "paper"]
_ROLES = ["text", "latitude", "longitude"]
_INTEREST = "examples of what you want: a table, one text a line, or a folder of text files"
_GOALS = ["classify", "find_all"]


def main(argv: Sequence[str] | None = None) -> int:
    return run(build_parser(), argv, "keras_zoo_cli.mvae.commands", FinderOptions)


def build_parser() -> argparse.ArgumentParser:
    parser, commands = shared.new_program(
        "keras-mvae",
        "Find more texts like a few examples, or like a description.",
        """keras-mvae demo
        keras-mvae find interest.csv pile.csv -o ranked.csv --report report.html
        keras-mvae review interest.csv pile.csv
        keras-mvae sort examples.csv pile.csv -o sorted.csv
        keras-mvae fit interest.csv --pile pile.csv -o finder.keras
        keras-mvae predict finder.keras new.csv -o scored.csv
        keras-mvae evaluate finder.keras labelled.csv""",
    )

    _add_find(commands)
    _add_review(commands)
    _add_conflicts(commands)
    _add_sort(commands)
    _add_fit(commands)
    _add_predict(commands)
    _add_evaluate(commands)
    _add_demo(commands)
    return parser


def _add_find(commands: shared.Commands) -> None:
    find = shared.add_command(
        commands,
        "find",
        "rank a pile of texts by how like your examples they are",
        """keras-mvae find interest.csv pile.csv -o ranked.csv --report report.html
        keras-mvae find --describe "a card that has not arrived" pile.csv -o ranked.csv
        keras-mvae find examples/ reviews.xlsx --text-column Comment --preset fast --recall 0.95
        keras-mvae find interest.csv pile.csv --to-read round1.xlsx
        keras-mvae find interest.csv pile.csv --marked round1.xlsx --to-read round2.xlsx
        keras-mvae find known.ris scopus.ris --pile pubmed.nbib --only matches -o included.ris""",
    )
    _add_both_files(find)
    shared.add_table_output(find, "the ranked pile, instead of to stdout,")
    find.add_argument(
        "--only",
        choices=["matches", "included"],
        help="write only the matches, once each; included leaves out the model's guesses, and so "
        "does matches after a search for all",
    )
    shared.add_report(find)
    find.add_argument("--save-model", type=Path, metavar="MODEL.keras", help="keep the model too")
    sheets = find.add_argument_group("reviewing in a spreadsheet")
    sheets.add_argument(
        "--to-read",
        type=Path,
        metavar="FILE",
        help="write the next texts to read here, with an empty column for y or n",
    )
    sheets.add_argument(
        "--count", type=shared.whole_number(1), metavar="N", help="how many texts (default: 20)"
    )
    _add_reviewing(find)
    _add_search(find)
    _add_training(find)


def _add_review(commands: shared.Commands) -> None:
    review = shared.add_command(
        commands,
        "review",
        "read and mark texts in a browser, while the model learns from the marks",
        """keras-mvae review interest.csv pile.csv
        keras-mvae review included.ris search.ris --goal find_all --recall 0.95""",
    )
    _add_both_files(review)
    review.add_argument(
        "--port",
        type=shared.whole_number(1, 65_535),
        metavar="N",
        help="the page's port on this machine (default: any free one)",
    )
    review.set_defaults(module="keras_zoo_cli.mvae.review.command")
    _add_reviewing(review)
    _add_search(review)
    _add_training(review)


def _add_conflicts(commands: shared.Commands) -> None:
    conflicts = shared.add_command(
        commands,
        "conflicts",
        "list the texts on which reviewers disagree, with Cohen's kappa",
        """keras-mvae conflicts known.ris search.ris
        keras-mvae conflicts known.ris search.ris --marked ben.marks.jsonl -o conflicts.xlsx""",
    )
    _add_both_files(conflicts)
    shared.add_table_output(conflicts, "the conflicts, as a sheet to mark,")
    _add_search(conflicts)


def _add_sort(commands: shared.Commands) -> None:
    sort = shared.add_command(
        commands,
        "sort",
        "put each text of a pile into one of several kinds, or into a group of the others",
        """keras-mvae sort examples.csv pile.csv -o sorted.csv --report report.html
        keras-mvae sort examples.csv pile.csv --marked sorted.csv -o better.csv
        keras-mvae sort pile.csv --describe "late: a card that has not arrived" --describe fees
        keras-mvae sort pile.csv -o grouped.csv""",
    )
    _add_both_files(sort, "a table of texts, with a column called kind or label")
    sort.usage = "%(prog)s [examples] pile [options]"
    what = "a kind, with or without examples; a name alone is its own description"
    _add_repeated(sort, ["--describe"], str, '"NAME: TEXT"', what)
    _add_repeated(sort, ["--marked"], Path, "FILE", "a sorted table whose kinds you have corrected")
    sort.add_argument("--label-column", metavar="NAME", help="the column of the examples' kinds")
    shared.add_table_output(sort, "the sorted pile, instead of to stdout,")
    shared.add_report(sort)
    sort.add_argument("--save-model", type=Path, metavar="MODEL.keras", help="keep the model too")
    shared.add_reading(sort, ["text"], ["interest", "pile"])
    shared.add_training(sort, _PRESETS)


def _add_fit(commands: shared.Commands) -> None:
    fit = shared.add_command(
        commands,
        "fit",
        "train a model and save it",
        """keras-mvae fit interest.csv -o finder.keras
        keras-mvae fit interest.csv --pile pile.csv -o finder.keras""",
    )
    fit.add_argument("interest", type=Path, nargs="?", help=_INTEREST)
    _add_pile(fit, "unmarked texts of both kinds, which make a much better model", "--unlabeled")
    shared.add_model_output(fit)
    _add_search(fit)
    _add_training(fit)


def _add_predict(commands: shared.Commands) -> None:
    predict = shared.add_command(
        commands,
        "predict",
        "score any number of texts with a saved model",
        """keras-mvae predict finder.keras new.csv -o scored.csv
        keras-mvae predict finder.keras huge.parquet --shard 1/4 -o part1.parquet""",
    )
    predict.add_argument("model", type=Path, help="a file written by fit or --save-model")
    predict.add_argument("table", type=Path, help="the texts to score")
    shared.add_table_output(predict, "the scored rows, instead of to stdout,")
    shared.add_shard(predict)
    shared.add_encoder(predict)
    shared.add_reading(predict, _ROLES)


def _add_evaluate(commands: shared.Commands) -> None:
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
        metavar="N",
        help="most examples that each fold trains on (default: 100)",
    )
    shared.add_folds(evaluate)
    shared.add_table_output(evaluate, "the table of figures")
    shared.add_report(evaluate)
    _add_training(evaluate)
    shared.add_reading(evaluate, [*_ROLES, "label"])


def _add_demo(commands: shared.Commands) -> None:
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


def _add_both_files(parser: argparse.ArgumentParser, examples: str = _INTEREST) -> None:
    parser.usage = (
        "%(prog)s interest pile [options]\n       %(prog)s --describe TEXT pile [options]"
    )
    # With nargs="?" on either file, argparse would refuse options between the two.
    parser.add_argument("interest", type=Path, help=examples).required = False
    about = "the texts to search: a table, an export, or a folder of exports or text files"
    parser.add_argument("first_pile", type=Path, metavar="pile", help=about).required = False
    _add_pile(parser, "a further file or folder of the pile")


def _add_pile(parser: argparse.ArgumentParser, what: str, *other_names: str) -> None:
    _add_repeated(parser, ["--pile", *other_names], Path, "FILE", what)


def _add_repeated(
    parser: shared.Group, names: list[str], kind: type, metavar: str, what: str
) -> None:
    parser.add_argument(
        *names, type=kind, action="append", metavar=metavar, help=f"{what}; may be repeated"
    )


def _add_reviewing(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reviewing")
    group.add_argument(
        "--goal",
        choices=_GOALS,
        help="classify (default): ask about the texts that teach the model most; "
        "find_all: offer the likeliest matches, until --recall of them (default: 0.95) are found",
    )
    group.add_argument(
        "--reviewer",
        type=_reviewer,
        metavar="NAME",
        help="mark in this name, and see no one else's marks",
    )
    group.add_argument(
        "--part", type=shared.part, metavar="I/N", help="share the work: read only part I of N"
    )


def _reviewer(text: str) -> str:
    name = " ".join(text.casefold().split())
    if not re.search(r"\w", name) or name == SETTLED:
        raise argparse.ArgumentTypeError("give a person's name; leave it out to settle conflicts")
    return name


def _add_search(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what to find")
    _add_repeated(group, ["--describe"], str, "TEXT", "say it in words, with or without examples")
    _add_repeated(group, ["--describe-not"], str, "TEXT", "say what is not a match")
    group.add_argument(
        "--label-column",
        metavar="NAME",
        help="the column of the examples in which 0 or no marks a counter-example (default: label)",
    )
    group.add_argument(
        "--interest-label",
        metavar="VALUE",
        help="the label of the examples; rows with other labels are counter-examples",
    )
    group = parser.add_argument_group("marks")
    group.add_argument(
        "--marks",
        type=Path,
        metavar="FILE.jsonl",
        help="where a review keeps your marks (default: beside the examples, as NAME.marks.jsonl)",
    )
    what = "take in a marked sheet or ranked table, or another machine's file of marks"
    _add_repeated(group, ["--marked"], Path, "FILE", what)
    group.add_argument(
        "--same-question",
        action="store_true",
        help="keep the marks although the examples or the description have changed much",
    )
    shared.add_reading(parser, _ROLES, ["interest", "pile"])


def _add_training(parser: argparse.ArgumentParser) -> None:
    group = shared.add_training(parser, _PRESETS)
    group.add_argument(
        "--recall",
        type=float,
        metavar="SHARE",
        help="the share of the matches to catch (default: best F1 with a pile, else 0.9)",
    )
    group.add_argument(
        "--numeric-columns",
        type=lambda names: [name.strip() for name in names.split(",")],
        action="extend",
        metavar="A,B",
        help="columns of numbers to use beside the text",
    )
    group.add_argument("--liwc", type=Path, metavar="FILE.dic", help="your own LIWC dictionary")
    group.add_argument("--no-location", action="store_true", help="ignore latitude and longitude")
