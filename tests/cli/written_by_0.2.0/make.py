"""Writes this folder's files. Run it here, with the source of version 0.2.0 on PYTHONPATH."""

from pathlib import Path

import pandas as pd

from keras_zoo_cli.mvae.parser import main

THINGS = ["card", "parcel", "lamp", "desk", "refund", "letter"]
FORMS = [
    "I ordered the {} two weeks ago today and the {} has not arrived",
    "I ordered the {} two weeks ago today and the {} has arrived",
    "What a lovely {}, and such a cheap {}",
    "Can I swap this {} for a blue {}?",
]


def find(words):
    options = ["--preset", "fast", "--goal", "find_all", *words.split()]
    assert main(["find", "late.csv", "pile.csv", *options]) == 0


def mark(name):
    sheet = pd.read_csv(name)
    sheet["mark"] = sheet["text"].str.contains("not").map({True: "y", False: "n"})
    sheet.to_csv(name, index=False)


if __name__ == "__main__":
    Path("late.csv").write_text("text\nMy order has not arrived\nThe box has not arrived yet\n")
    texts = [form.format(thing, thing) for form in FORMS for thing in THINGS]
    dois = [f"10.1000/{number}" for number in range(len(texts))]
    pd.DataFrame({"text": texts, "doi": dois}).to_csv("pile.csv", index=False)
    Path("sheets").mkdir()
    find("--to-read sheets/taken_in.csv --count 4")
    mark("sheets/taken_in.csv")
    find("--marked sheets/taken_in.csv --to-read sheets/waiting.csv --count 4 -o ranked.csv")
    mark("sheets/waiting.csv")
