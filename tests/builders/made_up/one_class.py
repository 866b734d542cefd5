import gzip
import json

import numpy as np

from tests.builders.made_up.files import delimited, pandas_1_pickle, tarred, write_files, zipped


def vectors(rows, width, first=0):
    return [np.full(width, first + row, np.float32) for row in range(rows)]


def fake_news_archive():
    def frame(name):
        return {
            "text": [f"{name} fake", f"{name} real", f"{name} real again"],
            "class": [1, -1, -1],
            "fold": [7.0, float("nan"), float("nan")],
            "features": [[1, 2], [3, float("inf")], [5, 6]],
            "features_normalized": vectors(3, 2),
            "DistilBERT": vectors(3, 3, first=10),
            "DistilBERT Multilingua": vectors(3, 4, first=20),
        }

    names = ("fakebr", "fcn", "fnn")
    return {
        "News.zip": zipped({f"News/{name}.plk": pandas_1_pickle(frame(name)) for name in names})
    }


def fake_br_files():
    files = {}
    for pair in (10, 2):
        for kind in ("fake", "true"):
            links = "None" if kind == "true" else 4
            meta = ["", "link", "politica", "2020-01-01", pair, 1, 1, links, *[0.5] * 17]
            files |= {
                f"size_normalized_texts/{kind}/{pair}.txt": f"\ufeffNota {kind}\r\nnº {pair}\r\n",
                f"full_texts/{kind}/{pair}.txt": f"Notícia inteira {kind} {pair}",
                f"full_texts/{kind}-meta-information/{pair}-meta.txt": delimited(zip(meta)),
            }
    return {f"Fake.br-Corpus-abc/{name}": text for name, text in files.items()}


def write_fake_br(folder):
    write_files(folder, {"Fake.br-Corpus.zip": zipped(fake_br_files())} | fake_news_archive())


def write_fact_checked_news(folder):
    plain = [["path", "news", "label"], ["a", '"Um ""boato""\tlongo"', 1], ["b", "Um fato", -1]]
    rewritten = [
        ["news", "original_input", "label"],
        ["resumo", "Outro fato", -1],
        ["x", "Um fato", -1],
    ]
    files = {"a.tsv": delimited(plain, "\t"), "b.tsv": delimited(rewritten, "\t")}
    write_files(folder, files | fake_news_archive())


def write_fake_news_net(folder):
    texts = {
        "gossipcop/fake/g-1": "An actor adopts a comet \ud83d",
        "gossipcop/fake/g-2": "",
        "gossipcop/fake/g-3": "Page not found",
        "gossipcop/real/g-4": "Page  not\nfound",
        "gossipcop/real/g-5": "A singer tours",
        "gossipcop/real/g-6": "A singer tours ",
        "gossipcop/real/g-7": "A film opens",
        "politifact/fake/p-1": "The moon votes",
        "politifact/real/p-2": "A bill passes",
        "politifact/real/p-3": "A bill fails",
    }
    files = {
        f"fakenewsnet_dataset/{name}/news content.json": json.dumps({"text": text, "title": None})
        for name, text in texts.items()
    }
    write_files(folder, {"fakenewsnet.tar.xz": tarred(files, "xz")} | fake_news_archive())


def write_reviews(folder):
    reviews = {
        "datasets/notes/trainL/info.txt": (
            b"lentwo ratingone it crashes\r\n\r\nlenone ratingtwo caf\xe9\x85!\r"
        ),
        "datasets/notes/test/non-info.txt": b"lentwo ratingfive love it",
    }
    frame = {
        "category": ["pbr", "irr", "inq"],
        "is_test": [False, True, False],
        "text": ["it crashes", "nice", "how do I export?"],
        "DistilBERT Multilingual": vectors(3, 4),
        "Maalej Features": [[1, 0.5], [2, 0.5], [3, 0.5]],
        "fold": [0, -1, 9],
    }
    files = {f"{name}.plk": pandas_1_pickle(frame) for name in ("ARE", "TEN", "TIN")}
    write_files(folder, files | {"AR_Miner.zip": zipped(reviews)})


def gkg_line(date, title, *places):
    fields = [""] * 27
    fields[1], fields[4] = str(date), "https://example.org/a"
    fields[9] = ";".join(f"4#A Town, Land#LA#LA01#{place}#7" for place in places)
    fields[26] = f"<PAGE_LINKS>x</PAGE_LINKS><PAGE_TITLE>{title}</PAGE_TITLE>"
    return "\t".join(fields) + "\n"


def write_events(folder):
    headlines = [
        ["first_seen_utc", "title", "lat", "lon", "keywords", "url"],
        ["2020-01-03T00:00:00Z", "Fire At School", 1.5, 2.5, "fire;school", "u"],
        ["2020-01-01T00:00:00Z", "Fire On Hill", 95, 2, "fire", "u"],
        ["2020-01-02T00:00:00Z", "School Opens", -3, 170, "school", "u"],
    ]
    gkg = [
        gkg_line(20200102000000, "War &amp; covid in Lilliput", "1#2", "3.5#-4"),
        gkg_line(20200103000000, "War &amp; covid in Lilliput", "5#6"),
        gkg_line(20200101000000, "Egg WAR: day two", "#"),
        gkg_line(20200101000000, "Award for software", "1#2"),
        gkg_line(20200101000000, "War with no place"),
        "half a line\n",
        gkg_line(20200104000000, "Heat wave after the tsunami", "7#8"),
    ]

    def collection(topic, **more):
        return pandas_1_pickle(
            {
                "Date": [20190903120000, 20190904000000, 20190901000000],
                "Title": [f"{topic} begins", f"{topic} ends", "Something else"],
                "class": ["interest", "interest", "outlier"],
                **more,
            }
        )

    located = {"lat_long": [["1.5", "2"], (44.2108, 20.9224), ["", ""]], "DBERTML": vectors(3, 4)}
    embedded = {"DistilBERT Multilingual": vectors(3, 4)}
    files = {
        "my_keyword_events.tsv.gz": gzip.compress(delimited(headlines, "\t").encode()),
        "20200101000000.gkg.csv.zip": zipped({"a.gkg.csv": "".join(gkg[:3])}),
        "20200104000000.gkg.csv": "".join(gkg[3:]),
        "Events.zip": zipped({"Events/War.plk": collection("War", **located)}),
        "News.zip": zipped({f"News/{t}.plk": collection(t, **embedded) for t in ("War", "Opera")}),
    }
    write_files(folder, files)
