"""The review page in a real browser, driven by its keys, on a phone held either way."""

import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait
from werkzeug.serving import make_server

from keras_mvae import OneClassTextClassifier, Review
from keras_zoo_cli import examples
from keras_zoo_cli.mvae.review.server import create_app
from tests.cli.test_review_server import mark_all, started

PROGRAM = "import sys; from keras_zoo_cli.mvae.parser import main; sys.exit(main())"
UPRIGHT, SIDEWAYS, DESKTOP = (390, 720), (844, 390), (1280, 800)
GLANCE_SECONDS = 0.4
MARKUP = " <img src=x onerror=\"document.title='ran'\">"
QUESTION = (
    f"trials of balance training for {'older people who live at home, ' * 12}to prevent falls"
)
ARABIC = "WHO توصي بتمارين التوازن لكبار السن"
PAPER = {
    "title": "Balance training &amp; falls <i>in vivo</i>",
    "abstract": (
        f"<h4>Aim</h4>Balance at 10<sup>6</sup> steps, for p<0.05 and n>3.{MARKUP}\n"
        f"Second line. RESULTS: Fewer falls &amp; <i>better balance</i>.\n{ARABIC}\n"
        "توازن is the word for balance"
    ),
    "authors": "Silva, A.; Chen, B.",
    "year": "2021",
    "doi": "https://doi.org/10.5555/made#1",
}


