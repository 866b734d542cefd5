"""Options that the commands share. Nothing here is slow to import, so --help answers at once."""

import argparse
import re
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

READING_OPTIONS = ("format", "encoding", "delimiter", "quoting", "header_row", "sheet", "decimal")

_LARGEST_SEED = 2**31 - 1


Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Group: TypeAlias = argparse._ActionsContainer


class _Once(argparse.Action):
    """argparse would let a second value replace the first in silence."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        if option_string and getattr(namespace, self.dest) not in (self.default, values):
            raise argparse.ArgumentError(self, "was given twice, and takes one value. Choose one.")
        setattr(namespace, self.dest, values)


def new_program(
    name: str, description: str, examples: str
) -> tuple[argparse.ArgumentParser, Commands]:
    parser = argparse.ArgumentParser(name, **_help_page(description, examples))
    parser.add_argument("--version", action="version", version=version("keras-multimodal-zoo"))
    return parser, parser.add_subparsers(dest="command", required=True, metavar="COMMAND")


def add_command(
    commands: Commands, name: str, summary: str, examples: str
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, **_help_page(summary, examples))
    parser.register("action", None, _Once)
    parser.add_argument("-q", "--quiet", action="store_true", help="only warnings and errors")
    parser.add_argument("--debug", action="store_true", help="show tracebacks and TensorFlow's log")
    parser.set_defaults(parse_intermixed=parser.parse_intermixed_args)
    return parser


def parse(parser: argparse.ArgumentParser, words: Sequence[str]) -> argparse.Namespace:
    """Options may stand anywhere after the command, even before a file that can be left out."""
    arguments, left_over = parser.parse_known_args(words)
    if left_over:
        arguments = arguments.parse_intermixed(
            words[1:], argparse.Namespace(command=arguments.command)
        )
    del arguments.parse_intermixed
    return arguments


def _help_page(description: str, examples: str) -> dict[str, Any]:
    lines = "\n".join(f"  {line.strip()}" for line in examples.strip().splitlines())
    return {
        "description": description,
        "epilog": f"examples:\n{lines}",
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }


def add_table_output(parser: argparse.ArgumentParser, what: str = "the results") -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help=f"write {what} here: .csv, .tsv, .xlsx, .jsonl, .parquet or, for references, .ris",
    )


def add_model_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        dest="save_model",
        type=Path,
        required=True,
        metavar="MODEL.keras",
        help="where to write the model",
    )


def add_report(parser: Group) -> None:
    parser.add_argument(
        "--report", type=Path, metavar="FILE.html", help="also write a self-contained page"
    )


def add_shard(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shard",
        type=part,
        metavar="I/N",
        help="score only part I of N (from 1); the parts, in order, make up the whole result",
    )


def add_folds(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--folds",
        type=whole_number(2),
        metavar="N",
        help="folds of the cross-validation (default: 5)",
    )


def add_encoder(parser: Group) -> None:
    parser.add_argument(
        "--encoder",
        metavar="NAME",
        help="text encoder: a Hugging Face name, a folder or tfhub:HANDLE",
    )


def add_training(parser: argparse.ArgumentParser, presets: Sequence[str]) -> Group:
    group = parser.add_argument_group("training")
    group.add_argument("--preset", choices=presets, help="default: default")
    add_encoder(group)
    group.add_argument(
        "--encoder-prefix",
        metavar="TEXT",
        help="put this before every text, as some encoders need: 'query: ' for e5",
    )
    group.add_argument(
        "--seed", type=whole_number(0, _LARGEST_SEED), metavar="N", help="default: 0"
    )
    group.add_argument(
        "--strategy",
        choices=["mirrored", "multi_worker"],
        help="train on all GPUs here, or on the machines in TF_CONFIG",
    )
    group.add_argument(
        "--checkpoints",
        type=Path,
        metavar="FOLDER",
        help="save each epoch here, and resume from it after a crash",
    )
    return group


def add_reading(
    parser: argparse.ArgumentParser, roles: Sequence[str], files: Sequence[str] = ()
) -> None:
    """Options that settle an ambiguous file. With `files`, --FILE-OPTION applies to one alone."""
    description = "Needed only where a file is ambiguous. The file name - is standard input."
    if files:
        description += (
            f" For one file alone, put its name first:\n--{files[0]}-sheet, "
            f"--{files[1]}-text-column and so on."
        )
    group = parser.add_argument_group("reading files", description)
    options: dict[str, dict[str, Any]] = {
        f"{role}-column": {"metavar": "NAME", "help": f"the column that holds the {role}"}
        for role in roles
    }
    if "text" in roles:
        options["text-column"] |= {
            "action": "append",
            "help": "the column that holds the text; repeat it to join several",
        }
    options |= {
        "format": {
            "metavar": "NAME",
            "help": "csv, json, lines, parquet, bibtex, ris (any tagged export) or xlsx (any "
            "workbook); default: by extension",
        },
        "encoding": {"type": _encoding, "metavar": "NAME", "help": "such as cp1252 or gbk"},
        "delimiter": {"type": _delimiter, "metavar": "CHAR", "help": "one character, or 'tab'"},
        "quoting": {
            "choices": ["csv", "backslash", "none"],
            "help": 'how a quote mark in a text is written: as "", as \\", or as it is',
        },
        "header-row": {"type": whole_number(0), "metavar": "N", "help": "from 1; 0: no header"},
        "sheet": {"metavar": "NAME", "help": "the sheet of a workbook"},
        "decimal": {"choices": [".", ","], "metavar": "MARK", "help": "decimal mark: . or ,"},
    }
    for name, settings in options.items():
        group.add_argument(f"--{name}", **settings)
        for file in files:
            group.add_argument(f"--{file}-{name}", **settings).help = argparse.SUPPRESS


def whole_number(least: int, most: float = float("inf")) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            upper = "up" if most == float("inf") else f"to {most}"
            raise argparse.ArgumentTypeError(
                f"give a whole number from {least} {upper}, not {text!r}"
            )
        return int(text)

    return convert


def part(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f"give I/N with I from 1 to N, such as 1/4, not {text!r}")
    return int(found[1]), int(found[2])


def _delimiter(text: str) -> str:
    character = "\t" if text in ("tab", "\\t") else text
    if len(character) != 1 or character in '"\r\n':
        raise argparse.ArgumentTypeError(f"give one character or 'tab', not {text!r}")
    return character


def _encoding(text: str) -> str:
    try:
        "a".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not an encoding; try cp1252") from None
    return text
