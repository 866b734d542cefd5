import re

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline

from benchmarks.sentiment.data import planted
from keras_sal import SentimentClassifier, SentimentRegressor, evaluate, plots
from keras_sal.data.speakers import speaker_codes, speaker_folds
from tests.helpers import word_encoder
from tests.sal.made_up import utterances
from tests.sal.test_audit import draw


def test_cross_validation_keeps_speakers_apart_and_finds_the_gain(monkeypatch):
    table, fit, seen = planted(seed=100)[0], SentimentClassifier.fit, []

    def recording_fit(self, rows, labels, groups):
        seen.append(frozenset(groups))
        return fit(self, rows, labels, groups)

    monkeypatch.setattr(SentimentClassifier, "fit", recording_fit)
    found = evaluate(SentimentClassifier(reweight=False), table, folds=2)
    first, second = set(seen)
    assert not first & second
    accuracy = found.scores.xs("accuracy", level="metric")
    assert accuracy.value.is_monotonic_increasing and (accuracy.low < accuracy.high).all()
    assert accuracy.value["with SAL"] == (found.predictions["with SAL"] == table.label).mean()
    assert found.p_value < 0.05 and "who is speaking) clearly helps" in str(found)
    assert len(draw(plots.curves(found)).lines) == 3
    assert draw(plots.before_and_after(found)).get_title() == "Accuracy"


@pytest.fixture(scope="module")
def small():
    return planted(seed=100)[0].iloc[::4, 30:]


@pytest.mark.parametrize(
    ("sal", "names"),
    [
        ("shuffled", ["without SAL", "with shuffled speakers"]),
        ("uniform", ["without SAL", "with uniform noise"]),
        (False, ["without SAL"]),
    ],
)
def test_a_control_or_a_plain_model_is_fitted_and_named_as_given(small, monkeypatch, sal, names):
    fit, models = SentimentClassifier.fit, []

    def recording_fit(self, *arguments, **options):
        models.append(self)
        return fit(self, *arguments, **options)

    monkeypatch.setattr(SentimentClassifier, "fit", recording_fit)
    found = evaluate(SentimentClassifier(sal=sal), small, folds=2)
    assert [model.sal for model in models] == [sal, sal, False, False][: 2 * len(names)]
    assert list(found.outputs)[1:] == names and "SAL" not in found.verdict
    held_out = speaker_folds(speaker_codes(small.speaker)[0], 2, 0)[0][1]
    expected = models[0].predict_proba(small.iloc[held_out])
    np.testing.assert_allclose(found.outputs[names[-1]][held_out], expected)
    assert list(evaluate(models[0], small).outputs)[1:] == names[-1:]


def test_a_search_that_sets_sal_itself_is_not_called_plain(small):
    search = GridSearchCV(
        SentimentClassifier(), {"sal": ["uniform"]}, cv=[(range(60), range(60, 70))]
    )
    found = evaluate(search, small.sample(frac=1, random_state=0), folds=2)
    assert list(found.outputs)[1:] == ["with uniform noise"] and found.p_value is None


def test_a_fitted_model_is_scored_as_it_is(fitted):
    new = utterances(seed=1)
    found = evaluate(fitted, new)
    assert found.scores.xs("accuracy", level="metric").value.iloc[-1] == fitted.score(
        new, new.label
    )
    adapted = evaluate(fitted, new, adapt=True).outputs.popitem()[1]
    np.testing.assert_allclose(adapted, fitted.predict_proba(new, groups="speaker"))
    with pytest.warns(UserWarning, match="`folds` is not used"):
        evaluate(fitted, new[:30], folds=3)
    with pytest.raises(ValueError, match=r"the model's classes.* Received: \['NEG', 'POS'\]"):
        evaluate(fitted, new, new.label.str.upper())


def test_a_regressor_is_scored_on_intensity_and_without_noise_is_not_called_sal():
    table = utterances()[["acoustic_0", "speaker"]]
    scores = table.acoustic_0.to_numpy()
    found = evaluate(SentimentRegressor().fit(table, scores), table, scores)
    errors = found.scores.xs("mae", level="metric").value
    assert list(errors.index) == ["constant guess", "without SAL"]
    assert errors.iloc[1] < 0.1 < errors.iloc[0] and str(found).startswith("Mean error on 12 sp")
    assert len(plots.before_and_after(found).axes) == 3
    assert not re.search(r"\bnan\b|acc2|mae|_zeros", str(found))
    errors = (found.predictions["without SAL"] - scores).abs()
    assert found.by_speaker.iloc[0, 0] == pytest.approx(
        errors[table.speaker == table.speaker.min()].mean()
    )


def test_ours_inside_a_pipeline_gets_the_speakers_and_says_when_no_fold_used_sal(monkeypatch):
    monkeypatch.setattr("keras_sal.estimators.presets.default.experts.NOISE_SCALES", ())
    table = planted(seed=100, kind="absent")[0].iloc[:300, 17:]
    found = evaluate(make_pipeline(SentimentClassifier()), table, folds=2)
    assert list(found.outputs) == ["constant guess", "without SAL"] and found.p_value is None
    assert found.verdict.endswith("it was never used.")


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        RidgeClassifier(),
        GridSearchCV(RidgeClassifier(), {"alpha": [1, 10]}, cv=GroupKFold(2)),
        Ridge(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_any_estimator_gets_scikit_learns_own_predictions(estimator):
    table = planted(seed=100, kind="absent")[0].iloc[:200].astype({"label": int})
    found, features = evaluate(estimator, table, folds=2), table.filter(like="acoustic")
    for kept, held_out in speaker_folds(speaker_codes(table.speaker)[0], 2, 0):
        groups = {"groups": table.speaker[kept]} if hasattr(estimator, "cv") else {}
        model = clone(estimator).fit(features.iloc[kept], table.label[kept], **groups)
        expected = model.predict(features.iloc[held_out])
        np.testing.assert_allclose(found.predictions.model[held_out], expected)
    metrics = set(found.scores.index.unique("metric"))
    assert ("brier" in metrics) == hasattr(estimator, "predict_proba")
    assert ("acc5" in metrics) == isinstance(estimator, Ridge) and "SAL" not in found.verdict


def test_arrays_and_texts_reach_the_estimator_as_they_are():
    table = utterances()
    words = make_pipeline(CountVectorizer(), LogisticRegression())
    for estimator, x in (words, list(table.text)), (words[-1], word_encoder(list(table.text))):
        found = evaluate(estimator, x, table.label, table.speaker, folds=2)
        assert found.scores.value["model", "accuracy"] > 0.9


def test_a_class_of_one_row_is_refused_before_any_training(monkeypatch):
    monkeypatch.setattr(SentimentClassifier, "fit", lambda *_, **__: pytest.fail("it trained"))
    table = utterances().assign(label="common")
    table.loc[5, "label"] = "rare"
    with pytest.raises(ValueError, match="The class 'rare' has 1 row, from too few speakers"):
        evaluate(SentimentClassifier(), table)


@pytest.mark.parametrize("speakers", [2, 8])
def test_a_lucky_few_rows_give_no_certain_interval(speakers):
    x = np.tile([[-1.0], [1.0]], (speakers, 1))
    model = LogisticRegression().fit(x, x[:, 0] > 0)
    found = evaluate(model, x, x[:, 0] > 0, groups=np.arange(len(x)) // 2)
    assert "is 1.000, against 0.500" in found.verdict and "1.000 to" not in repr(found)
    assert ("too few speakers" in found.verdict) == (speakers == 2)
