import json
import os
import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pytest

from keras_mvae import plots

# Lifts the page's own ban on scripts, so that markup which got through would run.
PROBE = """<script>addEventListener("load", () => { document.body.textContent = JSON.stringify({
  title: document.title,
  text: document.body.innerText,
  tags: [...new Set([...document.querySelectorAll("main *")].map(e => e.localName))],
  first: document.querySelector("main .verdict, main h2, main img").className,
  widths: [...document.images].map(image => image.naturalWidth),
  fetched: performance.getEntriesByType("resource").length,
  overflows: document.documentElement.scrollWidth > innerWidth,
}) })</script>"""
OWN_TAGS = {"h1", "h2", "p", "div", "dl", "dt", "dd", "img", "table", "tbody", "tr", "th", "td"}


@pytest.fixture
def rendered(tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("needs chromium on the PATH")

    def render(report):
        html, policies = re.subn(
            "<meta[^>]*default-src 'none'[^>]*>", PROBE, report.read_text("utf-8")
        )
        assert policies == 1
        (tmp_path / "probed.html").write_text(html, "utf-8")
        flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
        flags += "disable-component-update disable-sync dump-dom"
        flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
        command = [browser, *(f"--{flag}" for flag in flags.split())]
        command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "probed.html").as_uri()]
        dom = subprocess.run(
            command, capture_output=True, text=True, timeout=300, check=True
        ).stdout
        page = json.loads(unescape(re.search("<body>(.*)</body>", dom, re.S)[1]))
        assert page["title"] != "ran" and set(page["tags"]) <= OWN_TAGS
        assert page["first"] == "verdict" and all(page["widths"])
        assert not page["fetched"] and not page["overflows"]
        return page

    return render


def test_find_report(reviews, rendered):
    page = rendered(reviews.report)
    matches = sum(row["prediction"] == "1" for row in reviews.found.rows)
    assert f"{matches} of the 199 texts match your 60 examples" in page["text"]
    assert "<b>bugs.csv" in page["text"] and "<script>" in page["text"]
    assert reviews.found.rows[0]["text"] in page["text"]
    assert reviews.found.rows[matches]["text"].lstrip("'") in page["text"].split("Borderline")[1]
    assert len(page["widths"]) == 2


def test_finder_evaluation_report(reviews, keras_mvae, rendered, tmp_path):
    options = [
        "--label-column",
        "kind",
        "--interest-label",
        "bug report",
        "--report",
        tmp_path / "r.html",
    ]
    result = keras_mvae("evaluate", reviews.model, reviews.pile, *options)
    page = rendered(tmp_path / "r.html")
    assert result.out.splitlines()[0] in page["text"] and len(page["widths"]) == 2


def test_audit_report(talk, keras_sal, rendered, tmp_path):
    result = keras_sal("audit", talk.csv, "--folds", 2, "--report", tmp_path / "r.html")
    page = rendered(tmp_path / "r.html")
    assert result.out.splitlines()[0] in page["text"]
    for heading in ("Label by speaker", "gives the speaker away", "h(Z)", "after SAL", "ROC"):
        assert heading in page["text"]
    assert len(page["widths"]) == 6


def test_the_histogram_counts_every_text_on_its_side_of_the_threshold():
    scores = np.array([-100.0, *np.linspace(-3, -0.01, 300), 0.01, 0.02, 2.0])
    matches, others = plots.score_distribution(scores).axes[0].containers
    assert [sum(bar.get_height() for bar in bars) for bars in (matches, others)] == [3, 301]
    assert all(bar.get_x() >= 0 for bar in matches if bar.get_height())
    assert all(bar.get_x() < 0 for bar in others if bar.get_height())


def test_the_map_keeps_distances_in_a_plane():
    latent = np.array([[0, 0, 7], [3, 0, 7], [0, 4, 7]], float)
    drawn = plots.latent_map(latent[:2], [-1, 1], latent[2:]).axes[0].collections
    other, match, example = (points.get_offsets()[0] for points in drawn)
    assert np.linalg.norm(match - other) == pytest.approx(3)
    assert np.linalg.norm(match - example) == pytest.approx(5)
