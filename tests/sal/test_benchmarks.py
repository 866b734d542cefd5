import importlib

import numpy as np
import pandas as pd
import pytest

from benchmarks.sentiment import data, remedies, voices
from tests.models.make import CHECKPOINT, FOLDER


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("sentiment.remedies", "linear, 90%"),
        ("sentiment.voices", "random mixes, adapted"),
        ("sentiment.text", "| statements | 100 |"),
        ("sentiment.pretrain", "sentiment_text_classifier.keras"),
        ("sentiment.accurate --fine-tune", "Accurate, not fine-tuned"),
        ("sentiment.controls", "Rival: GroupDRO"),
        ("sentiment.paper", "SAL-CNN"),
        ("speed.sentiment", "adapting to each speaker"),
    ],
)
def test_the_quick_size_runs(command, printed, monkeypatch, capsys):
    name, *options = command.split()
    options += [str(FOLDER / CHECKPOINT)] * len(options)
    monkeypatch.setattr("sys.argv", [name, "--quick", *options])
    importlib.import_module(f"benchmarks.{name}").main()
    assert printed in capsys.readouterr().out


def test_the_skew_changes_the_mix_and_not_the_number_of_rows():
    table = data.polar(data.made_up(rows=50))
    for skew in remedies.SKEWS:
        shares = remedies.skewed(table, skew, 0).groupby("speaker").label.agg(["size", "mean"])
        assert set(shares["size"]) == {20}
        np.testing.assert_allclose(np.sort(shares["mean"]), np.repeat([1 - skew, skew], 4))


def test_the_intervals_are_paired():
    plain = pd.Series([10, 50, 80])
    counts = pd.DataFrame(dict.fromkeys(remedies.REMEDIES, plain)).assign(SAL=plain + 5, rows=100)
    assert remedies.summary([counts])["SAL"] == "+0.050 (+0.050, +0.050)"


def test_random_mixes_are_uniform_over_two_moods_and_keep_speakers_apart():
    table = data.polar(data.made_up(speakers=40, rows=250))
    rows, speakers = voices.random_mixes(table)
    mixed = table.iloc[rows].groupby(speakers)
    assert mixed.speaker.nunique().max() == 1
    quartiles = mixed.label.mean().quantile([0.25, 0.5, 0.75])
    # Three standard errors of a quartile of 800 uniform draws.
    np.testing.assert_allclose(quartiles, [0.25, 0.5, 0.75], atol=3 * 0.5 / 800**0.5)
