"""Lists the benchmarks, with the time and the data that each needs."""

import ast
import re
from pathlib import Path

FOLDER = Path(__file__).parent
_HOW = """Run one with `python -m NAME`. Each takes --help, and --quick for a tiny size.
KERAS_ZOO_DATA names the folder of the data, and KERAS_ZOO_PEERS a Python with the bench extra.
ASReview cannot be installed beside this project. For it, run `make asreview` and set
KERAS_ZOO_PEERS to "$PWD/.venv/asreview/bin/python".
"""


def benchmarks() -> dict[str, list[str]]:
    """Each module's summary, time and data, from its docstring. Nothing is imported."""
    found = {}
    for path in sorted(FOLDER.rglob("*.py")):
        docstring = ast.get_docstring(ast.parse(path.read_text(encoding="utf-8"))) or ""
        if needs := re.findall(r"^(?:Time|Data): .*", docstring, re.MULTILINE):
            name = ".".join(path.relative_to(FOLDER.parent).with_suffix("").parts)
            found[name] = [docstring.splitlines()[0], *needs]
    return found


if __name__ == "__main__":
    print(_HOW)
    for name, lines in benchmarks().items():
        print(name, *lines, sep="\n    ")
