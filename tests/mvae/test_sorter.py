import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from benchmarks import kinds as benchmark
from keras_mvae import OneClassTextClassifier, TextSorter, classifier
from keras_mvae.documents import kinds as given_kinds
from keras_mvae.scoring import kinds, mixture, search
from keras_mvae.sorter import evaluate_kinds
from keras_zoo_core.saving import ModelFileError
from tests.helpers import run_python
from tests.mvae.corpus import TOPICS, texts
from tests.mvae.test_descriptions import KnowingReader

TOPIC = np.repeat([0, 1, 2, 3], [50, 30, 40, 40])
PILE = [text for topic in range(4) for text in texts(topic, (topic == TOPIC).sum(), 1, topical=8)]
TRUTH = np.array(["a", "b", "other", "other"])[TOPIC]
EXAMPLES, KINDS = texts(0, 6, topical=8) + texts(1, 6, topical=8), ["a"] * 6 + ["b"] * 6
EXTRA = [" ", PILE[-1].upper(), EXAMPLES[0]]  # blank, a duplicate and an example


@pytest.fixture(scope="module")
def sorter():
    return TextSorter("fast").fit(EXAMPLES, KINDS, unlabeled=PILE + EXTRA)


def test_a_pile_is_sorted_and_its_shares_add_up(sorter):
    assert np.mean(sorter.pile_kinds_[:160] == TRUTH) > 0.9
    shares, true = sorter.shares_, np.array([51, 30, 81]) / 162
    assert shares.index.tolist() == ["a", "b", "other"] and shares.share.sum() == pytest.approx(1)
    assert ((shares.low <= true) & (true <= shares.high)).all()
    assert (shares.low > 0).all() and (shares.high[:2] < 2 * true[:2]).all()
    assert sorter.pile_kinds_[160:].tolist() == ["other", sorter.pile_kinds_[159], "a"]
    assert np.flatnonzero(sorter.pile_.given).tolist() == [162]
    pd.testing.assert_frame_equal(sorter.assign(PILE), sorter.pile_.iloc[:160, :3], atol=1e-4)


def test_a_footer_that_only_the_pile_has_does_not_empty_the_kinds(monkeypatch):
    def accuracy():
        pile = [f"{text} Sent from my phone." for text in PILE]
        return np.mean(TextSorter("fast").fit(EXAMPLES, KINDS, unlabeled=pile).pile_kinds_ == TRUTH)

    assert accuracy() > 0.9
    monkeypatch.setattr(mixture, "_head_start", lambda *_: 0.0)
    assert accuracy() < 0.7


def test_the_groups_are_the_topics_that_nobody_named(sorter):
    groups, of_rows = sorter.groups_, sorter.pile_.group
    assert groups["size"].is_monotonic_decreasing
    assert groups["size"].to_dict() == of_rows.value_counts().to_dict()
    assert (of_rows.notna() == (sorter.pile_.kind == "other")).drop(160).all()
    assert pd.crosstab(of_rows[:160], TOPIC).max(axis=1).sum() > 0.9 * groups["size"].sum()
    for number, _, words, typical in groups.head(2).itertuples():
        assert words.split(", ")[0] in TOPICS[TOPIC[PILE.index(typical[0])]]
        assert of_rows[PILE.index(typical[0])] == number


def test_without_kinds_there_are_only_groups_also_beyond_the_sample(monkeypatch):
    monkeypatch.setattr(search, "SAMPLE", 100)
    model = TextSorter("fast").fit(unlabeled=pd.Series(PILE, range(5, 165)))
    np.testing.assert_allclose(model.shares_, [[1, 1, 1]])
    assert model.pile_.index[0] == 5
    assert pd.crosstab(model.pile_.group, TOPIC).max(axis=1).sum() > 0.9 * 160


def test_corrections_win_and_teach(sorter):
    rows = [0, *range(80, 85)]
    examples, labels = EXAMPLES + [PILE[row] for row in rows], [*KINDS, "Other", "C ", *"cccc"]
    model = clone(sorter).fit(examples, labels, unlabeled=PILE)
    assert model.pile_kinds_[rows].tolist() == ["other", *"CCCCC"]
    assert np.mean(model.pile_kinds_[85:120] == "C") > 0.8


