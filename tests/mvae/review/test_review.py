import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from benchmarks.review.simulation import SharedStart, first_fit, read
from keras_mvae import OneClassTextClassifier, Review
from keras_mvae.review import Counts
from tests.helpers import word_encoder
from tests.mvae.corpus import others, texts

# Topic 1 is wanted too, but no example shows it.
EXAMPLES = texts(0, 12)
PILE = [*texts(0, 40, 1), *others(300)]
PILE += [PILE[0].upper(), f"<p>{PILE[0].title()}</p>", "", " "]
TRUTH = np.isin(np.arange(len(PILE)), [*range(100), 340, 341])
COPIES, BLANKS = [0, 340, 341], [342, 343]


def start(pile):
    return first_fit(EXAMPLES, pile, preset="fast")


@pytest.fixture(scope="module")
def first():
    return start(PILE)


@pytest.fixture
def review(first):
    return SharedStart(first, "classify")


@pytest.fixture
def search(first):
    return SharedStart(first, "find_all")


@pytest.fixture(scope="module")
def taught(first):
    review = SharedStart(first, "classify")
    for _ in range(10):
        read(review, TRUTH, 10)
    return review


def read_until_stop(review, truth):
    while not review.can_stop():
        read(review, truth, 10)


def test_marks_teach_what_the_examples_left_out(review, taught):
    unread = np.isnan(taught.labels)
    assert f1_score(TRUTH[unread], review.matches[unread]) < 0.75
    assert f1_score(TRUTH[unread], taught.matches[unread]) > 0.9
    low, high = taught.share_interval
    assert low <= TRUTH.sum() / 342 <= high < 1.4 * low
    assert taught.share == pytest.approx(np.delete(taught.probabilities, BLANKS).mean())
    assert "In this pile" in taught.verdict


def test_explanations_follow_the_marks(review, taught):
    unread = np.flatnonzero(np.isnan(taught.labels) & (np.array(PILE) != ""))[::4]
    texts, matches = [PILE[row] for row in unread], taught.matches[unread]
    before, after = (
        one.explain(texts).drop(columns=["nearest_example", "words"]).sum(axis=1) > 0
        for one in (review, taught)
    )
    assert (after == matches).mean() > 0.95 > (before == matches).mean()


def test_before_any_mark_the_answers_are_the_classifiers(review):
    model = OneClassTextClassifier("fast").fit(EXAMPLES, unlabeled=PILE)
    assert review.scores == pytest.approx(model.pile_scores_, abs=1e-5)
    assert (review.share_interval, review.verdict) == (model.pile_share_interval_, model.verdict_)
    assert review.history.empty and not review.can_stop()


