"""Every report in a real browser, on a phone and on a desktop."""

import base64
import os
import re
import shutil
from html import unescape
from importlib.metadata import version
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from keras_zoo_cli import examples
from keras_zoo_cli.mvae.screening import Screening
from keras_zoo_cli.mvae.search import read_search
from keras_zoo_cli.reports.timeline import timeline_report
from tests.cli.conftest import finder_options, give, pile_marks

OWN_TAGS = """h1 h2 h3 p div dl dt dd picture source img table thead tbody tr th td span audio
    details summary blockquote"""
JARGON = r"Cram|h\(Z\)|brier|acc\d|\bnan\b|\bNone\b|modalit|latent|[a-z]_(zeros|split)"
# A figure is an image, so its labels are measured in a copy of the same size.
MEASURE = """
const box = (e) => ["left", "top", "right", "bottom"].map((s) => e.getBoundingClientRect()[s]);
for (const folded of document.querySelectorAll("details")) folded.open = true;
const page = {
  text: document.body.innerText,
  tags: [...new Set([...document.querySelectorAll("main *")].map((e) => e.localName))],
  first: document.querySelector("main .verdict, main h2, main img").className,
  fetched: performance.getEntriesByType("resource").length,
  right: Math.max(document.documentElement.scrollWidth,
                  ...[...document.querySelectorAll("td, img")].map((e) => box(e)[2])),
};
page.figures = [...document.images].map((image) => {
  const bytes = Uint8Array.from(atob(image.currentSrc.split(",")[1]), (c) => c.charCodeAt(0));
  const drawing = new DOMParser().parseFromString(new TextDecoder().decode(bytes), "image/svg+xml");
  const copy = document.body.appendChild(drawing.documentElement);
  Object.assign(copy.style, { width: `${image.width}px`, height: `${image.height}px` });
  const labels = [...copy.querySelectorAll("text")].map((e) => ({
    text: e.textContent,
    box: box(e),
    pixels: parseFloat(getComputedStyle(e).fontSize) * image.width / copy.viewBox.baseVal.width,
  }));
  const figure = { alt: image.alt, box: box(copy), labels };
  copy.remove();
  return figure;
});
return page;
"""


@pytest.fixture(scope="module")
def browser():
    if not (chromedriver := shutil.which("chromedriver")):
        pytest.skip("needs Chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    flags = ["headless", "disable-gpu", "disable-component-update", "hide-scrollbars", "mute-audio"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as driver:
        yield driver


def overlap(first, second):
    """The shorter side of what two boxes share, in pixels."""
    return (np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])).min()


def check_labels(figure):
    assert figure["labels"], figure["alt"]
    for label in figure["labels"]:
        assert label["pixels"] >= 11, (figure["alt"], label)
        assert (np.subtract(label["box"], figure["box"]) * [1, 1, -1, -1] > -1).all(), label
    for first, second in combinations(figure["labels"], 2):  # A box includes the line's spacing.
        assert overlap(first["box"], second["box"]) < 3, (figure["alt"], first, second)


@pytest.fixture
def rendered(browser):
    """What a phone shows of a report, once it has been found readable at both sizes."""

    def render(report):
        for width in (1280, 390):
            screen = {"width": width, "height": 720, "deviceScaleFactor": 1, "mobile": False}
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
            browser.get(report.as_uri())
            page = browser.execute_script(MEASURE)
            assert set(page["tags"]) <= set(OWN_TAGS.split())
            assert page["first"] == "verdict" and not page["fetched"] and page["right"] <= width
            for figure in page["figures"]:
                check_labels(figure)
        page["labels"] = [label["text"] for one in page["figures"] for label in one["labels"]]
        assert not re.search(JARGON, " ".join([page["text"], *page["labels"]]))
        return page

    return render


def test_find_report(reviews, rendered):
    page = rendered(reviews.report)
    matches = sum(row["prediction"] == "1" for row in reviews.found.rows)
    share, verdict, accepted = reviews.found.err.splitlines()[1:4]
    assert page["text"].index(share) < page["text"].index(verdict) < page["text"].index("Each dot")
    assert " of the pile" in share and accepted == f"The model accepts {matches} texts."
    assert "<b>bugs.csv" in page["text"] and "<script>" in page["text"]
    assert reviews.found.rows[0]["text"] in page["text"]
    assert reviews.found.rows[matches]["text"].lstrip("'") in page["text"].split("Borderline")[1]
    assert len(page["figures"]) == 2
    distinct = reviews.pile_table.text.nunique() - 1
    assert f"Texts accepted\n{matches}\nTexts searched\n{distinct}\nBlank\n1" in page["text"]


