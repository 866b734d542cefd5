import html

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders.made_up.files import pandas_1_pickle, write_files, zipped
from tests.builders.made_up.one_class import fake_br_files, gkg_line
from tfds_builders import SourceError
from tfds_builders.common.tables import distinct_documents
from tfds_builders.gdelt_events.gkg import parse_gkg


def rows(table, *columns):
    return table[list(columns)].to_numpy().tolist()


def test_fake_br_texts_lose_their_marks_and_keep_their_pairs(build):
    assert rows(build("fake_br"), "pair", "label", "text") == [
        [2, 0, "Nota true\nnº 2"],
        [2, 1, "Nota fake\nnº 2"],
        [10, 0, "Nota true\nnº 10"],
        [10, 1, "Nota fake\nnº 10"],
    ]


def test_fake_brs_missing_link_counts_leave_no_flag_that_gives_the_label_away(build):
    table = build("fake_br/full")
    assert rows(table, "linguistic_tokens", "linguistic_links") == [
        [2, 0],
        [2, 4],
        [10, 0],
        [10, 4],
    ]
    assert table["category"].eq("politica").all()
    assert table.attrs["non_finite"] == {"linguistic": 2}


def test_the_authors_archive_gives_each_dataset_its_own_rows_and_features(build):
    table = build("fact_checked_news/paper")
    assert rows(table, "text", "label", "fold", "liwc_1", "distilbert_2", "embedding_3") == [
        ["fcn fake", 1, 7, 2, 10, 20],
        ["fcn real", 0, -1, 0, 11, 21],
        ["fcn real again", 0, -1, 6, 12, 22],
    ]
    assert table.filter(regex="^(bert|roberta)_").empty
    assert table.attrs["non_finite"]["liwc"] == 1


def test_fact_checked_news_takes_the_original_text_and_not_a_rewrite(build):
    expected = [['Um "boato"\tlongo', 1], ["Um fato", 0], ["Outro fato", 0]]
    assert rows(build("fact_checked_news"), "text", "label") == expected


def test_fake_news_net_drops_empty_repeated_and_contradictory_texts(build):
    assert rows(build("fake_news_net"), "id", "label", "text") == [
        ["g-1", 1, "An actor adopts a comet ?"],
        ["g-5", 0, "A singer tours"],
        ["g-7", 0, "A film opens"],
    ]


@given(st.lists(st.tuples(st.text("ab \n", max_size=3), st.integers(0, 1)), min_size=1))
def test_distinct_documents_keeps_one_copy_of_each_unambiguous_text(documents):
    labels = {}
    for text, label in documents:
        labels.setdefault(tuple(text.split()), set()).add(label)
    kept = distinct_documents(pd.DataFrame(documents, columns=["text", "label"]))
    assert [tuple(text.split()) for text in kept["text"]] == [
        words for words, seen in labels.items() if words and len(seen) == 1
    ]


def test_ar_miner_loses_the_length_and_rating_tokens(build):
    assert rows(build("relevant_reviews"), "text", "label", "app", "rating", "split") == [
        ["it crashes", 1, "notes", 1, "train"],
        ["café\x85!", 1, "notes", 2, "train"],
        ["love it", 0, "notes", 5, "test"],
    ]


def test_problem_reports_and_inquiries_are_relevant(build):
    table = build("relevant_reviews/tit")
    assert rows(table, "category", "label", "fold", "is_test", "maalej_0", "embedding_0") == [
        ["pbr", 1, 0, False, 1, 0],
        ["irr", 0, -1, True, 2, 1],
        ["inq", 1, 9, False, 3, 2],
    ]


def fcn(**changes):
    columns = {"text": ["a", "b"], "class": [1, -1], "fold": [0, 0]} | changes
    return pandas_1_pickle({name: values for name, values in columns.items() if values})


def without_one_meta_file():
    return zipped({name: text for name, text in fake_br_files().items() if "10-meta" not in name})