class Reader:
    """Uses the page by its keys alone."""

    def __init__(self, driver):
        self.driver = driver

    def __getitem__(self, name):
        """The text that is displayed."""
        return self.each(f"#{name}", "checkVisibility() ? e.innerText : ''")[0]

    def run(self, script):
        return self.driver.execute_script(f"return {script}")

    def each(self, selector, what="textContent"):
        return self.run(f"[...document.querySelectorAll({selector!r})].map(e => e.{what})")

    def until(self, condition):
        WebDriverWait(self.driver, 120, poll_frequency=0.05).until(lambda _: condition())

    def settle(self):
        self.until(lambda: not self.each("[aria-busy]") and self.each("#screened") != [""])

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def open(self, address):
        self.driver.get(address)
        self.settle()

    def press(self, *keys):
        for key in keys:
            ActionChains(self.driver).send_keys(key).perform()
            self.settle()

    def answer(self, key):
        """Look at the text, press `key`, and return the text."""
        self.run("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        time.sleep(GLANCE_SECONDS)
        seen = self["record"]
        self.press(key)
        return seen

    def tab_to(self, selector):
        for _ in range(30):
            if self.run(f"document.activeElement.matches({selector!r})"):
                return
            ActionChains(self.driver).send_keys(Keys.TAB).perform()
        pytest.fail(f"Tab does not reach {selector}")

    def reopen(self, search):
        self.press("m", search, Keys.TAB, Keys.TAB, Keys.ENTER)

    def in_view(self, selector):
        """Whether the element's middle is on screen, with nothing over it."""
        return self.run(
            "(e => (box => e.contains(document.elementFromPoint("
            "box.x + box.width / 2, box.y + box.height / 2)))(e.getBoundingClientRect()))"
            f"(document.querySelector({selector!r}))"
        )

    @contextmanager
    def other_tab(self):
        first, address = self.driver.current_window_handle, self.driver.current_url
        self.driver.switch_to.new_window("tab")
        self.open(address)
        yield
        self.driver.close()
        self.driver.switch_to.window(first)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (chromedriver := shutil.which("chromedriver")):
        pytest.skip("needs Chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    for flag in ["headless", "disable-gpu", "disable-component-update"]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    saved = tmp_path_factory.mktemp("downloads")
    options.add_experimental_option("prefs", {"download.default_directory": str(saved)})
    with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as driver:
        reader = Reader(driver)
        reader.downloads = saved
        yield reader


@pytest.fixture(params=[UPRIGHT, SIDEWAYS], ids=["390x720", "844x390"])
def reader(browser, request):
    browser.resize(*request.param)
    browser.driver.get_log("browser")
    yield browser
    assert browser.driver.get_log("browser") == []  # no script error, and nothing that is blocked


@pytest.fixture(scope="module")
def site():
    """Serves a session, and returns its address."""
    apps = {}
    server = make_server("127.0.0.1", 0, lambda *request: apps["current"](*request), threaded=True)
    threading.Thread(target=server.serve_forever).start()

    def serve(session, downloads):
        secret = f"secret{time.monotonic_ns()}"
        apps["current"] = create_app(session, downloads, secret)
        return f"http://127.0.0.1:{server.port}/{secret}/"

    yield serve
    server.shutdown()


@pytest.fixture(scope="module")
def library(tmp_path_factory, keras_mvae):
    """70 made-up records, a duplicate and a blank row. Those about balance are the matches."""
    folder = tmp_path_factory.mktemp("library")
    topics = [
        "Balance training",
        "Soil tariffs",
        "Glacier sonar",
        "Yeast enzymes",
        "Lichen ledgers",
    ]
    papers = [
        {"title": f"{topic}, study {number}", "abstract": f"We report on {topic.lower()}."}
        for number, topic in enumerate((topics * 14)[1:], 1)
    ]
    pd.DataFrame([PAPER, *papers, papers[0], {"year": 1999}]).to_csv(
        folder / "pile.csv", index=False
    )
    words = ["--describe", QUESTION, "--describe-not", "studies of mice", folder / "pile.csv"]
    sessions = {}

    def session(*options):
        if options not in sessions:
            sessions[options] = started(keras_mvae, *words, "--marks", folder / "m.jsonl", *options)
        return sessions[options]

    session.path = folder / "m.jsonl"
    return session


@pytest.fixture
def begin(library, site, reader):
    """Opens the page on a review without marks, after `prepare` has seen its screening."""
    library.path.unlink(missing_ok=True)

    def open_page(*options, prepare=lambda screening: None):
        session, downloads = library(*options or ("--goal", "find_all"))
        session.screening.refresh()
        prepare(session.screening)
        session.review.wait()
        reader.open(site(session, downloads))
        return session.screening

    return open_page


def truthfully(screening, count=70, skip=0):
    """Skip `skip` texts, and then mark `count`."""
    texts = screening.pile.documents["text"]
    mark_all(screening, screening.next(skip), lambda row: "skip")
    mark_all(
        screening,
        screening.next(count),
        lambda row: "yes" if "Balance" in texts.iloc[row] else "no",
    )


def marks(screening):
    return [(mark.mark, mark.note) for mark in screening.decisions.values()]


def test_tab_leaves_each_answer_and_enter_presses_it(reader, begin):
    screening = begin()
    for button in ["yes", "no", "skip"]:
        reader.tab_to(f"#{button}")
        assert reader.in_view(f"#{button}") and reader.in_view("#title")
        reader.answer(Keys.ENTER)
    assert marks(screening) == [("yes", ""), ("no", ""), ("skip", "")]
    reader.press(Keys.TAB, Keys.ENTER)
    assert marks(screening) == [("yes", ""), ("no", "")]
    reader.tab_to("#show-results")


def test_nothing_unseen_is_marked(reader, begin):
    screening = begin()
    reader.run("new MutationObserver(() => window.shown = Date.now())"
               ".observe(document.getElementById('title'), {childList: true})")  # fmt: skip
    reader.answer("y")

    def press_after(seconds):  # The key carries its own time, so a busy machine changes nothing.
        key = {"type": "keyDown", "key": "n", "timestamp": reader.run("shown") / 1000 + seconds}
        reader.driver.execute_cdp_cmd("Input.dispatchKeyEvent", key)
        reader.settle()

    press_after(0.05)
    assert len(marks(screening)) == 1 and "Not marked" in reader["status"]
    press_after(30)
    assert len(marks(screening)) == 2

    reader.press("r")
    assert not reader.answer("n") and len(marks(screening)) == 2 and reader.in_view("#title")
    reader.run("document.getElementById('reason').style.minHeight = '200vh'")
    reader.press(Keys.END)
    reader.until(
        lambda: reader.run("document.getElementById('record').getBoundingClientRect().bottom < 0")
    )
    reader.answer("n")
    assert len(marks(screening)) == 2
    reader.until(lambda: reader.in_view("#title"))
    reader.answer("n")
    assert len(marks(screening)) == 3


def test_undo_restores_what_was_there_even_after_a_reload(reader, begin):
    screening = begin()
    first = reader.answer("y")
    for key in "yn":  # The same answer again is no change, and so nothing to take back.
        reader.reopen("")
        assert reader.answer(key) == first
    reader.driver.refresh()
    reader.settle()
    reader.press("u")
    assert marks(screening) == [("yes", "")] and "marked “yes” again" in reader["status"]
    reader.press("u")
    assert marks(screening) == [] and reader["status"] == "Took back “yes”."
    assert reader["record"] == first


def test_tabs_do_not_overrule_each_other_but_an_answer_beats_a_skip(reader, begin):
    screening = begin()
    with reader.other_tab():
        skipped = reader.answer("s")
    assert reader.answer("y") == skipped and marks(screening) == [("yes", "")]
    with reader.other_tab():
        reader.press("u")
        assert marks(screening) == [("yes", "")] and "nothing to undo" in reader["status"]
        reader.reopen("")
        reader.answer("n")
    reader.press("u")
    assert marks(screening) == [("no", "")] and "Not undone" in reader["problem"]

    mark_all(screening, list(screening.decisions), lambda row: "yes")
    reader.press("a", "mice", Keys.ENTER)
    reader.answer("s")
    assert marks(screening) == [("yes", "")] and "another tab" in reader["problem"]
    assert reader.each("#note", "value") == ["mice"] and reader["record"] == skipped


def test_any_mark_is_found_by_its_text_or_note_and_can_be_left_as_it_is(reader, begin):
    screening = begin()
    reader.press("a", "any sun", Keys.ENTER)  # Each of these letters is a shortcut elsewhere.
    first = reader.answer("n")
    assert marks(screening) == [("no", "any sun")] and reader.each("#note", "value") == [""]
    truthfully(screening, 59)
    before = marks(screening)
    reader.press("m")
    assert len(reader.each("#marks li")) == 50 and "of 60 marks" in reader["marks-note"]
    reader.press("GLACIER study")
    assert {"Glacier"} == {start.split()[0] for start in reader.each("#marks .start")}
    reader.press(Keys.BACKSPACE * 13, "sun", Keys.TAB, Keys.TAB, Keys.ENTER)
    assert reader["record"] == first and reader.each("#note", "value") == ["any sun"]
    assert reader.in_view("#cancel")
    reader.press(Keys.ESCAPE)
    assert reader["record"] != first and not reader["detour"] and marks(screening) == before
    assert reader.each("#notes option", "value") == ["any sun"]


def test_skipped_texts_stay_in_sight_and_a_pile_read_whole_has_no_range(reader, begin):
    screening = begin(prepare=lambda screening: truthfully(screening, skip=2))
    assert (
        reader["end-title"] == "Only 2 skipped texts are left" and "2 skipped" in reader["glance"]
    )
    reader.tab_to("#end-action")
    reader.press(Keys.ENTER)
    mark_all(screening, screening.review.skipped, lambda row: None)  # as another program may
    for _ in range(2):
        reader.answer("y" if "Balance" in reader["title"] else "n")
        assert not reader["problem"]
    assert reader["end-title"] == "There is nothing left to read"
    reader.press("r")
    assert "Every text has been read" in reader["advice"] and "Not yet" not in reader["advice"]
    assert reader["share-note"] == "counted in full" and reader["share"] == f"{14 / 71:.1%}"
    assert reader.each(".tally li") == ["14 included", "56 excluded", "0 unscreened"]
    assert reader["left-out"] == "From 72 rows, with 1 duplicate and 1 blank."


def test_a_record_reads_as_it_was_published_and_so_does_the_whole_question(reader, begin):
    begin(prepare=lambda screening: mark_all(screening, [0], lambda row: "skip"))
    reader.reopen("")
    assert reader["title"] == "Balance training & falls in vivo"
    assert reader["byline"] == "Silva, A.; Chen, B. · 2021 · doi:10.5555/made#1"
    assert reader.each("#byline a", "href") == ["https://doi.org/10.5555/made%231"]
    tops = reader.each("#title, #byline, #text p", "getBoundingClientRect().top")
    assert tops == sorted(set(tops))
    assert reader.each("#text p") == [
        "Aim",
        f"Balance at 106 steps, for p<0.05 and n>3.{MARKUP}",
        "Second line.",
        "RESULTS: Fewer falls & better balance.",
        ARABIC,
        "توازن is the word for balance",
    ]
    assert reader.each("#text p", "dir") == ["ltr"] * 4 + ["rtl", "ltr"]
    assert reader.each("#text :is(sup, i, img)") == ["6", "better balance"]
    highlighted = {word.lower() for word in reader.each("mark, #words bdi")}
    assert highlighted and not highlighted & {"amp", "i", "sup", "h4"}
    reader.press("q")
    assert QUESTION in reader["question-view"] and "studies of mice" in reader["question-view"]
    assert reader.each("#question-view", "scrollWidth") == reader.each(
        "#question-view", "clientWidth"
    )


def test_can_i_stop_says_what_more_marks_would_buy(reader, begin):
    said = []
    for count in (0, 65):
        begin("--goal", "classify", prepare=lambda screening, n=count: truthfully(screening, n))
        reader.press("r")
        said.append(reader["advice"])
    assert "20 more marks would put about" in said[0] and "5 more marks would put about" in said[1]


def test_the_results_are_in_reach_and_tell_the_estimate_from_the_guarantee(
    reader, begin, monkeypatch
):
    monkeypatch.setattr(Review, "encoded", 0.25)
    screening = begin(prepare=lambda screening: truthfully(screening, 8))
    assert "Encoding the texts: 25%" in reader["glance"] and reader.in_view("#glance")
    monkeypatch.undo()
    reader.until(lambda: "Encoding" not in reader["glance"])

    reader.tab_to("#show-results")
    reader.press(Keys.ENTER)
    assert reader.in_view("#screened") and reader.in_view("#advice")
    estimate, guarantee = reader.each("#advice div")
    assert "estimate" in estimate and "You have probably found" in estimate
    assert "guarantee" in guarantee and f" {screening.stopping().more_to_read} more" in guarantee
    assert reader.run("document.documentElement.scrollWidth <= innerWidth")
    reader.tab_to("[name='finder.keras']")
    assert reader.in_view("[name='finder.keras']")
    reader.tab_to("[name='included.ris']")
    reader.press(Keys.ENTER)
    reader.until((saved := reader.downloads / "included.ris").exists)
    assert saved.read_text().count("ER  -") == screening.review.counts.included > 0
    saved.unlink()


def test_two_reviewers_work_unseen_and_the_page_settles_their_conflict(reader, begin):
    begin("--reviewer", "anouk")
    reader.press("a", "too young", Keys.ENTER)
    contested = reader.answer("n")
    begin("--reviewer", "bo")
    assert reader["reviewer"] == "bo" and reader["glance"].startswith("0 of 70")
    reader.press("m")
    assert "anouk" not in reader.driver.page_source and "too young" not in reader.driver.page_source
    reader.press(Keys.ESCAPE)
    assert reader.answer("y") == contested

    joint = begin("--goal", "find_all")
    assert reader["record"] == contested and reader.in_view("#conflict")
    assert reader.each("#votes li") == ["no anouk: too young", "yes bo"]
    assert "1 conflict" in reader["glance"] and "skipped" not in reader["glance"]
    assert reader.each("#kappas li") == ["anouk and bo agree on 0 of 1. Cohen's kappa is 0.00."]
    reader.answer("y")
    assert not joint.conflicts and joint.review.counts.included == 1
    reader.press("u")
    assert len(joint.conflicts) == 1 and reader["conflict"]


def test_the_end_of_a_shared_part_is_not_the_end_of_the_pile(reader, begin):
    screening = begin("--part", "1/2", "--goal", "find_all", prepare=truthfully)
    assert reader["reviewer"] == "part 1 of 2" and reader["end-title"] == "You have read your part"
    assert reader["end-note"].startswith(f"{70 - len(screening.decisions)} records are left")
    assert "In part 1 of 2" in reader.each("#advice div")[-1]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_view_passes_axe(reader, begin, scheme):
    if not (axe := os.environ.get("KERAS_ZOO_AXE")):
        pytest.skip("set KERAS_ZOO_AXE to axe.min.js of npm's axe-core")
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    reader.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    if scheme == "dark" and reader.run("innerWidth") == SIDEWAYS[0]:
        reader.resize(*DESKTOP)

    def violations():
        return reader.run(
            "axe.run({resultTypes: ['violations']}).then(found => found.violations"
            ".map(rule => [rule.id, rule.nodes.map(node => node.html)]))"
        )

    begin(prepare=lambda screening: truthfully(screening, 20, skip=1))
    reader.driver.execute_script(Path(axe).read_text())
    reader.reopen("vivo")
    assert violations() == []
    for view in "rqm":
        reader.press(view)
        assert violations() == []
    reader.run("document.getElementById('search').before(document.createElement('button'))")
    assert [rule for rule, _ in violations()] == ["button-name"]


def test_the_whole_job_with_the_real_command_and_a_kill(browser, site, keras_mvae, tmp_path):
    bugs, whole = examples.app_reviews()
    is_bug = dict(zip(whole.text, whole.kind == "bug report", strict=True))
    bugs[:15].to_csv(tmp_path / "bugs.csv", index=False)
    whole[:100].to_csv(tmp_path / "pile.csv", index=False)
    words = [tmp_path / "bugs.csv", tmp_path / "pile.csv", "--goal", "find_all"]
    reader, said = browser, {}
    reader.resize(*DESKTOP)

    def answer():
        assert (text := reader["text"]) not in said
        said[text] = "yes" if is_bug[text] else "no"
        reader.answer(said[text][0])
        lines = pd.read_json(tmp_path / "bugs.marks.jsonl", lines=True).dropna(subset="mark")
        assert dict(zip(lines.text, lines.mark, strict=True)) == said

    command = [sys.executable, "-c", PROGRAM, "review", *words, "--preset", "fast"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            reader.open(server.stdout.readline().strip())
            for _ in range(3):
                answer()
        finally:
            server.kill()
    assert reader["screened"] == "3" and all(map(reader.in_view, ["#text", "#advice", "#plot"]))
    assert reader.answer("y") == reader["record"] and "not saved" in reader["problem"]

    whole[:130].sample(frac=1, random_state=0).to_csv(tmp_path / "pile.csv", index=False)
    reader.open(site(*started(keras_mvae, *words)))
    assert reader["screened"] == "3" and reader["screened-note"] == "of 130 records"
    answer()
    files = [reader.downloads / name for name in ("ranked.csv", "report.html", "finder.keras")]
    for file in files:
        reader.tab_to(f"[name='{file.name}']")
        reader.press(Keys.ENTER)
        reader.until(file.exists)
    requested = reader.run("performance.getEntriesByType('resource').map(e => e.name)")
    assert requested and all(name.startswith(reader.driver.current_url) for name in requested)

    ranked = pd.read_csv(files[0], index_col="text")
    assert len(ranked) == 130 and ranked.your_mark.dropna().to_dict() == said
    assert next(text for text in said if is_bug[text]) in files[1].read_text()
    new_texts = ["The camera crashes and shows an error", "I love the camera. Five stars."]
    bug, praise = OneClassTextClassifier.load(files[2]).decision_function(new_texts)
    assert bug > praise
