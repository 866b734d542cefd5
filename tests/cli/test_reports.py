import json
import os
import re
import shutil
import subprocess
from html import unescape

import pytest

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
    share, verdict, accepted = reviews.found.err.splitlines()[1:4]
    assert page["text"].index(share) < page["text"].index(verdict) < page["text"].index("Each dot")
    assert " of the pile" in share and accepted == f"The model accepts {matches} texts."
    assert not re.search("modalit|latent", page["text"], re.IGNORECASE)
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
    for heading in (
        "Label by speaker",
        "gives the speaker away",
        "h(Z)",
        "speakers are resampled",
        "ROC",
    ):
        assert heading in page["text"]
    assert len(page["widths"]) == 6