@pytest.fixture
def exports(tmp_path, monkeypatch, short_training):
    """63 rows: 2 duplicates, a blank, a known example, and 59 others of which 11 are bugs."""
    monkeypatch.chdir(tmp_path)
    reviews = examples.app_reviews()[1]
    is_bug = reviews.kind == "bug report"
    pile = pd.concat([reviews[is_bug][:12], reviews[~is_bug][:48]], ignore_index=True)
    pile = pd.DataFrame({"title": pile.text, "authors": "Roe, <b>J.", "year": 2020})
    pile = pile.assign(abstract=pile.title, doi=[f"10.5555/{row}" for row in pile.index])
    pile[:40].to_csv("scopus.csv", index=False)
    blank = pd.DataFrame({"year": [2021]})
    pd.concat([pile[40:], pile.iloc[[1, 20]], blank]).to_csv("pubmed.csv", index=False)
    pile[:1].to_csv("known.csv", index=False)
    return pile


SEARCH = "known.csv scopus.csv --pile pubmed.csv"


def screen(words, rows=None):
    """Answer truthfully for these rows, or for what is offered until the test says to stop."""
    options = finder_options(*f"find {SEARCH} --preset fast --to-read a.csv {words}".split())
    screening = Screening(read_search(options), options)
    while not screening.stopping().can_stop:
        offered = screening.next(6) if rows is None else rows
        with screening.changing() as save:
            for row in offered:
                save(
                    row,
                    "yes" if row < 12 else "no",
                    "A wish" if row >= 12 else "Has <i>data" * int(row == 2),
                )
        if rows is not None:
            break
    return screening


def record(keras_mvae, words=""):
    keras_mvae(*f"find {SEARCH} --preset fast --report r.html {words}".split())
    return unescape(
        re.search("<blockquote>(.*)</blockquote>", Path("r.html").read_text("utf-8"))[1]
    )


def test_a_finished_search_leads_with_its_result(exports, keras_mvae, rendered, tmp_path):
    done = screen("--goal find_all --recall 0.7 --seed 7")
    read = len(done.decisions)
    methods = record(keras_mvae, "--recall 0.7")
    text = rendered(tmp_path / "r.html")["text"]
    included, flow = text.split("Included records")[1].split("PRISMA")
    assert "Included: 12 of 60 records." in text and "Likeliest of" not in text and read < 59
    assert [title in included for title in exports.title] == [True] * 12 + [False] * 48
    assert "Has <i>data" in included and included.count("Given as an example") == 1
    assert {step: int(n) for step, n in re.findall(r"(.+)\t(\d+)", flow)} == {
        "From scopus.csv": 40,
        "From pubmed.csv": 23,
        "Identified": 63,
        "Removed: duplicates": 2,
        "Removed: blank or unreadable": 1,
        "Left to screen": 60,
        "Screened": read,
        "Decided by being an example or a counter-example": 1,
        "Unscreened": 59 - read,
        "Excluded": read - 11,
        "Included": 12,
        "A wish": read - 11,
    }
    ours = f"keras-multimodal-zoo {version('keras-multimodal-zoo')}"
    for words in (
        f"We used {ours} (preset fast, seed 7).",
        f"The figures here come from {ours} (preset fast, seed 0).",
        f"We screened {read} records, all offered likeliest first. Another 1 took",
        f"at least 70% at 95% confidence (p = {done.stopping().p_value:.3f})",
    ):
        assert words in methods
    assert "did not establish a recall of at least 99%" in record(keras_mvae, "--recall 0.99")


def test_the_methods_say_what_two_screeners_did_and_no_more(
    exports, keras_mvae, rendered, tmp_path
):
    screen("--reviewer ana", [2, 3, 4, 12, 13, 14])
    give(pile_marks(f"review {SEARCH} --reviewer ben"), {2: "yes", 3: "no", 4: "no", 12: "no"})
    give(pile_marks(f"review {SEARCH}"), {3: "yes", 30: "no"})
    methods = record(keras_mvae)
    for words in (
        "unnamed screened 1, ana screened 6 and ben screened 4",
        "agreed on 2 of the 4 that both screened (Cohen's kappa 0.20)",  # (0.5 - 0.375) / 0.625
        "We settled 1 of 2 conflicts.",
        "We screened 6 records, all without a recorded offer",
        "included 3 and excluded 4, which left 53 unscreened, 1 of them skipped or in conflict",
        "did not establish",
    ):
        assert words in methods
    text = rendered(tmp_path / "r.html")["text"]
    assert "Texts searched\n60\nDuplicates\n2\nBlank\n1" in text and "ana: Has <i>data" in text
    alone = record(keras_mvae, "--reviewer ben --goal find_all")
    assert "Only decisions by ben" in alone and "Has &lt;" not in Path("r.html").read_text("utf-8")


def test_a_pile_that_was_read_whole_needs_no_test_or_estimate(exports, keras_mvae):
    give(pile_marks(f"review {SEARCH}"), dict.fromkeys(range(60), "no"))
    methods = record(keras_mvae)
    assert "included 0 and excluded 60, which left 0 unscreened" in methods
    assert not re.search("We used|stopping test|estimated", methods)


