import os
import re
import shlex
import subprocess
import sys

import pytest

from benchmarks.speed import commands as benchmark
from keras_zoo_cli.mvae import parser as mvae
from keras_zoo_cli.mvae.options import FinderOptions
from keras_zoo_cli.sal import parser as sal
from keras_zoo_cli.wording import in_command_terms
from tests.helpers import run_python

COMMANDS = [
    (mvae, name) for name in ("find", "review", "conflicts", "fit", "predict", "evaluate", "demo")
]
COMMANDS += [(sal, name) for name in ("fit", "predict", "evaluate", "audit", "extract", "demo")]


@pytest.mark.parametrize(("program", "command"), COMMANDS)
def test_help_has_examples_that_parse(program, command, capsys):
    with pytest.raises(SystemExit, match="0"):
        program.main([command, "--help"])
    examples = capsys.readouterr().out.split("examples:\n")[-1].splitlines()
    assert examples
    for example in examples:
        assert program.build_parser().parse_args(shlex.split(example)[1:]).command == command


def test_the_commands_in_the_docs_parse(request):
    root = request.config.rootpath
    pages = [root / "README.md", *root.glob("docs/**/*.md")]
    blocks = [
        b
        for page in pages
        for b in re.findall(r"```(?:sh|bash)\n(.*?)```", page.read_text("utf-8"), re.S)
    ]
    commands = re.findall(r"keras-(mvae|sal) (.+)", "".join(blocks).replace("\\\n", " "))
    assert len(commands) > 10
    for program, words in commands:
        if "--help" not in words:
            parser = {"mvae": mvae, "sal": sal}[program].build_parser()
            parser.parse_args(shlex.split(words, comments=True))


def test_help_and_mistakes_come_before_the_slow_imports(reviews, talk, tmp_path):
    (tmp_path / "odd.csv").write_text("a,b\n1,2\n")
    code = """
import sys
from keras_zoo_cli.mvae import parser as mvae
from keras_zoo_cli.mvae.options import FinderOptions
from keras_zoo_cli.sal import parser as sal
for program in mvae, sal:
    program.build_parser().format_help()
assert not {"numpy", "pandas"} & set(sys.modules)
odd, bugs, finder, sentiment = sys.argv[1:]
print(
    mvae.main(["find", bugs, "absent.csv"]),
    mvae.main(["find", bugs, odd]),
    mvae.main(["predict", finder, odd]),
    mvae.main(["predict", odd, bugs]),
    mvae.main(["evaluate", bugs]),
    sal.main(["audit", odd]),
    sal.main(["predict", odd, bugs]),
    sal.main(["evaluate", sentiment, odd]),
    sal.main(["extract", odd]),
    "tensorflow" in sys.modules,
)"""
    printed = run_python(code, tmp_path / "odd.csv", reviews.bugs, reviews.model, talk.model)
    assert printed.split() == ["2"] * 9 + ["False"]


def test_an_option_may_be_meant_for_one_of_two_files(keras_mvae, reviews, tmp_path):
    (tmp_path / "bugs.txt").write_text("\n".join(reviews.interest_table.text))
    pile = reviews.pile_table.rename(columns={"text": "Said"})
    pile.to_excel(tmp_path / "pile.xlsx", sheet_name="All", index=False)
    options = ["--sheet", "all", "--text-column", "said", "--preset", "fast"]
    found = keras_mvae("find", tmp_path / "bugs.txt", tmp_path / "pile.xlsx", *options)
    assert [row["score"] for row in found.rows] == [row["score"] for row in reviews.found.rows]


def test_a_log_names_the_device_and_holds_no_progress_bar(keras_sal, talk, reviews):
    for log in reviews.found.err, keras_sal("predict", talk.model, talk.csv).err:
        assert re.search("^Using (the CPU|1 GPU)", log, re.M)
        assert "\r" not in log and "%|" not in log


