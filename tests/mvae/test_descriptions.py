"""The reader as a modality. Most tests use a stand-in, which knows what each description means."""

import json
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, roc_auc_score

from benchmarks import descriptions as benchmark
from keras_mvae import OneClassTextClassifier, Review, classifier
from keras_mvae.constants import CONSTANTS
from keras_mvae.modalities.reader import as_statement
from keras_mvae.scoring import search
from keras_mvae.scoring.descriptions import regression
from tests.core.tiny_checkpoint import WORDS, write_reader
from tests.helpers import run_python
from tests.mvae.corpus import TOPICS, others, texts

PILE = texts(0, 30, seed=1) + others(150, seed=1)
TOPIC = np.arange(180) // 30
# These share no word with any text, so only the reader can tell what they mean.
MEANINGS = {"Alpha.": [0], "Beta.": [1], "Both.": [0, 1]}


class KnowingReader:
    checkpoint = SimpleNamespace(width=4)

    def __init__(self):
        self.seen = set()

    def read(self, rows, statement, verbose):
        self.seen.update(rows)
        words = {word for topic in MEANINGS[statement] for word in TOPICS[topic]}
        noise = np.array(
            [np.random.default_rng(zlib.crc32(t.encode())).normal(size=5) for t in rows]
        )
        is_meant = np.array([len(words & set(text.lower().split())) > 1 for text in rows])
        return 8 * is_meant - 4 + noise[:, 0], noise[:, 1:]


@pytest.fixture
def reader(monkeypatch):
    reader = KnowingReader()
    monkeypatch.setattr(classifier, "load_reader", lambda name: reader)
    return reader


def finder(reader="stand-in"):
    return OneClassTextClassifier("fast", reader=reader, epochs=5)


def test_words_and_phrases_become_sentences():
    assert as_statement("late cards") == "This text is about late cards."
    assert [as_statement(one) for one in ("It is late.", "很慢。")] == ["It is late.", "很慢。"]


def test_the_regression_is_ridge_with_an_intercept():
    rng = np.random.default_rng(0)
    rows, targets = rng.normal(3, 1, (20, 6)), rng.normal(5, 1, (20, 2))
    weights, intercepts, variance = regression({"a": rows[:, :2], "b": rows[:, 2:]}, targets)
    expected = Ridge(CONSTANTS["reader/penalty"] * rows.var(0).sum()).fit(rows, targets)
    assert variance == pytest.approx(rows.var(0).sum())
    np.testing.assert_allclose(np.vstack(list(weights.values())), expected.coef_.T, atol=1e-6)
    np.testing.assert_allclose(intercepts, expected.intercept_)


def test_the_reader_finds_what_the_words_do_not_say(reader):
    model, blind = (
        finder(r).fit(unlabeled=PILE, description="Alpha.") for r in ("stand-in", False)
    )
    assert roc_auc_score(TOPIC == 0, model.pile_scores_) > 0.95
    assert roc_auc_score(TOPIC == 0, blind.pile_scores_) < 0.75
    assert f1_score(TOPIC == 0, model.pile_scores_ > 0) > 0.85
    assert reader.seen == set(PILE)
    np.testing.assert_allclose(model.decision_function(PILE), model.pile_scores_, atol=1e-4)
    parts = model.explain(PILE).drop(columns=["nearest_example", "words"])
    np.testing.assert_allclose(parts.sum(axis=1), model.pile_scores_, atol=1e-4)
    assert parts.std().idxmax() == "reader"
    assert reader.seen == set(PILE)  # and not their words, one by one


def test_several_descriptions_add_up_and_an_exclusion_counts_against(reader):
    both = finder().fit(unlabeled=PILE, description=["Alpha.", "Beta."])
    assert roc_auc_score(TOPIC < 2, both.pile_scores_) > 0.95
    less = finder().fit(unlabeled=PILE, description="Both.", description_not="Beta.")
    assert roc_auc_score(TOPIC == 0, less.pile_scores_) > 0.95


def test_of_a_large_pile_it_reads_a_sample_and_the_promising_texts(reader, monkeypatch):
    for name, value in ("SAMPLE", 300), ("READER_SAMPLE", 150), ("_PROMISING", (150, 150)):
        monkeypatch.setattr(search, name, value)
    pile = texts(0, 80, seed=1) + others(1400, seed=1)
    scores = finder().fit(unlabeled=pile + pile, description="Alpha.").pile_scores_
    is_read = np.isin(pile, list(reader.seen))
    assert is_read.sum() == 300
    assert is_read[:80].mean() > 3 * is_read[80:].mean()
    assert roc_auc_score(np.arange(1480) < 80, scores[:1480]) > 0.95
    np.testing.assert_allclose(scores[:1480], scores[1480:], atol=1e-4)


def test_marks_outweigh_a_wrong_description_without_reading_again(reader):
    review = Review(None, PILE, preset="fast", description="Beta.", reader="stand-in", epochs=5)
    unmarked = np.flatnonzero(np.arange(180) % 3)
    assert roc_auc_score(TOPIC[unmarked] == 0, review.scores[unmarked]) < 0.6
    reader.seen.clear()
    review.mark(np.arange(0, 180, 3), TOPIC[::3] == 0)
    assert roc_auc_score(TOPIC[unmarked] == 0, review.scores[unmarked]) > 0.9
    assert not reader.seen


def test_a_saved_model_names_its_reader_and_holds_the_description(tmp_path):
    rng = np.random.default_rng(0)
    pile = [" ".join(rng.choice(WORDS, 8)) for _ in range(40)]
    model = finder(write_reader(tmp_path / "reader")).fit(unlabeled=pile, description="w1 w2.")
    model.save(tmp_path / "model.keras")
    assert model.explain(pile)["reader"].std() > 0.1
    moved = (tmp_path / "reader").rename(tmp_path / "moved")
    code = (
        "import sys; from keras_mvae import OneClassTextClassifier as Finder\n"
        "model = Finder.load(sys.argv[1], reader=sys.argv[2])\n"
        "print(model.decision_function(sys.argv[3:]).tolist())"
    )
    scores = json.loads(run_python(code, tmp_path / "model.keras", moved, *pile))
    np.testing.assert_allclose(scores, model.pile_scores_, atol=1e-4)


def test_a_reader_that_is_no_name_is_refused():
    with pytest.raises(TypeError, match="a model's name, a folder or False"):
        finder(True).fit(unlabeled=PILE, description="Alpha.")


def test_bm25_by_hand():
    task = benchmark.Task("cat", [], ["cat cat", "dog dog"], np.zeros(2))
    np.testing.assert_allclose(benchmark.bm25(task), [np.log(2) * 2 * 2.2 / 3.2, 0])


def test_the_benchmarks_quick_size_runs(real_data, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["descriptions", "--quick"])
    benchmark.main()
    assert "| BM25 | fast preset |" in capsys.readouterr().out


def test_without_a_reader_short_texts_do_not_win():
    """All texts are long, but for twenty of two words."""
    long = [" ".join(texts(topic, 12, seed)) for topic in range(6) for seed in range(15)]
    short = [" ".join(text.split()[:2]) for text in texts(5, 20, topical=0)]
    model = finder(False).fit(unlabeled=long + short, description=TOPICS[0][0])
    matches, others = model.pile_scores_[:15], model.pile_scores_[90:]
    assert np.median(matches) > others.max()
