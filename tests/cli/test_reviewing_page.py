"""Runs the commands of docs/reviewing.md in order, as a reader who answers truthfully."""

import re
from pathlib import Path

import pandas as pd

from keras_zoo_cli import examples
from keras_zoo_cli.mvae.review import command
from keras_zoo_core.tables import open_table, write_table


def test_the_manuals_review_ends_with_the_right_records(
    keras_mvae, request, tmp_path, monkeypatch, short_training
):
    page = (request.config.rootpath / "docs/reviewing.md").read_text("utf-8")
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    monkeypatch.chdir(tmp_path)
    known, pile = examples.app_reviews()
    pile = pile[:90].assign(title="Paper " + pile.id, abstract=pile.text).drop(columns="text")
    wanted = set(pile.title[pile.kind == "bug report"])
    write_table("known.ris", [known[:5]])
    Path("exports").mkdir()
    for folder in Path(), Path("exports"):
        pile[:60].to_csv(folder / "scopus.csv", index=False)
        records = (
            f"PMID- {r.id}\nTI  - {r.title}\nAB  - {r.abstract}\n" for r in pile[50:].itertuples()
        )
        (folder / "pubmed.nbib").write_text("\n".join(records))

    def read_in_the_browser(screening, *_):
        name, titles = screening.options.reviewer, screening.pile.rows.title
        rows = screening.next(90 if name else 5)
        with screening.changing() as save:
            for row in rows:
                errs = name == "ben" and titles.iloc[row] == max(wanted)
                save(row, "yes" if titles.iloc[row] in wanted and not errs else "no")

    monkeypatch.setattr(command, "Session", lambda screening: screening)
    monkeypatch.setattr(command, "serve", read_in_the_browser)
    printed = ""
    for words in re.findall(r"keras-mvae (.+)", blocks):
        if "--marked round1.xlsx" in words:
            sheet = pd.read_excel("round1.xlsx", engine="openpyxl")
            sheet.assign(mark=sheet.text.str[:10].isin(wanted)).to_excel("round1.xlsx", index=False)
        preset = [] if words.startswith("conflicts") else ["--preset", "fast"]
        printed += keras_mvae(*words.split(), *preset).out
    assert "ana and ben agree on 89 of the 90 records" in printed
    assert sorted(open_table("included.ris").read().title) == sorted(wanted)
    assert pd.read_excel("ranked.xlsx", engine="openpyxl").duplicate_of.count() == 10