def test_the_classifier_has_learned_the_marks_and_reloads(taught, review, tmp_path):
    new, truth = [*texts(1, 20, 7), *texts(2, 20, 7)], np.repeat([1, -1], 20)
    classifier = taught.classifier
    assert (review.classifier.predict(new) == truth).mean() < 0.7
    assert (classifier.predict(new) == truth).mean() >= 0.9
    assert classifier.pile_share_interval_ == taught.share_interval
    assert classifier.pile_scores_ == pytest.approx(classifier.decision_function(PILE), abs=1e-4)
    classifier.save(tmp_path / "m.keras")
    program = (
        "import sys, keras_mvae; model = keras_mvae.OneClassTextClassifier.load(sys.argv[1]); "
        "print(*model.decision_function(sys.argv[2:]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "m.keras", *new])
    assert np.array(printed.split(), float) == pytest.approx(classifier.decision_function(new))


def test_a_mark_wins_over_the_model_and_can_be_corrected_or_taken_back(review):
    best, worst = np.argsort(review.scores[:340])[[-1, 0]]
    review.mark([best, worst], [False, True])
    assert (review.scores.argmax(), review.scores[best]) == (worst, review.scores[:340].min())
    assert review.probabilities[[best, worst]].tolist() == [0, 1]
    review.mark(best, True)
    assert review.matches[best] and review.curve.tolist() == [1, 2]
    review.unmark([worst])
    assert not review.matches[worst] and review.next(2)[0] == worst


def test_the_classifier_keeps_marks_that_go_against_all_it_knows(review):
    rows = np.argsort(review.scores[:340])[[-1, 0]]
    read(review, TRUTH, 200)
    review.mark(rows, [False, True])
    classifier, marked = review.classifier, [PILE[row] for row in rows]
    assert classifier.predict(marked).tolist() == [-1, 1]
    assert classifier.predict([f"{text} too" for text in marked]).tolist() != [-1, 1]


def test_duplicates_are_asked_about_once_and_blanks_never(review):
    offered = review.next(1_000)
    assert len(set(offered)) == len(offered) == 340
    assert np.isin(COPIES + BLANKS, offered).sum() == 1
    assert review.copies(340).tolist() == COPIES
    review.mark(340, False)
    assert review.labels[COPIES].tolist() == [0, 0, 0]
    assert not np.isin(COPIES, review.next(1_000)).any()
    assert review.history["row"].tolist() == [340]
    assert review.duplicate_of[[*COPIES, 1, *BLANKS]].tolist() == [-1, 0, 0, -1, -1, -1]
    review.mark(341, True)
    assert review.matches[COPIES].tolist() == [True, False, True]


def test_near_copies_are_each_asked_about_and_known_examples_count_as_found():
    near = [f"my card has {word} arrived by post this week" for word in ("not", "now", "not yet")]
    near += [f"the job ended with exit code {code} last night" for code in (0, 137)]
    wrong = texts(2, 1, 9)
    pile = [*near, EXAMPLES[0].upper(), EXAMPLES[0], *wrong, "", *others(20)]
    review = Review(EXAMPLES, pile, "find_all", "fast", counter_examples=wrong)
    review.mark([1, 3], [False, False])
    review.skip(10)
    assert sorted(review.next(99)) == [0, 2, 4, 9, *range(11, 29)]
    np.testing.assert_array_equal(
        review.labels[:9], [np.nan, 0, np.nan, 0, np.nan, 1, 1, 0, np.nan]
    )
    assert review.counts == Counts(
        **{"rows": 29, "blank": 1, "duplicates": 1, "records": 27, "known": 2, "screened": 2},
        **{"included": 1, "excluded": 3, "skipped": 1, "unscreened": 23},
    )
    assert review.matches[5:8].tolist() == [True, True, False]
    assert 0 < review.recall_interval[0] <= review.recall <= review.recall_interval[1]


def test_equal_texts_with_different_identifiers_keep_their_own_marks():
    table = pd.DataFrame({"title": ["Editorial"] * 2 + others(20), "abstract": None})
    review = Review(EXAMPLES, table.assign(DOI=[f"10.5555/{n}" for n in range(22)]), preset="fast")
    review.mark(0, True)
    assert 1 in review.next(99)
    review.mark(1, False)
    assert review.matches[:2].tolist() == [True, False]


def test_files_make_one_pile_and_a_screened_file_gives_both_kinds(tmp_path):
    screened = pd.DataFrame({"title": EXAMPLES[:3] + PILE[200:203], "abstract": ""})
    screened.assign(included=[1, 1, 1, 0, 0, None]).to_csv(tmp_path / "screened.csv", index=False)
    pd.DataFrame({"Title": PILE[190:210], "Abstract": ""}).to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "b.ris").write_text("".join(f"TY  - JOUR\nTI  - {t}\nER  - \n" for t in PILE[:191]))
    files = [tmp_path / "a.csv", tmp_path / "b.ris"]
    review = Review(str(tmp_path / "screened.csv"), files, preset="fast")
    assert review.pile["source"].value_counts().to_dict() == {"b.ris": 191, "a.csv": 20}
    assert (review.counts.duplicates, review.counts.excluded, review.counts.included) == (1, 2, 0)
    for given in files, [tmp_path], [tmp_path, *files]:
        with pytest.raises(ValueError, match="names a file.*pathlib.Path"):
            Review(list(map(str, given)), PILE)
        with pytest.raises(ValueError, match="names a file.*pathlib.Path"):
            Review(EXAMPLES, list(map(str, given)))


def test_one_share_of_the_work_says_nothing_about_the_other(search):
    mine = np.arange(len(PILE)) % 2 == 0
    while not search.can_stop(0.9, among=mine):
        rows = search.next(10, among=mine)
        assert mine[rows].all()
        search.mark(rows, TRUTH[rows])
    assert search.counts.screened < 170
    assert not search.can_stop(0.9) and not search.can_stop(0.9, among=~mine)


def test_the_estimated_recall_comes_before_the_guarantee(search):
    while not search.stopping().estimate_reached:
        assert search.recall < 0.95 and not search.can_stop()
        read(search, TRUTH, 5)
    low, high = search.recall_interval
    assert low <= search.counts.included / 100 <= high
    assert search.recall >= 0.95


def test_a_review_starts_before_the_encoder_and_encodes_each_text_once(monkeypatch):
    monkeypatch.setattr("keras_mvae.scoring.search.SAMPLE", 100)
    may_encode, encoded = threading.Event(), []

    def encoder(rows):
        assert may_encode.wait(60)
        encoded.extend(rows)
        return word_encoder(rows)

    review = Review(EXAMPLES, PILE[:340], "find_all", encoder=encoder, background=True)
    rows = read(review, TRUTH, 10)
    review.wait(encoding=False)
    assert TRUTH[rows].all() and review.encoded == 0 and review.explain(PILE[:1])["words"][0]
    may_encode.set()
    review.wait()
    assert review.encoded == 1 and sorted(encoded) == sorted(EXAMPLES + PILE[:340])
    assert "semantic" in review.explain(PILE[:1])

    encoded.clear()
    review = Review(EXAMPLES, PILE[:340], "find_all", encoder=encoder)
    read(review, TRUTH, 10)
    assert review.share and sorted(encoded) == sorted(EXAMPLES + PILE[:340])


