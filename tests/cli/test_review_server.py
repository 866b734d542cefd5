import errno
import os
from types import SimpleNamespace

import pytest

from keras_mvae import Review
from keras_zoo_cli import examples
from keras_zoo_cli.mvae.parser import build_parser
from keras_zoo_cli.mvae.review.marks import Mark, MarksFile
from keras_zoo_cli.mvae.review.server import create_app, listen
from keras_zoo_cli.mvae.review.session import Session
from keras_zoo_cli.mvae.search import read_search


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    bugs, pile = examples.app_reviews()
    bugs[:12].to_csv(folder / "bugs.csv", index=False)
    pile[:40].to_csv(folder / "pile.csv", index=False)
    words = ["review", str(folder / "bugs.csv"), str(folder / "pile.csv")]
    search = read_search(build_parser().parse_args(words))
    review = Review(search.examples, search.pile.documents, "find_all", "fast")
    return Session(search, review, 0.95)


@pytest.fixture
def page(served):
    served.marks.path.unlink(missing_ok=True)
    downloads = {"ranked.csv": lambda path: path.write_text("the pile")}
    client = create_app(served, downloads, "secret").test_client()

    def mark(card, answer, **details):
        body = {"mark": answer, "was": card["mark"]}
        return client.post(f"/secret/texts/{card['key']}", json=body, **details)

    return SimpleNamespace(
        client=client,
        mark=mark,
        next=lambda: client.get("/secret/texts/next").json["card"],
        progress=lambda: client.get("/secret/progress").json["progress"],
        file=lambda: MarksFile(served.marks.path),
    )


@pytest.mark.parametrize(
    "path", ["", "review.js", "texts/next", "progress", "downloads/ranked.csv"]
)
def test_reading_needs_the_secret_the_host_and_the_origin(page, path):
    def status(prefix="/secret/", **headers):
        with page.client.get(prefix + path, headers=headers) as response:
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
            assert response.headers["Cache-Control"] == "no-store"
            assert response.status_code == 200 or "secret" not in response.text
            return response.status_code

    assert status() == status(Host="127.0.0.1:81", Origin="http://127.0.0.1:81") == 200
    assert status("/") == status("/secre/") == status("/sécret/") == status("/static/") == 403
    assert status(Host="rebound.invalid") == 400
    assert status(Origin="http://localhost:81") == status(Origin="null") == 403


def test_marking_refuses_other_pages_and_malformed_requests(page):
    card = page.next()
    path = f"/secret/texts/{card['key']}"
    assert page.mark(card, "yes", headers={"Origin": "http://other.invalid"}).status_code == 403
    assert page.client.post(path, data='{"mark": "yes", "was": null}').status_code == 415
    assert page.client.post(path, json={"mark": "yes"}).status_code == 400
    assert page.mark(card, "maybe").status_code == page.mark(card, []).status_code == 400
    assert page.mark(card | {"key": "0" * 16}, "yes").status_code == 404
    assert not page.file().history
    assert page.mark(card, "yes").json == {"stands": "yes"}


def test_it_listens_on_loopback_only_and_names_a_port_that_is_taken():
    with listen(0) as listener:
        host, port = listener.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(ValueError, match=f"port {port}.*--port"):
            listen(port)


def test_another_process_is_followed_and_not_overwritten(page):
    card = page.next()
    with page.file().adding() as added:
        added.append(Mark("no", "round1.xlsx", "", card["text"]))
    assert page.mark(card, "yes").json == {"stands": "no"}
    assert page.progress()["read"] == 1 and page.next()["key"] != card["key"]
    assert page.mark(card | {"mark": "no"}, "yes").json == {"stands": "yes"}
    assert page.progress()["found_at"] == [1]


def test_a_mark_that_misses_the_disk_is_reported_and_does_not_count(page, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    card = page.next()
    monkeypatch.setattr(MarksFile, "_append", fail)
    response = page.mark(card, "yes")
    assert response.status_code == 500 and os.strerror(errno.ENOSPC) in response.text
    assert page.progress()["read"] == 0 and page.next()["key"] == card["key"]


def test_skipped_texts_come_back_and_the_end_is_reached(page):
    skipped = page.next()
    page.mark(skipped, "skip")
    while card := page.next():
        assert card["key"] != skipped["key"]
        page.mark(card, "yes" if ["kind", "bug report"] in card["columns"] else "no")
    assert not page.progress()["can_stop"] and page.progress()["skipped"] == 1
    page.client.post("/secret/unskip")
    assert (card := page.next())["key"] == skipped["key"]
    page.mark(card, "yes")
    assert page.progress()["can_stop"] and page.progress()["words"]["stop"] == "Yes"
    assert all(mark.ticket for mark in page.file().history)
