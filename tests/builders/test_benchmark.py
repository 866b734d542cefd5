from benchmarks.speed import datasets


def test_the_quick_size_prepares_and_loads_its_rows(capsys):
    datasets.main(["--quick"])
    assert "| mosei_utterances | 20 |" in capsys.readouterr().out
