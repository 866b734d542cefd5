"""The web server of the review page. Only the holder of its address, on this machine, gets in."""

import io
import logging
import os
import secrets
import socket
import threading
from collections.abc import Callable, Mapping
from pathlib import Path

import flask
import waitress
from werkzeug.exceptions import HTTPException

from keras_zoo_cli.mvae.marks import ANSWERS
from keras_zoo_cli.mvae.review.session import Answer, Json, Session
from keras_zoo_core.files import scratch_folder

log = logging.getLogger(__name__)

Downloads = Mapping[str, Callable[[Path], None]]  # for each file name, what writes that file

LOOPBACK = "127.0.0.1"
_LARGEST_REQUEST = 1_000_000
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(session: Session, downloads: Downloads, secret: str) -> flask.Flask:
    # The secret is in the path, not in a cookie: browsers send cookies to every port of a host,
    # and so to other users' servers.
    app = flask.Flask(__name__, static_url_path=f"/{secret}")
    app.config.update(TRUSTED_HOSTS=[LOOPBACK, "localhost"], MAX_CONTENT_LENGTH=_LARGEST_REQUEST)
    request = flask.request
    preparing = threading.Lock()  # Matplotlib draws one figure at a time.

    @app.before_request
    def admit() -> None:
        is_own_page = request.origin in (None, f"http://{request.host}")
        given = request.path.split("/")[1]
        if not (secrets.compare_digest(given.encode(), secret.encode()) and is_own_page):
            flask.abort(403, "Open the whole address that keras-mvae review printed this time.")

    @app.after_request
    def protect(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(Exception)
    def explain(error: Exception) -> flask.Response:
        if isinstance(error, HTTPException):
            return flask.Response(error.description, error.code, mimetype="text/plain")
        log.error("The page's request failed: %s", error)
        return flask.Response(str(error), 500, mimetype="text/plain")

    @app.get(f"/{secret}/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get(f"/{secret}/setup")
    def setup() -> Json:
        return session.setup() | {"downloads": list(downloads)}

    @app.get(f"/{secret}/progress")
    def progress() -> Json:
        return session.progress()

    @app.get(f"/{secret}/marks")
    def marks() -> Json:
        ask = request.args.get
        return session.marks(ask("search", ""), ask("only", ""), ask("count", 0, type=int))

    @app.get(f"/{secret}/texts/next")
    def next_text() -> Json:
        return {"card": session.next_card()}

    @app.get(f"/{secret}/texts/<int:row>")
    def text(row: int) -> Json:
        return {"card": session.card(known(row))}

    @app.post(f"/{secret}/texts/<int:row>")
    def mark(row: int) -> Json:
        return session.mark(known(row), sent("answer"), sent("was"))

    @app.get(f"/{secret}/downloads/<name>")
    def download(name: str) -> flask.Response:
        if name not in downloads:
            flask.abort(404, "There is no such download.")
        session.screening.refresh()
        session.review.wait(encoding=False)
        with preparing, scratch_folder() as folder:
            downloads[name](folder / name)
            content = io.BytesIO((folder / name).read_bytes())
        return flask.send_file(content, as_attachment=True, download_name=name)

    def known(row: int) -> int:
        return row if row in session else flask.abort(404, "That text is not in the pile.")

    def sent(name: str) -> Answer:
        body = request.get_json()
        match isinstance(body, dict) and body.get(name):
            case {"mark": mark, "note": str(note)} if mark in ANSWERS:
                return Answer(mark, note)
        flask.abort(400, f'"{name}" needs a "note", and a "mark" of "yes", "no", "skip" or null.')

    return app


def listen(port: int) -> socket.socket:
    """Take a port, or with 0 any free one, before the slow work begins."""
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise ValueError(
            f"Cannot use port {port}: {os.strerror(error.errno or 0)}. Choose another with --port."
        ) from error


def serve(session: Session, downloads: Downloads, listener: socket.socket) -> None:
    """Print the address, and answer until interrupted."""
    secret = secrets.token_hex(16)
    server = waitress.create_server(
        create_app(session, downloads, secret),
        sockets=[listener],
        max_request_body_size=_LARGEST_REQUEST,
    )
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A short queue is no news.
    log.info(
        "Open this address in a browser. Each mark is saved at once in %s. Ctrl-C here stops.",
        session.screening.path,
    )
    print(f"http://{LOOPBACK}:{listener.getsockname()[1]}/{secret}/", flush=True)
    server.run()
    log.info("Stopped. Your marks are saved, and the same command goes on from here.")
