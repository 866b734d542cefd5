"""Every report in a real browser, on a phone and on a desktop."""

import base64
import os
import re
import shutil
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from keras_zoo_cli.reports.timeline import timeline_report

OWN_TAGS = """h1 h2 h3 p div dl dt dd picture source img table thead tbody tr th td span audio
    details summary blockquote"""
JARGON = r"Cram|h\(Z\)|brier|acc\d|\bnan\b|\bNone\b|modalit|latent|[a-z]_(zeros|split)"
# A figure is an image, so its labels are measured in a copy of the same size.
MEASURE = """
const box = (e) => ["left", "top", "right", "bottom"].map((s) => e.getBoundingClientRect()[s]);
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
    assert {f"…{name}" for name in talk.table.speaker} <= set(page["labels"])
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
    assert "the lowest mean sentiment is -0.56: that of <b>caller in call.wav" in text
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
