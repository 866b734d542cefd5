from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_mvae.modalities.geolocation import to_unit_sphere
from keras_mvae.modalities.liwc import LiwcDictionary
from keras_mvae.modalities.ngrams import ngram_counts, word_counts
from keras_mvae.modalities.sketch import word_sketch
from keras_mvae.modalities.style import STYLE_MEASURES, style_measures
from keras_mvae.modalities.vocabulary import Vocabulary
from keras_zoo_core.words import Characters, clean

DICTIONARY = "%\n1\tjoy\n2\tverb\n%\nhapp*\t1\nhappen\t2\nlike\t(02 1)1/2\nfeliz\t1\nnão\t1 2\n"


def style(texts):
    characters = Characters(texts)
    return style_measures(characters, word_counts(characters))


def words(texts):
    return word_counts(Characters(texts))


def test_hand_worked_style():
    measures = dict(zip(STYLE_MEASURES, style(["WIN 20 now!! Now."])[0], strict=True))
    expected = {
        "log_words": np.log(5),
        "log_word_length": np.log(1 + 11 / 4),
        "log_sentence_length": np.log(3),
        "upper_share": (4 / 17) ** 0.5,
        "exclamation_share": (2 / 17) ** 0.5,
        "repeated_mark_share": (1 / 17) ** 0.5,
        "upper_case_word_share": 0.5,
        "number_share": 0.5,
        "repeated_word_share": 0.5,
        "closes_with_mark": 1,
    }
    assert {name: measures[name] for name in expected} == pytest.approx(expected)


def test_words_in_scripts_with_and_without_spaces():
    assert [sorted(words([text]).data) for text in ("Ação, ação é", "好看好", "हिन्दी में")] == [
        [1, 2],
        [1, 2],
        [1, 1],
    ]


def test_hashes_never_change():
    """Saved models depend on them."""
    characters = Characters(["a"])
    assert word_counts(characters).indices.tolist() == [200105]
    assert ngram_counts(characters).indices.tolist() == [172704, 215877, 222334, 431822, 767274]


@given(st.lists(st.text(max_size=12).map(clean), min_size=1, max_size=5))
def test_each_text_is_counted_as_if_alone(texts):
    together = Characters(texts)
    for row, text in enumerate(texts):
        padded = f" {text} "
        grams = Counter(padded[i : i + n] for n in range(1, 5) for i in range(len(padded) - n + 1))
        assert sorted(ngram_counts(together)[[row]].data) == sorted(grams.values())
        np.testing.assert_array_equal(
            word_sketch(together)[row], word_sketch(Characters([text]))[0]
        )
        np.testing.assert_array_equal(style(texts)[row], style([text])[0])
    assert np.isfinite(style(texts)).all()


def test_vocabulary_leaves_a_training_text_out():
    training = words(["war one", "war two", "war two"])
    vocabulary = Vocabulary.of(training)
    # The prior is half a word, at the training rate of one unseen word in six.
    expected = (np.array([1, 0, 0]) + 0.5 / 6) / 2.5
    np.testing.assert_allclose(vocabulary.unseen_share(training, True), expected)
    surprise = vocabulary.surprise(words(["war", "peace", ""]), False)
    np.testing.assert_allclose(surprise, [0, np.log(4), np.log(4)])


def test_places_across_the_date_line_are_close():
    points = to_unit_sphere(np.array([[0, 179.9], [0, -179.9], [90, 0], [np.nan, 5]]), "x")
    assert np.linalg.norm(points[0] - points[1]) < 0.01
    np.testing.assert_allclose(points[2:], [[0, 0, 1], [np.nan] * 3], atol=1e-12)
    with pytest.raises(ValueError, match=r"within ±90.*\[120.0, 40.0\] in row 0.*swapped"):
        to_unit_sphere(np.array([[120.0, 40.0]]), "x")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_liwc_shares(tmp_path, encoding):
    (tmp_path / "own.dic").write_text(DICTIONARY, encoding=encoding, newline="\r\n")
    dictionary = LiwcDictionary.read(tmp_path / "own.dic")
    assert dictionary.categories == ["joy", "verb"]
    shares = dictionary.shares(["Happy things happen, like", "NÃO", ""])
    np.testing.assert_allclose(shares, [[1 / 4, 2 / 4], [1, 1], [0, 0]])


@given(st.text("%12\t\n a*(<>)/", max_size=30))
def test_any_liwc_file_is_read_or_refused(tmp_path_factory, ending):
    path = tmp_path_factory.getbasetemp() / "any.dic"
    path.write_text("%\n1 a\n" + ending)
    try:
        dictionary = LiwcDictionary.read(path)
    except ValueError as error:
        assert "`liwc`" in str(error)
    else:
        assert dictionary.shares(["a aa"]).max() <= 1
