import numpy as np
import pandas as pd
import pytest

from keras_mvae import OneClassTextClassifier, evaluate
from keras_mvae.evaluation import Evaluation
from tests.mvae.corpus import others, texts

ORIGINALS = [*texts(0, 30), *others(50)]
TEXTS = ORIGINALS + [f"RT @ann: {text} #{n}" for n, text in enumerate(ORIGINALS)]
TRUTH = np.tile(np.arange(80) < 30, 2)


def test_figures_worked_by_hand():
    truth, scores = np.array([True, False, True, False, False]), np.array([3, 2, -1, -2, -3])
    table = Evaluation(truth, {"model": scores}, [np.arange(5)], "").table.set_index("method")
    assert table.loc["model"].to_dict() == pytest.approx(
        {"auroc": 5 / 6, "average_precision": 5 / 6, "f1": 0.5, "precision": 0.5, "recall": 0.5}
    )
    assert table.loc["accept everything"].tolist() == pytest.approx([0.5, 0.4, 4 / 7, 0.4, 1])


def test_no_fold_trains_on_a_held_out_text_or_its_near_copy():
    class Spy(OneClassTextClassifier):
        def fit(self, interest, unlabeled=None):
            assert TRUTH[interest.index].all() and len(interest) == 11
            self.seen = {*interest.index % 80, *(() if unlabeled is None else unlabeled.index % 80)}
            return self

        def decision_function(self, rows):
            assert not self.seen & set(rows.index % 80)
            return rows.index.to_numpy(float)

    result = evaluate(TEXTS, TRUTH, model=Spy(), examples=11)
    assert [scores.tolist() for scores in result.scores.values()] == [list(range(160))] * 2


def test_real_labels_are_learned_and_a_fitted_model_is_scored_as_it_is():
    model = OneClassTextClassifier("fast")
    result = evaluate(ORIGINALS, TRUTH[:80], model=model, folds=2)
    assert result.table["auroc"].iloc[-1] > 0.85 and not hasattr(model, "offset_")
    assert list(result.scores) == ["with a pile"]  # seven examples are too few without one
    model.fit(texts(0, 20, 3))
    shuffled = np.random.default_rng(0).permutation(np.where(TRUTH, 1, -1))
    result = evaluate(pd.DataFrame({"text": TEXTS}), shuffled, model=model)
    assert result.scores["model"] == pytest.approx(model.decision_function(TEXTS))
    assert result.table["auroc"].iloc[-1] < 0.65


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (TRUTH[:-1], {}, "same number of rows"),
        (np.where(TRUTH, "yes", "no"), {}, "Compare words first"),
        (np.ones(160), {}, "both texts of interest and others"),
        (TRUTH, {"folds": 1}, "`folds` must be a whole number of at least 2"),
        (TRUTH, {"folds": 16}, "one kind has 30"),
    ],
)
def test_bad_input_is_refused_before_any_fit(y, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(TEXTS, y, **options)
