from importlib import import_module

import pytest

from benchmarks.__main__ import FOLDER, benchmarks

LISTED = benchmarks()
# These are started by a benchmark, in a peer's interpreter.
PEER_SCRIPTS = ("peers", "_peer", "encoding_runners", "whisper_reference")


def test_every_script_is_listed_with_its_time_and_data():
    scripts = {
        ".".join(path.relative_to(FOLDER.parent).with_suffix("").parts)
        for path in FOLDER.rglob("[a-z]*.py")
        if '__name__ == "__main__"' in path.read_text() and not path.stem.endswith(PEER_SCRIPTS)
    }
    assert scripts == set(LISTED)
    assert all([line[:5] for line in lines[1:]] == ["Time:", "Data:"] for lines in LISTED.values())


def marked(name):
    source = FOLDER.parent.joinpath(*name.split(".")).with_suffix(".py").read_text()
    return pytest.param(name, marks=[pytest.mark.media] * ("keras_zoo_core.media" in source))


@pytest.mark.parametrize("name", list(map(marked, LISTED)))
def test_help_runs_nothing(name, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [name, "--help"])
    with pytest.raises(SystemExit, match="0"):
        import_module(name).main()
    printed = capsys.readouterr().out
    assert printed.startswith("usage:") and "--quick" in printed and LISTED[name][0] in printed