def test_the_reader_reads_a_sample_for_described_kinds_and_is_not_needed_later(monkeypatch):
    reader = KnowingReader()
    monkeypatch.setattr(classifier, "load_reader", lambda name: reader)
    monkeypatch.setattr(kinds, "READER_SAMPLE", 100)
    model = TextSorter("fast", reader="stand-in")
    model.fit(EXAMPLES[6:], KINDS[6:], unlabeled=PILE, descriptions={"a": "Alpha."})
    assert np.mean(model.predict(PILE) == TRUTH) > 0.85  # The description shares no word.
    assert len(reader.seen) == 100


def test_a_file_holds_no_text_and_gives_the_same_in_a_new_process(sorter, tmp_path):
    sorter.save(path := tmp_path / "sorter.keras")
    with zipfile.ZipFile(path) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    words = [word for topic in TOPICS for word in topic if len(word) > 5]
    assert not any(word.encode(code) in content for word in words for code in ("utf-8", "utf-32le"))
    code = (
        "import sys, keras_mvae\n"
        "print(keras_mvae.TextSorter.load(sys.argv[1]).predict_proba(sys.argv[2:]).tolist())"
    )
    chances = json.loads(run_python(code, path, *PILE[::20]))
    np.testing.assert_allclose(chances, sorter.predict_proba(PILE[::20]), atol=1e-5)
    with pytest.raises(ModelFileError, match="holds a 'TextSorter'"):
        OneClassTextClassifier.load(path)


@pytest.mark.parametrize(
    ("examples", "labels", "descriptions", "message"),
    [
        (["x y", "X  y"], ["a", "b"], None, "two kinds"),
        (["x", "y"], ["a"], None, "kinds"),
        (["x", "y"], ["a", None], None, "needs a kind"),
        (["x", " "], ["a", "b"], None, "'b' has only blank"),
        (None, None, {"a": "x", "b": "x"}, "Two kinds are described"),
        (None, None, {"a": " "}, "must be a text"),
        (None, None, ["a"], "must be a dict"),
        (["x"] * 201, range(201), None, "200 kinds at most"),
    ],
)
def test_bad_input_is_refused(examples, labels, descriptions, message):
    with pytest.raises(ValueError, match=message):
        TextSorter("fast").fit(examples, labels, unlabeled=PILE, descriptions=descriptions)


def test_of_very_many_examples_a_small_kind_keeps_all(monkeypatch):
    monkeypatch.setattr(given_kinds, "MAX_EXAMPLES", 10)
    given = given_kinds.Kinds.read(PILE, ["a"] * 158 + ["b"] * 2, None)
    assert np.bincount(given.of_examples[given.rows_to_learn()]).tolist() == [8, 2]


@pytest.mark.parametrize("seed", range(5))
def test_examples_undo_a_bias_and_intervals_hold_the_estimate(seed):
    random = np.random.default_rng(seed)
    is_kind = random.random(2_000) < 0.5
    log_odds = random.normal(np.where(is_kind, 4.5, -4.5), 3)[:, None] - 2  # right but for the 2
    belief = mixture._belief_in_shifts(log_odds, log_odds[is_kind][:100], np.zeros(100, int))
    assert belief @ mixture._SHIFTS > 0.5
    chances, sizes = random.dirichlet(np.ones(4), 3_000), random.integers(1, 4, 3_000)
    low, high = mixture.KindMixture(np.eye(4), np.ones(4), belief).count_intervals(chances, sizes)
    assert ((low > 0) & (low < sizes @ chances) & (sizes @ chances < high)).all()


def test_evaluation_by_hand(sorter, monkeypatch):
    monkeypatch.setattr(sorter, "predict", lambda _: np.array(["a", "a", "b", "other"]))
    verdict, table = evaluate_kinds(sorter, PILE[:4], ["A", "b", "b", "spam"])
    assert table.iloc[:, 1:].round(2).values.tolist() == [
        [0.5, 1, 0.67, 1],
        [1, 0.5, 0.67, 2],
        [1, 1, 1, 1],
    ]
    assert "75% of the 4" in verdict and "is 0.67" in verdict and "'spam'" in verdict


def test_the_benchmark_runs(capsys):
    benchmark.main(["--quick"])
    assert "Macro F1" in capsys.readouterr().out
