import csv
import io
import shlex
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace

import pytest

from keras_zoo_cli import examples
from keras_zoo_cli.arguments import parse
from keras_zoo_cli.mvae import merging
from keras_zoo_cli.mvae import parser as mvae
from keras_zoo_cli.mvae.options import FinderOptions
from keras_zoo_cli.mvae.pile_marks import PileMarks
from keras_zoo_cli.mvae.search import read_search
from keras_zoo_cli.sal import parser as sal
from keras_zoo_core.tables import ReadOptions, open_table


def in_process(main):
    def run(*words, code=0):
        out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", newline=""), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            try:
                returned = main([str(word) for word in words])
            except SystemExit as stop:
                returned = stop.code
        out.seek(0)
        printed = out.read()
        assert returned == code, err.getvalue()
        rows = list(csv.DictReader(io.StringIO(printed, newline="")))
        return SimpleNamespace(out=printed, err=err.getvalue(), rows=rows)

    return run


def finder_options(*words):
    return FinderOptions.of(parse(mvae.build_parser(), [str(word) for word in words]))


def pile_marks(line):
    """What a command line makes of its marks, without fitting a model."""
    options = finder_options(*shlex.split(line))
    marks = PileMarks(read_search(options), options)
    merging.take_in(marks)
    return marks


def give(marks, answers, note=""):
    """Save `answers` for rows, as the page does."""
    with marks.adding() as added:
        added += [marks.new_mark(row, answer, "page", "", note) for row, answer in answers.items()]


@pytest.fixture
def short_training(monkeypatch):
    """For tests of marks, to which the order of the texts does not matter."""
    usual = FinderOptions.for_model.fget
    monkeypatch.setattr(FinderOptions, "for_model", property(lambda o: usual(o) | {"epochs": 1}))


@pytest.fixture(scope="session")
def keras_mvae():
    return in_process(mvae.main)


@pytest.fixture(scope="session")
def keras_sal():
    return in_process(sal.main)


@pytest.fixture(scope="session")
def opened(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def write_and_open(content, suffix="csv", **options):
        path = folder / f"sample.{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_table(path, ReadOptions(**options))

    return write_and_open


@pytest.fixture(scope="session")
def reviews(tmp_path_factory, keras_mvae):
    """The demo's made-up reviews, and what `find` made of them."""
    folder = tmp_path_factory.mktemp("reviews")
    interest, pile = examples.app_reviews()
    pile = pile[:200].copy()
    markup = " <img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>"
    pile["text"] += markup
    interest["text"] += markup
    pile.iloc[3, 1], pile.iloc[4, 1] = " ", f"=1+1 {pile.iloc[4, 1]}"
    names = {"bugs": "<b>bugs.csv", "pile": "pile.csv", "model": "m.keras", "report": "r.html"}
    files = SimpleNamespace(**{role: folder / name for role, name in names.items()})
    interest.to_csv(files.bugs, index=False)
    pile.to_csv(files.pile, index=False)
    options = ["--preset", "fast", "--save-model", files.model, "--report", files.report]
    files.found = keras_mvae("find", files.bugs, files.pile, *options)
    files.interest_table, files.pile_table = interest, pile
    return files


@pytest.fixture(scope="session")
def talk(tmp_path_factory, keras_sal):
    """Made-up utterances, and a model fitted on them."""
    folder = tmp_path_factory.mktemp("talk")
    table = examples.utterances(with_text=False, speakers=8, each=12)
    table["speaker"] = table["speaker"].replace("speaker 01", "<i>$x^{$ 郊")
    files = SimpleNamespace(table=table, csv=folder / "talk.csv", model=folder / "talk.keras")
    table.to_csv(files.csv, index=False)
    keras_sal("fit", files.csv, "-o", files.model)
    return files