def test_asking_again_gives_the_same_rows_with_their_reasons(review):
    rows = review.next(10)
    assert review.next(10).tolist() == rows.tolist()
    assert ["spot check" in review.reason(row) for row in rows] == [False] * 9 + [True]


def test_reading_everything_leaves_no_doubt(review):
    read(review, TRUTH, 1_000)
    assert len(review.next(5)) == 0 and review.can_stop(recall=1)
    assert review.matches.tolist() == TRUTH.tolist()
    assert review.share_interval == pytest.approx((102 / 342, 102 / 342))


def test_a_search_stops_early_and_a_correction_or_skip_reopens_it(search):
    read_until_stop(search, TRUTH)
    assert (search.labels == 1).sum() >= 0.95 * TRUTH.sum()
    assert len(search.curve) < 300
    last = search.history["row"].to_numpy()[-10:]
    search.mark(last, [True] * 10)
    assert not search.can_stop()
    search.mark(last, TRUTH[last])
    assert search.can_stop()
    skipped = search.next(6)
    search.skip(skipped)
    assert not search.can_stop() and search.skipped.tolist() == skipped.tolist()
    assert not np.isin(skipped, search.next(1_000)).any()


@pytest.mark.parametrize("offered", [False, True])
def test_reading_only_the_unlikely_texts_never_allows_stopping(search, offered):
    ranking = search.next(1_000) if offered else np.argsort(-search.scores)
    search.mark(ranking[~TRUTH[ranking]], np.zeros((~TRUTH[ranking]).sum()))
    search.mark(np.arange(80), np.ones(80))
    assert not search.can_stop()


def test_stored_marks_go_on_in_any_order_but_prove_nothing_about_new_rows(search):
    read_until_stop(search, TRUTH)
    stored = search.history.sort_values("label", ascending=False)
    turned = SharedStart(start(PILE[::-1]), "find_all")
    turned.restore(len(PILE) - 1 - stored["row"], stored["label"], stored["ticket"])
    assert turned.stopping() == search.stopping()
    assert turned.curve.tolist() == search.curve.tolist()

    grown = SharedStart(start(PILE + texts(1, 10, 5)), "find_all")
    grown.restore(stored["row"], stored["label"], stored["ticket"])
    assert not grown.can_stop()
    assert set(grown.next(12)) >= set(range(344, 354))


def test_reading_the_best_texts_does_not_lose_the_other_matches(search):
    truth = np.isin(np.arange(len(PILE)), [*range(40), 340, 341])
    read(search, truth, 32)
    left = truth & np.isnan(search.labels)
    assert left.sum() >= 8 and search.matches[left].mean() >= 0.85


def test_a_description_a_table_and_a_thread_give_the_same_loop():
    table = pd.DataFrame({"text": PILE}, index=np.arange(len(PILE))[::-1] + 5)
    review = Review(
        None,
        table,
        "find_all",
        "fast",
        description=" ".join(EXAMPLES[:2]),
        counter_examples=texts(2, 3, 9),
        background=True,
    )
    for _ in range(25):
        assert len(read(review, TRUTH, 1)) == 1
    review.wait()
    assert not review.refitting and len(review.curve) == 25
    assert review.curve[-1] >= 14  # twice what chance gives, however far the thread lagged


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        ([1, 344], [1, 1], "from 0 to 343"),
        ([1, -1], [1, 1], "from 0 to 343"),
        ([True, False], [1, 1], "flatnonzero"),
        ([1, 2], [1], "same number"),
        ([1, 2], [True, "no"], "Received: 'no'"),
        ([1, 2], [1, np.nan], "Received: nan"),
        ([1, 2], [1, 0.7], "Received: 0.7"),
    ],
)
def test_bad_marks_are_refused_whole(review, rows, labels, message):
    with pytest.raises(ValueError, match=message):
        review.mark(rows, labels)
    assert review.history.empty


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="`goal` must be one of"):
        Review(EXAMPLES, PILE, goal="find")
    with pytest.raises(ValueError, match="no file or folder at one text"):
        Review(EXAMPLES, "one text")


def test_a_review_keeps_the_matches_left_after_the_top_was_read(real_data):
    folder = real_data / "hard_cases" / "finder"
    examples, pile = (pd.read_csv(folder / f"bank_{name}.csv") for name in ("ex", "pile"))
    truth = pile["label"].to_numpy() == 1
    review = Review(examples[["text"]], pile[["text"]], goal="find_all")
    accepted_at_first = review.matches
    read(review, truth, 40)
    left = truth & np.isnan(review.labels)
    moved = truth & ~left
    restart = OneClassTextClassifier().fit(
        pd.concat([examples, pile[moved]])[["text"]], unlabeled=pile[~moved][["text"]]
    )
    # Marks may lose no accepted match, and must beat moving the found ones to the examples.
    assert review.matches[left & accepted_at_first].all()
    assert review.matches[left].sum() > (restart.pile_scores_[left[~moved]] > 0).sum()
    assert review.share_interval[0] <= truth.mean() <= review.share_interval[1]
    read_until_stop(review, truth)
    assert (review.labels[left] == 1).all()
