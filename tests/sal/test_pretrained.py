import numpy as np
import pandas as pd
import pytest

from benchmarks.sentiment.text import statements
from keras_sal import SentimentClassifier, SentimentRegressor, load_model
from keras_sal.estimators.pretrained import pretrained_file, text_kernel
from keras_zoo_core.encoders import load_encoder
from tests.core.tiny_checkpoint import write_checkpoint
from tests.helpers import word_encoder

WORDS = [f"word{number}" for number in range(60)]
MEANINGS = np.linspace(-1, 1, len(WORDS))


def counts(texts):
    return np.array([[text.split().count(word) for word in WORDS] for text in texts], np.float32)


def reviews(seed, rows, meanings=MEANINGS):
    texts = [" ".join(words) for words in np.random.default_rng(seed).choice(WORDS, (rows, 8))]
    label = counts(texts) @ meanings > 0
    return pd.DataFrame({"text": texts, "label": label, "speaker": np.arange(rows) % 10})


@pytest.mark.parametrize("classifier", [True, False])
@pytest.mark.parametrize("name", SentimentClassifier.presets)
def test_the_listed_models_are_small_and_have_a_card(name, classifier):
    path = pretrained_file(name, classifier)
    assert path.stat().st_size < 1e6
    assert "## Licence" in path.with_name(f"{name}.md").read_text()


def test_the_two_heads_agree_and_load_by_name():
    def encoder(texts):
        return word_encoder(texts, 768) / 20

    classifier = load_model("sentiment_text", encoder)
    regressor = SentimentRegressor.from_preset("sentiment_text", encoder)
    assert classifier.classes_.tolist() == ["negative", "neutral", "positive"]
    negative, _, positive = np.log(classifier.predict_proba(WORDS)).T
    assert np.corrcoef(positive - negative, regressor.predict(WORDS))[0, 1] > 0.5
    assert classifier.predict([""]).tolist() == ["neutral"]
    with pytest.raises(ValueError, match="`name` must be one of"):
        SentimentClassifier.from_preset("sentiment")


def test_another_encoder_never_starts_from_the_head(tmp_path):
    assert text_kernel(load_encoder(write_checkpoint(tmp_path))) is None
    assert text_kernel(load_encoder(word_encoder)) is None


def test_fit_starts_from_the_head_only_where_it_helps(monkeypatch):
    monkeypatch.setattr(
        "keras_sal.estimators.presets.default.preset.text_kernel", lambda encoder: MEANINGS
    )
    few, new = reviews(0, 50), reviews(1, 500)
    # Swapped labels show that the head is matched to the classes, whatever their order.
    started = SentimentClassifier(encoder=counts).fit(few, ~few.label)
    alone = SentimentClassifier(encoder=counts, pretrained=False).fit(few, ~few.label)
    assert started.score(new, ~new.label) > 0.9 > 0.8 > alone.score(new, ~new.label)
    unrelated = reviews(0, 300, np.resize([1, -1], len(WORDS)))
    assert not SentimentClassifier(encoder=counts).fit(unrelated).settings_["text"]["pretrained"]


def test_it_judges_sentences_in_several_languages(real_data):
    texts = ["I loved it", "Me encantó", "太棒了", "What a waste of time", "Foi horrível", "很糟糕"]
    predicted = SentimentClassifier.from_preset("sentiment_text").predict(texts)
    assert predicted.tolist() == ["positive"] * 3 + ["negative"] * 3
    intensities = SentimentRegressor.from_preset("sentiment_text").predict(texts)
    assert intensities[:3].min() > 0.5 and intensities[3:].max() < -0.5


def test_facts_are_neutral_and_a_review_that_turns_furious_is_negative(real_data):
    model = SentimentClassifier.from_preset("sentiment_text")
    assert (model.predict(statements()) == "neutral").mean() >= 0.7
    reviews = pd.read_csv(real_data / "hard_cases" / "audio" / "long_review.csv")
    assert model.predict(reviews[:2]).tolist() == ["negative", "positive"]
