"""keras-mvae review."""

from functools import partial
from pathlib import Path

from keras_zoo_cli.mvae.findings import Findings
from keras_zoo_cli.mvae.options import FinderOptions
from keras_zoo_cli.mvae.review.server import listen, serve
from keras_zoo_cli.mvae.review.session import Session
from keras_zoo_cli.mvae.screening import Screening
from keras_zoo_cli.mvae.search import read_search
from keras_zoo_cli.running import tensorflow_session
from keras_zoo_core.tables import write_table

_DOWNLOADS = "included.ris ranked.ris ranked.xlsx ranked.csv report.html finder.keras"


def review(options: FinderOptions) -> None:
    if options.strategy == "multi_worker":
        raise ValueError("The review page runs on one machine. Leave --strategy multi_worker out.")
    search = read_search(options)
    search.pile.warn_of_problems()
    with listen(options.port) as listener, tensorflow_session(options):
        screening = Screening(search, options)
        downloads = dict.fromkeys(_DOWNLOADS.split(), partial(_download, screening))
        serve(Session(screening), downloads, listener)


def _download(screening: Screening, path: Path) -> None:
    found = Findings(screening)
    if path.suffix == ".keras":
        found.model.save(path)
    elif path.suffix == ".html":
        from keras_zoo_cli.reports.finder import find_report

        find_report(found).save(path)
    else:
        write_table(path, [found.ranked(path, "included" if path.stem == "included" else None)])
