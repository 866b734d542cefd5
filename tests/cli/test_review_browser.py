"""The whole job in a real browser, against the real command."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from keras_mvae import OneClassTextClassifier
from keras_zoo_cli import examples

PROGRAM = "import sys; from keras_zoo_cli.mvae.parser import main; sys.exit(main())"
MARKUP = " <img src=x onerror=\"document.title='ran'\"><b>&amp;"


class Reader:
    """Uses the page by its keys alone."""

    def __init__(self, driver):
        self.driver = driver

    def __getitem__(self, name):
        return self.driver.find_element("id", name).get_property("textContent")

    def run(self, script):
        return self.driver.execute_script(f"return {script}")

    def until(self, condition):
        WebDriverWait(self.driver, 120, poll_frequency=0.05).until(lambda _: condition())

    def open(self, address):
        self.driver.get(address)
        self.until(lambda: self["read"])

    def press(self, keys):
        self.driver.switch_to.active_element.send_keys(keys)
        self.until(lambda: self.run("!document.body.hasAttribute('aria-busy')"))

    def in_view(self, name):
        box = self.run(f"document.getElementById('{name}').getBoundingClientRect()")
        width, height = self.run("[innerWidth, innerHeight]")
        return (
            0 <= box["top"] < box["bottom"] <= height and 0 <= box["left"] < box["right"] <= width
        )


@pytest.fixture
def reader(tmp_path):
    if not (chromedriver := shutil.which("chromedriver")):
        pytest.skip("needs Chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    flags = ["headless", "disable-gpu", "disable-component-update", "window-size=1280,800"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.add_experimental_option("prefs", {"download.default_directory": str(tmp_path)})
    with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as driver:
        yield Reader(driver)


@contextmanager
def review_until_killed(folder):
    words = ["review", folder / "bugs.csv", folder / "pile.csv", "--preset", "fast"]
    command = [sys.executable, "-c", PROGRAM, *words, "--goal", "find_all"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            yield address
        finally:
            server.kill()


def test_the_whole_job_with_a_second_tab_and_a_kill(reader, tmp_path):
    bugs, whole = examples.app_reviews()
    whole = whole[:130].assign(text=whole.text + MARKUP)
    is_bug = dict(zip(whole.text, whole.kind == "bug report", strict=True))
    bugs[:15].to_csv(tmp_path / "bugs.csv", index=False)
    whole[:100].to_csv(tmp_path / "pile.csv", index=False)
    driver, said = reader.driver, {}

    def answer():
        text = reader["text"]
        assert text not in said
        said[text] = "yes" if is_bug[text] else "no"
        reader.press(said[text][0])

    def saved():
        lines = pd.read_json(tmp_path / "bugs.marks.jsonl", lines=True)
        return lines.drop_duplicates("text", keep="last").set_index("text").mark.dropna().to_dict()

    with review_until_killed(tmp_path) as address:
        reader.open(address)
        assert reader["text"].endswith(MARKUP) and reader["why"] and reader["nearest"]
        assert not reader.run("document.querySelector('#reader img, #text b')")
        for _ in range(3):
            answer()
            assert saved() == said
        assert reader["read"] == "3" and "%" in reader["share-note"] and reader["stop"] == "Not yet"

        mistaken = reader["text"]
        reader.press("n")
        assert reader["text"] != mistaken
        reader.press("u")
        assert reader["text"] == mistaken and saved() == said and reader["read"] == "3"
        said[mistaken] = "skip"
        reader.press("s")

        first_tab, contested = driver.current_window_handle, reader["text"]
        driver.switch_to.new_window("tab")
        reader.open(address)
        while contested not in said:
            answer()
        driver.close()
        driver.switch_to.window(first_tab)
        reader.press("n" if is_bug[contested] else "y")
        assert "in another tab" in reader["problem"] and saved() == said
        assert (
            driver.get_log("browser") == []
        )  # no script error, and nothing that the policy blocks

    unsaved = reader["text"]
    reader.press("y")
    assert "not saved" in reader["problem"] and reader["text"] == unsaved

    whole.sample(frac=1, random_state=0).to_csv(tmp_path / "pile.csv", index=False)
    with review_until_killed(tmp_path) as address:
        reader.open(address)
        assert reader["read"] == str(len(said) - 1) and "of 130" in reader["read-note"]
        answer()
        assert saved() == said

        files = [tmp_path / name for name in ("ranked.csv", "report.html", "finder.keras")]
        for file in files:
            driver.find_element("css selector", f"[data-file='{file.name}']").send_keys("\n")
            reader.until(file.exists)
        assert reader.run("performance.getEntries().map(e => e.name)") == reader.run(
            "performance.getEntries().map(e => e.name)"
            ".filter(name => !name.includes('//') || name.startsWith(location.href))"
        )

        driver.execute_cdp_cmd(
            "Emulation.setDeviceMetricsOverride",
            {"width": 340, "height": 600, "deviceScaleFactor": 1, "mobile": False},
        )
        reader.run("document.getElementById('text').append('long '.repeat(900), 'x'.repeat(300))")
        reader.run("scrollTo(0, 0)")
        assert all(map(reader.in_view, ["yes", "undo", "read", "share", "stop", "plot"]))
        assert reader.run("document.documentElement.scrollWidth <= innerWidth")

    ranked = pd.read_csv(files[0], index_col="text")
    marks = {text: mark for text, mark in said.items() if mark != "skip"}
    assert len(ranked) == 130 and ranked.your_mark[list(marks)].to_dict() == marks
    assert "Your reading" in files[1].read_text()
    new_texts = ["The camera crashes and shows an error", "I love the camera. Five stars."]
    bug, praise = OneClassTextClassifier.load(files[2]).decision_function(new_texts)
    assert bug > praise
