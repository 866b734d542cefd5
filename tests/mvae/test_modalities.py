from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfTransformer

from keras_mvae.documents.reading import Documents
from keras_mvae.modalities.geolocation import to_unit_sphere
from keras_mvae.modalities.liwc import LiwcDictionary
from keras_mvae.modalities.ngrams import ngram_counts, word_counts
from keras_mvae.modalities.style import STYLE_MEASURES, sentence_counts, style_measures
from keras_mvae.modalities.tfidf import TfIdf, gram
from keras_mvae.scoring.familiarity import overlap
from keras_zoo_core.words import Characters, clean

DICTIONARY = "%\n1\tjoy\n2\tverb\n%\nhapp*\t1\nhappen\t2\nlike\t(02 1)1/2\nfeliz\t1\nnão\t1 2\n"


def style(texts):
    return style_measures(Characters(texts))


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


def test_sentences_are_counted_with_and_without_spaces():
    rows = ["很好吃。送得快！还会再点吗？", "晴れです。散歩に行きます。", "太好了！！！"]
    assert sentence_counts(Characters(rows)).tolist() == [3, 2, 1]
    assert sentence_counts(Characters(["It costs 3.50 now. Really?!", ""])).tolist() == [2, 1]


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
        assert not (words(texts)[[row]] - words([text])).nnz
        np.testing.assert_array_equal(style(texts)[row], style([text])[0])
    assert np.isfinite(style(texts)).all()


def test_known_words_leave_a_training_text_out():
    training = words(["war one", "war two", "war two"])
    scaler = TfIdf.of(training, 0)
    # The prior is half a word, at the training rate of five shared words in six.
    expected = (np.array([1, 2, 2]) + 0.5 * 5 / 6) / 2.5
    np.testing.assert_allclose(overlap(scaler, training, True)["known"], expected)
    assert overlap(scaler, training)["known"][0] == pytest.approx(expected[1])


def test_tf_idf_is_scikit_learns_but_for_unknown_words():
    counts = words(["war one war", "war two", "peace two two two"])
    scaler = TfIdf.of(counts, 0)
    expected = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    np.testing.assert_allclose(gram(scaler(counts)), (expected @ expected.T).toarray(), atol=1e-6)
    lengths = gram(scaler(words(["one", "one other"]))).diagonal()
    np.testing.assert_allclose(lengths, [1, 0.5], atol=1e-6)


def test_places_across_the_date_line_are_close():
    points = to_unit_sphere(np.array([[0, 179.9], [0, -179.9], [90, 0], [np.nan, 5]]), "x")
    assert np.linalg.norm(points[0] - points[1]) < 0.01
    np.testing.assert_allclose(points[2:], [[0, 0, 1], [np.nan] * 3], atol=1e-12)
    with pytest.raises(ValueError, match=r"within ±90.*\[120.0, 40.0\] in row 0.*swapped"):
        to_unit_sphere(np.array([[120.0, 40.0]]), "x")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_liwc_shares(tmp_path, encoding):
    (tmp_path / "own.dic").write_text(DICTIONARY, encoding=encoding, newline="\r\n")
    dictionary = LiwcDictionary.from_file(tmp_path / "own.dic")
    assert dictionary.categories == ["joy", "verb"]
    shares = dictionary.read(Documents(["Happy things happen, like", "NÃO", ""], {})) ** 2
    np.testing.assert_allclose(shares, [[1 / 4, 2 / 4], [1, 1], [0, 0]], rtol=1e-6)


@given(st.text("%12\t\n a*(<>)/", max_size=30))
def test_any_liwc_file_is_read_or_refused(tmp_path_factory, ending):
    path = tmp_path_factory.getbasetemp() / "any.dic"
    path.write_text("%\n1 a\n" + ending)
    try:
        dictionary = LiwcDictionary.from_file(path)
    except ValueError as error:
        assert "`liwc`" in str(error)
    else:
        assert dictionary.shares([["a", "aa"]]).max() <= 1
