"""The demos: real commands on made-up files."""

import importlib
import shlex
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir, contextmanager
from pathlib import Path

import pandas as pd

from keras_zoo_cli import examples
from keras_zoo_cli.arguments import parse
from keras_zoo_cli.mvae import parser as mvae
from keras_zoo_cli.options import Options
from keras_zoo_cli.outputs import check_paths
from keras_zoo_cli.sal import parser as sal
from keras_zoo_cli.sal.options import SentimentOptions
from keras_zoo_core.files import scratch_folder
from keras_zoo_core.tables import write_table


def finder_demo(arguments: Options) -> None:
    interest, pile = examples.app_reviews()
    print(
        f"These app reviews are made up, and far easier than real ones. Given {len(interest)} bug "
        f"reports,\nfind the others in a pile of {len(pile)}. The model never sees their kind."
    )
    files = {"bugs.csv": interest, "reviews.csv": pile}
    with _demo(arguments, mvae.build_parser(), "mvae.commands", files) as (run, report):
        run("find", *files, "-o", "ranked.csv", "--preset", arguments.preset, *report)
        ranked = pd.read_csv("ranked.csv", dtype={"id": str})
    print(f"\nBest first:\n{_sample(ranked)}")
    found, wanted = ranked["prediction"] == 1, ranked["kind"] == "bug report"
    print(
        f"\n{found.sum()} matches, of which {(found & wanted).sum()} are among the pile's "
        f"{wanted.sum()} bug reports."
    )
    folder = arguments.folder or Path("demo")
    steps = [] if arguments.folder else [["demo", "--folder", str(folder)]]
    steps.append(["review", *(str(folder / name) for name in files), "--preset", arguments.preset])
    print("\nNext, mark some reviews yourself in a browser, and watch the model learn from you:")
    for step in steps:
        print(f"  keras-mvae {shlex.join(step)}")


def sentiment_demo(arguments: SentimentOptions) -> None:
    table = examples.utterances(with_text=arguments.with_text)
    is_new = table["speaker"].isin(table["speaker"].unique()[-4:])
    print(
        f"These {len(table)} utterances are made up. Each speaker is mostly positive or mostly "
        "negative, and\nhas a voice of their own, so a model can score well by recognising voices."
    )
    files = {"known.csv": table[~is_new], "new.csv": table[is_new]}
    options = ["--preset", arguments.preset]
    with _demo(arguments, sal.build_parser(), "sal.commands", files) as (run, report):
        run("audit", "known.csv", *(options + report if report else []))
        run("fit", "known.csv", "-o", "model.keras", *options)
        run("predict", "model.keras", "new.csv", "-o", "scored.csv")
        scored = pd.read_csv("scored.csv")
    print(f"\n{_sample(scored.filter(['speaker', 'text', 'label', 'score', 'prediction']))}")
    print(
        f"\nOn 4 speakers it never heard, the model gets "
        f"{(scored['label'] == scored['prediction']).sum()} of {len(scored)} utterances right."
    )


def _sample(table: pd.DataFrame) -> str:
    return table.to_string(index=False, max_rows=8, max_colwidth=60, float_format="{:.2f}".format)


@contextmanager
def _demo(
    arguments: Options, parser: ArgumentParser, module: str, files: Mapping[str, pd.DataFrame]
) -> Iterator[tuple[Callable[..., None], list[str]]]:
    """Work in a folder that holds `files`. Yields a way to run commands, and the report option."""
    if arguments.folder:
        if arguments.folder.exists() and any(arguments.folder.iterdir()):
            raise ValueError(f"The folder {arguments.folder} is not empty. Name a new one.")
        arguments.folder.mkdir(parents=True, exist_ok=True)
    check_paths(arguments)
    report = ["--report", str(arguments.report.absolute())] if arguments.report else []

    def run(*words: str) -> None:
        print(f"\n$ {parser.prog} {shlex.join(words)}", flush=True)
        parsed = parse(parser, words)
        parsed.quiet, parsed.debug = arguments.quiet, arguments.debug
        step = type(arguments).of(parsed)
        getattr(importlib.import_module(f"keras_zoo_cli.{module}"), step.command)(step)

    with scratch_folder() as scratch, chdir(arguments.folder or scratch):
        for name, table in files.items():
            write_table(Path(name), [table])
        yield run, report