@pytest.mark.parametrize(
    ("name", "file", "contents", "message"),
    [
        ("fake_br", "Fake.br-Corpus.zip", b"<html>", "is damaged or is not an archive"),
        ("fake_br", "Fake.br-Corpus.zip", zipped({"a": ""}), "Found no examples"),
        ("fake_br/full", "Fake.br-Corpus.zip", without_one_meta_file(), "10-meta.txt is missing"),
        ("fake_br/paper", "News.zip", zipped({"News/War.plk": ""}), "must hold fakebr.plk"),
        (
            "fact_checked_news",
            "a.tsv",
            "news\tlabel\nx\t0\n",
            r"one of \['1', '-1'\], but holds '0'",
        ),
        ("fact_checked_news/paper", "News.zip", zipped({"fcn.plk": fcn(fold=None)}), r"\['fold'\]"),
        (
            "fact_checked_news/paper",
            "News.zip",
            zipped({"fcn.plk": fcn(features=[[1], [1, 2]])}),
            "Each cell of features in fcn.plk",
        ),
        ("fake_news_net", "gossipcop/fake/g/news content.json", "[]", "must be a JSON object"),
        ("relevant_reviews", "AR_Miner.zip", zipped({"a/test/info.txt": "hi"}), "one is b'hi'"),
        ("gdelt_events/gkg", "b.gkg.csv", "a\tb\n", "b.gkg.csv must be a GKG 2 file"),
        ("gdelt_events/gkg", "b.gkg.csv", gkg_line("soon", "war", "1#2"), "needs a date"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(build, sources, name, file, contents, message):
    write_files(sources(name.split("/")[0]), {file: contents})
    with pytest.raises(SourceError, match=message):
        build(name)


def test_headlines_come_in_date_order_with_a_topic_where_it_is_unambiguous(build):
    table = build("gdelt_events")
    assert rows(table, "text", "topic") == [
        ["Fire On Hill", "fire"],
        ["School Opens", "school"],
        ["Fire At School", ""],
    ]
    expected = [[np.nan, np.nan], [-3, 170], [1.5, 2.5]]
    np.testing.assert_array_equal(table[["latitude", "longitude"]], expected)
    assert table.attrs["rows_without_location"] == 1


def test_gkg_keeps_first_titles_with_whole_topic_words_at_their_last_place(build):
    table = build("gdelt_events/gkg")
    assert rows(table, "date", "text", "keywords") == [
        ["2020-01-01T00:00:00Z", "Egg WAR: day two", "war"],
        ["2020-01-02T00:00:00Z", "War & covid in Lilliput", "covid;war"],
        ["2020-01-04T00:00:00Z", "Heat wave after the tsunami", "tsunami"],
    ]
    np.testing.assert_array_equal(table["latitude"], [np.nan, 3.5, 7])
    chosen = build("gdelt_events/gkg", topics=["Heat Wave", "software"])
    assert chosen["topic"].tolist() == ["software", "heat wave"]


@pytest.mark.parametrize(
    ("config", "topics", "message"),
    [
        ("gkg", "war", "`topics` must be a list of words"),
        ("gkg", ["war,flood"], "separate them with spaces"),
        ("gkg", ["c++"], r"No located article in the 2 GKG files has any of \['c\+\+'\]"),
        ("octcmg", ["war", "golf"], r"but holds \['opera', 'war'\]"),
    ],
)
def test_bad_topics(build, config, topics, message):
    with pytest.raises(ValueError, match=message):
        build(f"gdelt_events/{config}", topics=topics)


@given(st.text("aé<&#;'中", min_size=1), st.floats(-90, 90), st.binary())
def test_a_gkg_record_survives_any_title_and_any_neighbour(title, latitude, junk):
    line = gkg_line(20200101000000, html.escape(title), "0#0", f"{latitude}#5").encode()
    (record,) = parse_gkg(junk + b"\n" + line, "file")
    assert record[1:4] == (title, str(latitude), "5")


def test_the_authors_events_keep_their_order_and_lose_the_placeholder_location(build):
    table = build("gdelt_events/paper")
    assert rows(table, "collection", "label", "date", "embedding_0") == [
        ["war", 1, "2019-09-03T12:00:00Z", 0],
        ["war", 1, "2019-09-04T00:00:00Z", 1],
        ["war", 0, "2019-09-01T00:00:00Z", 2],
    ]
    np.testing.assert_array_equal(table["latitude"], [1.5, np.nan, np.nan])


def test_octcmg_gives_all_collections_or_the_chosen_ones(build):
    assert build("gdelt_events/octcmg")["collection"].tolist() == ["opera"] * 3 + ["war"] * 3
    opera = build("gdelt_events/octcmg_embedded", topics=["Opera"])
    assert rows(opera[:2], "text", "embedding_3") == [["Opera begins", 0], ["Opera ends", 1]]