def test_finder_evaluation_report(reviews, keras_mvae, rendered, tmp_path):
    options = ["--label-column", "kind", "--interest-label", "bug report"]
    report = tmp_path / "r.html"
    result = keras_mvae("evaluate", reviews.model, reviews.pile, *options, "--report", report)
    page = rendered(report)
    assert result.out.splitlines()[0] in " ".join(page["text"].split())
    assert len(page["figures"]) == 2


def test_audit_report(talk, keras_sal, rendered, tmp_path):
    long_names = "Northern call centre, participant " + talk.table.speaker
    talk.table.assign(speaker=long_names).to_csv(tmp_path / "talk.csv", index=False)
    result = keras_sal(
        "audit", tmp_path / "talk.csv", "--folds", 2, "--report", tmp_path / "r.html"
    )
    page = rendered(tmp_path / "r.html")
    assert result.out.splitlines()[0] in " ".join(page["text"].split())
    assert "SAL stands for" in page["text"] and "train with SAL" not in page["text"]
    assert {f"…speaker 0{n}" for n in range(2, 9)} | {"…<i>$x^{$"} <= set(page["labels"])
    assert len(page["figures"]) == 6


def test_a_saved_models_report_is_of_that_model_alone(talk, keras_sal, rendered, tmp_path):
    keras_sal("evaluate", talk.model, talk.csv, "--report", tmp_path / "r.html")
    scored = keras_sal("predict", talk.model, talk.csv).rows
    accuracy = np.mean([row["label"] == row["prediction"] for row in scored])
    text = rendered(tmp_path / "r.html")["text"]
    assert text.startswith("How well does talk.keras do?") and "plain model" not in text
    assert f"the right label to {accuracy:.0%} of" in text


def test_intensity_report(talk, keras_sal, rendered, tmp_path):
    talk.table.assign(label=talk.table.acoustic_energy).to_csv(tmp_path / "t.csv", index=False)
    keras_sal("evaluate", tmp_path / "t.csv", "--folds", 2, "--report", tmp_path / "r.html")
    text = rendered(tmp_path / "r.html")["text"]
    assert "off by" in text and "Right sign, with zeros" in text and "does not apply" in text


@pytest.fixture
def call():
    turns = [
        ("agent", 0, 2, "Hello"),
        ("<b>caller", 2, 5, "<img src=x>"),
        ("<b>caller", 6, 8, "No"),
    ]
    timeline = pd.DataFrame(turns, columns=["speaker", "start", "end", "text"])
    chances = pd.DataFrame({"angry": [0.1, 0.7, 0.9], "happy": [0.9, 0.3, 0.1]})
    return timeline.assign(path="call.wav"), chances


@pytest.mark.media
def test_a_worst_moment_plays_its_own_sound_when_clicked(call, browser, rendered, tmp_path):
    from keras_zoo_core.media.clips import Clip
    from keras_zoo_core.media.decoding import SAMPLE_RATE, read_sound
    from tests.media.recordings import write_wav

    seconds = np.arange(8 * SAMPLE_RATE) / SAMPLE_RATE
    write_wav(
        tmp_path / "call.wav", 0.3 * np.sin(2 * np.pi * np.where(seconds < 6, 300, 700) * seconds)
    )
    timeline_report("calls", *call, tmp_path).save(tmp_path / "r.html")
    text = rendered(tmp_path / "r.html")["text"]
    assert "The lowest mean sentiment, -0.56, is that of <b>caller in call.wav" in text
    assert "-1 means surely angry, and 1 means surely happy" in text
    worst, second = browser.find_elements("css selector", "audio")
    for player in (second, worst):
        player.find_element("xpath", "ancestor::tr/td").click()
        WebDriverWait(browser, 30, 0.05).until(
            lambda _, own=player: own.get_property("currentTime")
        )
    assert second.get_property("paused")
    (tmp_path / "worst.mp3").write_bytes(base64.b64decode(worst.get_attribute("src").split(",")[1]))
    heard = read_sound(Clip(tmp_path / "worst.mp3", 0, np.inf), [])
    assert len(heard) / SAMPLE_RATE == pytest.approx(2, abs=0.1)
    assert abs(np.fft.rfft(heard, SAMPLE_RATE)).argmax() == 700


@pytest.mark.media
@pytest.mark.parametrize("form", ["intensity", "unknown labels", "nothing scored"])
def test_other_timelines_claim_only_what_is_known(call, rendered, tmp_path, form):
    timeline, chances = call
    predictions, expected = {
        "intensity": (3 - 6 * chances.angry, "file not found"),
        "unknown labels": (chances.set_axis([7, 8], axis=1), "do not count: 7, 8"),
        "nothing scored": (chances * np.nan, "No utterance could be scored"),
    }[form]
    timeline_report("calls", timeline, predictions, tmp_path).save(tmp_path / "r.html")
    text = rendered(tmp_path / "r.html")["text"]
    assert expected in text and ("Worst moments" in text) == (form == "intensity")
