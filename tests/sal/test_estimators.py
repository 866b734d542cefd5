import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.sentiment.data import planted
from keras_sal import SentimentClassifier, SentimentRegressor
from tests.helpers import word_encoder
from tests.sal.made_up import utterances
from tfds_builders import load_table, prepare

NEW = utterances(seed=1, speakers=30)
ACOUSTIC, VISUAL = (list(NEW.filter(like=name)) for name in ("acoustic", "visual"))


def test_learns_the_words_and_leaves_out_the_face(fitted):
    assert fitted.score(NEW, NEW.label) > 0.97
    assert fitted.classes_.tolist() == ["neg", "pos"]
    assert fitted.columns_ == {"text": ["text"], "acoustic": ACOUSTIC, "visual": VISUAL}
    other_faces = NEW.assign(**dict.fromkeys(VISUAL, 3.0))
    np.testing.assert_array_equal(fitted.predict_proba(other_faces), fitted.predict_proba(NEW))


def test_a_row_scores_the_same_alone_shuffled_and_without_its_label(fitted):
    together = fitted.predict_proba(NEW)
    order = np.random.default_rng(0).permutation(len(NEW))
    shuffled = NEW.iloc[order, ::-1].drop(columns=["label", "speaker"])
    np.testing.assert_allclose(fitted.predict_proba(shuffled), together[order], atol=1e-6)
    np.testing.assert_allclose(fitted.predict_proba(NEW.iloc[[5]]), together[[5]], atol=1e-6)


def test_the_encoder_never_sees_capitals():
    def case_sensitive(texts):
        return word_encoder(texts) * np.array([[text.islower()] for text in texts])

    table = utterances()
    model = SentimentClassifier(encoder=case_sensitive)
    model.fit(table.text.str.upper().tolist(), table.label, table.speaker)
    assert model.score(NEW.text, NEW.label) > 0.97
    assert model.score(NEW.text.str.upper(), NEW.label) > 0.97


def test_the_sound_takes_over_where_the_text_is_missing(fitted):
    silent = NEW.assign(text=None)
    assert 0.8 < fitted.score(silent, NEW.label) < 0.95
    nothing = silent.assign(**dict.fromkeys(ACOUSTIC + VISUAL, np.nan))
    assert fitted.has_input(pd.concat([silent[:1], nothing[:1]])).tolist() == [True, False]
    prior = (utterances().label == "pos").mean()
    np.testing.assert_allclose(fitted.predict_proba(nothing)[:, 1], prior, atol=0.01)


def test_trains_when_no_row_has_every_modality():
    table = utterances(speakers=16).assign(**dict.fromkeys(VISUAL, np.nan))
    table.loc[::2, "text"] = " "
    table.loc[1::2, ACOUSTIC] = np.nan
    model = SentimentClassifier(encoder=word_encoder).fit(table)
    assert list(model.columns_) == ["text", "acoustic"]
    assert model.score(NEW, NEW.label) > 0.93


@pytest.mark.parametrize("kind", ["columns", "rotated"])
def test_beats_the_plain_model_on_a_planted_confound_and_is_calibrated(kind):
    train, test = planted(seed=101, kind=kind)
    plain, reweighted, noisy, model = (
        SentimentClassifier(sal=sal, reweight=reweight).fit(train)
        for sal in (False, True)
        for reweight in (False, True)
    )
    for remedy in reweighted, noisy, model:
        assert remedy.score(test, test.label) > max(0.83, plain.score(test, test.label) + 0.03)
    assert reweighted.settings_["acoustic"]["reweighted"] and not reweighted.uses_sal_
    assert kind == "columns" or noisy.settings_["acoustic"]["noise"] == "directions"
    confidence = model.predict_proba(test).max(1)
    assert confidence.mean() == pytest.approx(model.score(test, test.label), abs=0.04)


def test_three_ordered_classes_and_intensities():
    table = utterances(speakers=30)[[*ACOUSTIC, "speaker"]]
    score = 10 + 3 * table.acoustic_0
    grade = pd.qcut(score, 3, ["low", "middle", "high"])
    classifier = SentimentClassifier().fit(table[:300], grade[:300])
    assert classifier.score(table[300:], grade[300:]) > 0.85
    np.testing.assert_allclose(classifier.predict_proba(table).sum(1), 1)
    predicted = SentimentRegressor().fit(table[:300], score[:300]).predict(table[300:])
    np.testing.assert_allclose(predicted, score[300:], atol=0.3)


