import numpy as np
import pytest

from keras_mvae import plots
from keras_mvae.topics import find_topics, topic_names, topic_places


def test_the_histogram_has_every_text_at_its_own_score():
    scores = np.array([-100.0, -9.0, *np.linspace(-3, -0.01, 300), 0.01, 0.02, 7.0])
    others, matches = plots.score_distribution(scores).axes[0].containers
    assert [sum(bar.get_height() for bar in bars) for bars in (matches, others)] == [3, 301]
    filled = [[bar for bar in bars if bar.get_height()] for bars in (others, matches)]
    assert filled[0][-1].get_x() < filled[1][0].get_x() == pytest.approx(0)
    for bar, outlier in ((filled[0][0], -9), (filled[1][-1], 7)):
        assert bar.get_x() <= outlier <= bar.get_x() + bar.get_width()


def test_the_map_names_the_groups_and_shows_which_holds_the_matches():
    kinds = np.arange(90) % 3
    texts = [
        f"The {['refund $x^{', 'crash', 'holiday'][kind]} of {n}" for n, kind in enumerate(kinds)
    ]
    latent = np.eye(3)[kinds]
    axis = plots.latent_map(latent, (kinds == 1) - 0.5, latent[[1, 4]], texts=texts).axes[0]
    labels = [text.get_text() for text in axis.texts]
    assert dict(zip(labels[::2], labels[1::2], strict=True)) == {
        "refund": "none accepted",
        "crash": "100% accepted\n2 examples",
        "holiday": "none accepted",
    }
    others, matches = (dots.get_offsets() for dots in axis.collections)
    assert (len(others), len(matches)) == (60, 30)
    name = axis.texts[labels.index("crash")].get_position()
    assert np.abs(matches[:, 0] - name[0]).max() < 1 < np.abs(others[:, 0] - name[0]).min()


@pytest.mark.parametrize("rows", [1, 2, 40])
def test_a_map_needs_neither_texts_nor_matches_nor_variety(rows):
    axis = plots.latent_map(np.ones((rows, 1)), -np.ones(rows)).axes[0]
    assert [text.get_text() for text in axis.texts] == ["Group 1", "none accepted"]


def test_chinese_groups_are_named_by_pairs_of_characters():
    texts = ["送餐太晚", "今天送餐慢", "味道不错", "喜欢这味道"]
    assert topic_names(texts, np.array([0, 0, 1, 1])) == [["送餐"], ["味道"]]


def test_a_name_has_one_form_of_each_word():
    texts = [*["tumor tumors biopsy"] * 2, "tumor", *["送餐时"] * 2]
    english, chinese = topic_names(texts, np.array([0, 0, 0, 1, 1]))
    assert english == ["tumor", "biopsy"] and chinese in (["送餐"], ["餐时"])


def test_rare_matches_get_their_own_group_only_if_they_are_alike():
    latent = np.random.default_rng(0).normal(size=(1000, 30))
    is_match = np.arange(1000) < 20

    def purest_group(weighted):
        topics = find_topics(latent, is_match & weighted)[0]
        matches = np.bincount(topics, is_match)
        return (2 * matches / (np.bincount(topics) + is_match.sum())).max()

    assert purest_group(weighted=True) < 0.4
    latent[is_match, 0] += 3.5
    assert purest_group(weighted=False) < 0.4 < purest_group(weighted=True)


def test_similar_groups_lie_side_by_side():
    places = topic_places(np.array([[0.0, 0], [10, 0], [1, 0], [11, 0]]))
    assert places[:, 0].tolist() in ([0, 2, 1, 3], [3, 1, 2, 0])
