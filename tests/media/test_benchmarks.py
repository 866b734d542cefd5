import importlib

import pytest

pytestmark = pytest.mark.media


@pytest.mark.parametrize(
    ("name", "figure"),
    [
        ("media", "same voicing decision"),
        ("turns", "in rows of one speaker"),
        ("transcripts", "speakers given"),
        ("speech_layers", "mean and deviation"),
        ("long_recordings", "peak MB"),
        ("speed.speech", "s a clip"),
    ],
)
def test_the_quick_size_prints_its_table(real_data, monkeypatch, capsys, name, figure):
    monkeypatch.setattr("sys.argv", [name, "--quick"])
    importlib.import_module(f"benchmarks.{name}").main()
    header, _, *rows = [line for line in capsys.readouterr().out.splitlines() if "|" in line]
    assert rows and figure in header + "".join(rows) and "nan" not in "".join(rows)
