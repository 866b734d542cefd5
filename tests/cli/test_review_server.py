import errno
import os
from dataclasses import asdict
from types import SimpleNamespace
from unittest import mock

import pandas as pd
import pytest

from benchmarks.speed import review_page
from keras_zoo_cli import examples
from keras_zoo_cli.mvae.marks import MarksFile
from keras_zoo_cli.mvae.review import command
from keras_zoo_cli.mvae.review.server import create_app, listen

NOTHING = {"mark": None, "note": ""}


def started(keras_mvae, *words):
    """The session and the downloads that `keras-mvae review` would serve."""
    with mock.patch.object(command, "serve") as serve:
        keras_mvae("review", *words, "--preset", "fast")
    return serve.call_args.args[:2]


def mark_all(screening, rows, answer):
    with screening.changing() as save:
        for row in rows:
            save(int(row), answer(row), source="another program")


@pytest.fixture(scope="module")
def served(tmp_path_factory, keras_mvae):
    """Rows 0 and 1 are duplicates, 2 is only alike, 3 is blank and 4 is an example."""
    folder = tmp_path_factory.mktemp("served")
    bugs, pile = examples.app_reviews()
    alike = ["Sync ends with code 0", "sync ends  with <b>code</b> 0", "Sync ends with code 137"]
    first = pd.DataFrame({"text": [*alike, " ", bugs.text.iloc[0]], "kind": "bug report"})
    bugs[:12].to_csv(folder / "bugs.csv", index=False)
    pd.concat([first, pile[:35]]).to_csv(folder / "pile.csv", index=False)
    return started(keras_mvae, folder / "bugs.csv", folder / "pile.csv", "--goal", "find_all")[0]


@pytest.fixture
def page(served):
    served.screening.path.unlink(missing_ok=True)
    downloads = {"ranked.csv": lambda path: path.write_text("the pile")}
    client = create_app(served, downloads, "secret").test_client()

    def mark(card, answer, note="", **details):
        body = {"answer": {"mark": answer, "note": note}, "was": card["answer"]}
        return client.post(f"/secret/texts/{card['row']}", json=body, **details)

    return SimpleNamespace(
        client=client,
        mark=mark,
        card=lambda row="next": client.get(f"/secret/texts/{row}").json["card"],
        progress=lambda: client.get("/secret/progress").json,
        file=lambda: MarksFile(served.screening.path),
    )


@pytest.mark.parametrize(
    "path", ["", "review.js", "texts/next", "progress", "setup", "marks", "downloads/ranked.csv"]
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
    card = page.card()
    path = f"/secret/texts/{card['row']}"
    assert page.mark(card, "yes", headers={"Origin": "http://other.invalid"}).status_code == 403
    assert page.client.post(path, data="{}").status_code == 415
    for body in [[], {"answer": NOTHING}, {"answer": "yes", "was": NOTHING}]:
        assert page.client.post(path, json=body).status_code == 400
    for answer in [("maybe", ""), ([], ""), ("yes", None)]:
        assert page.mark(card, *answer).status_code == 400
    for blank_or_absent in (3, 40, -1):
        assert page.mark(card | {"row": blank_or_absent}, "yes").status_code in (404, 405)
    assert not page.file().history
    assert page.mark(card, "yes", "a crash").json["saved"]
    assert [(mark.mark, mark.note) for mark in page.file().history] == [("yes", "a crash")]


def test_it_listens_on_loopback_only_and_names_a_port_that_is_taken():
    with listen(0) as listener:
        host, port = listener.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(ValueError, match=f"port {port}.*--port"):
            listen(port)


def test_a_mark_covers_only_duplicates_and_the_counts_are_the_reviews(page, served):
    assert "covers 1 duplicate." in page.card(0)["why"] and "covers" not in page.card(2)["why"]
    page.mark(page.card(1), "no")
    assert [page.card(row)["answer"]["mark"] for row in range(3)] == ["no", "no", None]
    assert (
        page.progress()["counts"]
        == asdict(served.review.counts)
        == {
            **{"rows": 40, "blank": 1, "duplicates": 1, "records": 38, "known": 1, "screened": 1},
            **{"included": 1, "excluded": 1, "skipped": 0, "unscreened": 36},
        }
    )


def test_another_program_is_followed_and_not_overwritten(page, served):
    card, no = page.card(), {"mark": "no", "note": ""}
    mark_all(served.screening, [card["row"]], lambda row: "no")
    assert page.mark(card, "yes").json == {"saved": False, "stands": no, "replaced": no}
    assert page.progress()["read"] == 1 and page.card()["row"] != card["row"]
    assert page.mark(card | {"answer": no}, "yes").json["saved"]
    assert page.progress()["found_at"] == [1]


def test_a_mark_that_misses_the_disk_is_reported_and_does_not_count(page, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    card = page.card()
    monkeypatch.setattr(MarksFile, "_append", fail)
    response = page.mark(card, "yes")
    assert response.status_code == 500 and os.strerror(errno.ENOSPC) in response.text
    assert page.progress()["read"] == 0 and page.card()["answer"] == NOTHING


def test_a_skipped_text_stands_in_the_way_of_stopping_until_it_is_answered(page):
    skipped = page.card()["row"]
    page.mark(page.card(skipped), "skip")
    while card := page.card():
        assert card["row"] != skipped
        page.mark(card, "yes" if ["kind", "bug report"] in card["columns"] else "no")
    assert page.progress()["skipped"] == [skipped] and not page.progress()["advice"][-1]["reached"]
    page.mark(page.card(skipped), "yes")
    assert page.progress()["advice"][-1]["answer"] == "Yes"
    assert all(mark.ticket for mark in page.file().history)


def test_the_benchmark_drives_the_real_command(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["review_page", "--quick"])
    review_page.main()
    header, _, row = capsys.readouterr().out.strip().splitlines()[-3:]
    cells = dict(zip(header.split(" | "), row.split(" | "), strict=True))
    assert cells["Texts"] == "100" and 0 < float(cells["Median mark (s)"]) < float("inf")
