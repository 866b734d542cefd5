"""The corpora, as tables of distinct texts with a `label`.

A third of each corpus, fixed by a hash of the text, is for comparing designs (`dev=True`). Reported
figures come from the rest.
"""

import re
import tarfile
import zlib

import pandas as pd

from benchmarks.common import cached, data_folder

GDELT_TOPICS = (
    *("war", "police", "court", "school", "fire"),
    *("health", "election", "government", "law", "students"),
)
_NEWSGROUPS = {
    "comp": "comp",
    "rec": "rec",
    "sci": "sci",
    "misc": "misc",
    "talk.politics": "pol",
    "talk.religion": "rel",
    "alt.atheism": "rel",
    "soc.religion": "rel",
}


def _part(table: pd.DataFrame, dev: bool) -> pd.DataFrame:
    letters = table["text"].map(lambda text: re.sub(r"\W+", "", text.lower()))
    is_dev = letters.map(lambda key: zlib.crc32(key.encode()) % 3 == 0)
    return table[(is_dev == dev) & (letters != "") & ~letters.duplicated()].reset_index(drop=True)


def sample(table: pd.DataFrame, rows: int, seed: int = 0) -> pd.DataFrame:
    """At most `rows` rows. A smaller sample is part of a larger one."""
    return table.sample(frac=1, random_state=seed).head(rows)


def _through_tfds(name: str, folder: str) -> pd.DataFrame:
    from tfds_builders import load_table, prepare

    prepare(name, data_folder() / folder)
    return load_table(name)


@cached
def fake_br(dev: bool) -> pd.DataFrame:
    """Without closing punctuation: only the true news was cut to length in mid-sentence."""
    table = _through_tfds("fake_br", "fakebr")[["text", "label"]]
    return _part(table.assign(text=table["text"].str.replace(r"[\W_]+$", "", regex=True)), dev)


@cached
def ar_miner(dev: bool) -> pd.DataFrame:
    return _part(_through_tfds("relevant_reviews", "app_reviews_arminer")[["text", "label"]], dev)


@cached
def gossipcop(dev: bool) -> pd.DataFrame:
    """A sample with the paper's ratio of fake to real."""
    table = _part(_through_tfds("fake_news_net", "fnn_gossipcop")[["text", "label"]], dev)
    fake, real = (table[table["label"] == label] for label in (1, 0))
    return pd.concat([sample(fake, 600), sample(real, 1864)], ignore_index=True)


@cached
def gdelt(dev: bool) -> pd.DataFrame:
    """Events with exactly one of the ten topic words, oldest first."""
    table = _through_tfds("gdelt_events", "gdelt_standin")
    table = table[table["topic"].isin(GDELT_TOPICS)]
    return _part(table[["text", "latitude", "longitude", "topic"]], dev)


def sms(dev: bool) -> pd.DataFrame:
    path = data_folder() / "sms_spam" / "sms.tsv"
    table = pd.read_csv(path, sep="\t", quoting=3, names=["kind", "text"])
    return _part(table.assign(label=(table["kind"] == "ham").astype(int))[["text", "label"]], dev)


def bbc(split: str) -> pd.DataFrame:
    """NLP-ADBench's split as it is, with its anomalies as the other class."""
    path = data_folder() / "nlp_adbench_bbc" / f"bbc_{split}_data.jsonl"
    table = pd.read_json(path, lines=True)
    table = table.assign(label=1 - table["label"], topic=table["original_label"])
    return table[["text", "label", "topic"]]


@cached
def newsgroups(dev: bool) -> pd.DataFrame:
    """Posts without headers, footers and quotes, with their official `split`."""
    from sklearn.datasets import _twenty_newsgroups as strip

    rows = []
    with tarfile.open(data_folder() / "20newsgroups" / "20news-bydate.tar.xz") as archive:
        for member in archive:
            if file := archive.extractfile(member):
                text = strip.strip_newsgroup_header(file.read().decode())
                text = strip.strip_newsgroup_quoting(strip.strip_newsgroup_footer(text))
                folder, group, _ = member.name.split("/")
                topic = next(name for start, name in _NEWSGROUPS.items() if group.startswith(start))
                rows.append((text, topic, folder.rpartition("-")[2]))
    return _part(pd.DataFrame(rows, columns=["text", "topic", "split"]), dev)