def test_frame_sequences_count_by_their_spread_too():
    rng, table = np.random.default_rng(0), utterances()[["label", "speaker"]]
    spreads = np.where(table.label == "pos", 3, 1)
    table["acoustic_pitch"] = [rng.normal(0, s, rng.integers(20, 40)) for s in spreads]
    assert SentimentClassifier().fit(table[:112]).score(table[112:], table.label[112:]) > 0.95


def test_says_so_when_nothing_carries_over():
    table = utterances().assign(acoustic_flat=1.0)[["acoustic_flat", "label", "speaker"]]
    with pytest.warns(UserWarning, match="No modality predicted the labels of held-out speakers"):
        model = SentimentClassifier().fit(table)
    assert set(model.predict(table)) == {table.label.mode()[0]}


def test_a_class_of_three_in_ten_stays_that_however_the_speakers_lean():
    speaker, rank = np.divmod(np.arange(200), 20)
    label = rank < np.array([0, 0, 1, 2, 3, 4, 6, 10, 14, 20])[speaker]
    loudness = np.random.default_rng(0).normal(label)
    model = SentimentClassifier().fit({"acoustic_loudness": loudness}, label, speaker)
    prior = model.predict_proba({"acoustic_loudness": [np.nan]})[0, 1]
    assert prior == pytest.approx((60 + 1) / (200 + 2), abs=1e-3)  # Laplace's rule


def test_the_same_seed_gives_the_same_model(fitted):
    table = utterances()
    expected = fitted.predict_proba(NEW)
    again = clone(fitted).fit(table, table[["label"]], groups="speaker")
    np.testing.assert_array_equal(again.predict_proba(NEW), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(NEW), expected)
    assert not np.array_equal(
        again.set_params(random_state=1).fit(table).predict_proba(NEW), expected
    )


def test_in_a_pipeline_in_a_grid_search():
    table = utterances()
    steps = [("pick", FunctionTransformer(lambda t: t[ACOUSTIC])), ("model", SentimentClassifier())]
    search = GridSearchCV(
        Pipeline(steps), {"model__sal": [False, True]}, cv=GroupKFold(2), error_score="raise"
    )
    search.fit(table, table.label, groups=table.speaker, model__groups=table.speaker)
    assert search.score(NEW, NEW.label) > 0.8


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t[:0], "`table` must have rows"),
        (lambda t: t[::30], "at least 10 rows to learn from. Received: 6"),
        (lambda t: t.assign(speaker="ann"), r"at least 2 speakers.*\(ann\)"),
        (lambda t: t.drop(columns="speaker"), "`groups` .* no column 'speaker'"),
        (lambda t: t.assign(label="pos"), "from 2 to 100 classes. Received: 1"),
        (lambda t: t.assign(label=t.acoustic_0), "continuous scores .* use SentimentRegressor"),
        (lambda t: t.assign(label=t.label.mask(t.index == 3)), "`y` must have no missing.*row 3"),
        (lambda t: t[["label", "speaker"]], "must have a column `text`, or columns acoustic_"),
        (lambda t: t.assign(visual_2=t.visual_2.mask(t.index == 4)), "'visual_2' .* nan in row 4"),
        (lambda t: t.assign(acoustic_1=-np.inf), "'acoustic_1' must be finite.* -inf in row 0"),
        (lambda t: t.assign(acoustic_file="a.wav"), "'acoustic_file' must hold numbers"),
    ],
)
def test_bad_tables_are_refused_before_the_encoder_runs(spoil, message):
    with pytest.raises(ValueError, match=message):
        SentimentClassifier(encoder=lambda texts: pytest.fail("encoded")).fit(spoil(utterances()))


def test_bad_arguments(fitted):
    with pytest.raises(ValueError, match="420 in `table`, 3 in `y`"):
        SentimentClassifier().fit(NEW, [0, 1, 0])
    with pytest.raises(ValueError, match="`preset` must be one of"):
        SentimentClassifier("best").fit(NEW)
    with pytest.raises(ValueError, match="`word_vectors` needs preset='paper'"):
        SentimentClassifier(word_vectors="glove.txt").fit(NEW)
    with pytest.raises(NotFittedError):
        SentimentClassifier().predict(NEW)
    with pytest.raises(ValueError, match=r"the 1 text column.*Received: 0, without \[.text"):
        fitted.predict(NEW.drop(columns="text"))


def test_mosi_goes_in_as_it_is_loaded(real_data, tmp_path):
    prepare("mosi_utterances", real_data / "mosi", data_dir=tmp_path)
    train, new = (
        load_table("mosi_utterances", s, data_dir=tmp_path) for s in ("train", "validation")
    )
    model = SentimentRegressor(encoder=word_encoder).fit(train)
    assert len(model.columns_["acoustic"]) == 73
    assert np.isfinite(model.predict(new)).all()