def test_messages_speak_of_files_and_options():
    arguments = FinderOptions(command="fit")
    said = "`groups` and `y` differ. `no_location` needs preset='paper'; see `text`, `unlabeled`."
    assert in_command_terms(said, arguments) == (
        "The speaker column and the label column differ. --no-location needs --preset paper; "
        "see `text`, the pile."
    )


def test_a_quiet_demo_prints_its_result_and_nothing_else(tmp_path):
    program = "import sys; from keras_zoo_cli.mvae.parser import main; sys.exit(main())"
    environment = {k: v for k, v in os.environ.items() if k != "TF_CPP_MIN_LOG_LEVEL"}
    done = subprocess.run(
        [sys.executable, "-c", program, "demo", "--quiet"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "made up" in done.stdout
    matches, right = re.search(r"(\d+) matches, of which (\d+)", done.stdout).groups()
    assert int(right) > 0.7 * max(int(matches), 120)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("find a.csv absent.csv", "no file or folder at absent.csv"),
        ("find a.csv a.csv -o ./a.csv", "is also an input"),
        ("find a.csv a.csv -o out.doc", "extension names its format"),
        ("find a.csv a.csv -o absent/out.csv", "existing, writable folder"),
        ("find a.csv a.csv -o a.csv/out.csv", "existing, writable folder"),
        ("find a.csv a.csv --report a.csv", "must end in .html"),
        ("fit a.csv -o model.h5", "must end in .keras"),
        ("fit a.csv -o m.keras --recall 90", "Write 90% as 0.9"),
        ("fit a.csv -o m.keras --numeric-columns stars", "no column 'stars'"),
        ("fit a.csv -o m.keras --encoding klingon", "not an encoding"),
        ("fit a.csv -o m.keras --preset fast", "at least 10"),
        ("fit a.csv -o m.keras --strategy multi_worker", "TF_CONFIG"),
        ("evaluate a.csv a.csv --recall 0.5", "--recall applies to training"),
        ("fit a.csv -o m.keras --sheet One", "--sheet means nothing for a file like a.csv"),
        ("find a.csv a.csv --sheet One", "--sheet means nothing"),
        ("fit a.csv -o m.keras --format lines --delimiter ,", "--delimiter means nothing"),
        ("fit a.csv -o m.keras --format lines --text-column id", "read as plain texts"),
        ("fit a.csv -o m.keras -o n.keras", "was given twice"),
        ("find a.csv a.csv --seed 0 --seed 1", "--seed: was given twice"),
        ("evaluate a.csv a.csv --preset default", "--preset applies to training"),
        ("find a.csv a.csv --decimal , --pile-decimal . --interest-decimal .", "is overruled"),
        ("find a.csv a.csv --pile-sheet One", "--pile-sheet means nothing"),
        ("find - -", "Only one input can be -"),
        ("predict a.csv a.csv", "not a .keras archive"),
        ("predict m.keras a.csv --shard 0/2", "from 1 to N"),
    ],
)
def test_mistakes_get_a_message_and_change_nothing(
    keras_mvae, tmp_path, monkeypatch, words, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TF_CONFIG", raising=False)
    (tmp_path / "a.csv").write_text("id,text\n1,hello\n")
    result = keras_mvae(*words.split(), code=2)
    assert message in result.err.splitlines()[-1] and not result.out
    assert [path.read_text() for path in tmp_path.iterdir()] == ["id,text\n1,hello\n"]


def test_the_page_builds_on_the_commands_and_not_the_other_way(request):
    for path in (request.config.rootpath / "keras_zoo_cli/mvae").glob("*.py"):
        assert not re.search(
            r"^ *(from|import) keras_zoo_cli\.mvae\.review", path.read_text(), re.M
        )


def test_the_benchmark_times_a_command(capsys):
    benchmark.main(["--quick"])
    assert re.search(r"find --preset fast` \| 100 \| \d", capsys.readouterr().out)
