"""A page of headings, tables and figures. Everything added to it is escaped."""

import base64
import io
import re
import warnings
from collections.abc import Mapping
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from keras_zoo_cli.outputs import announce
from keras_zoo_core.cluster import is_chief
from keras_zoo_core.files import atomic_output

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Page:
    def __init__(self, title: str, subtitle: str) -> None:
        self.title = title
        self.parts = [_element("h1", title), _element("p", subtitle, "note")]

    def verdict(self, text: str, headline: str = "") -> None:
        lead = _element("p", headline, "headline") if headline else ""
        self.parts.append(f'<div class="verdict">{lead}{_element("p", text)}</div>')

    def key_figures(self, figures: Mapping[str, str]) -> None:
        cards = (f"<div>{_element('dt', k)}{_element('dd', v)}</div>" for k, v in figures.items())
        self.parts.append(f"<dl>{''.join(cards)}</dl>")

    def section(self, heading: str, explanation: str) -> None:
        self.parts += [_element("h2", heading), _element("p", explanation, "note")]

    def figures(self, figures: Mapping[str, Figure]) -> None:
        """Side by side, each with its description for those who cannot see it."""
        images = (f'<img alt="{escape(alt)}" src="{_embedded(f)}">' for alt, f in figures.items())
        self.parts.append(f'<div class="figures">{"".join(images)}</div>')

    def table(self, table: pd.DataFrame) -> None:
        kinds = ["number" if dtype.kind in "iuf" else "" for dtype in table.dtypes]
        head = "".join(_element("th", *cell) for cell in zip(table.columns, kinds, strict=True))
        rows = (
            "".join(_element("td", _shown(v), kind) for v, kind in zip(row, kinds, strict=True))
            for row in table.itertuples(index=False)
        )
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        self.parts.append(f'<div class="scroll"><table><tr>{head}</tr>{body}</table></div>')

    def save(self, path: Path) -> None:
        template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
        html = template.substitute(title=escape(self.title), body="\n".join(self.parts))
        with atomic_output(path) as temporary:
            temporary.write_text(html, encoding="utf-8", errors="replace")

    def write(self, path: Path) -> None:
        """As a command's result: by the chief worker alone, who says so."""
        if is_chief():
            self.save(path)
            announce(path)


def _element(tag: str, text: Any, kind: str = "") -> str:
    attribute = f' class="{kind}"' if kind else ' dir="auto"'
    return f"<{tag}{attribute}>{escape(str(text))}</{tag}>"


def _shown(value: Any) -> Any:
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:.3f}"
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else value


def _embedded(figure: Figure) -> str:
    """As SVG with real text, because a browser has fonts for far more scripts than Matplotlib."""
    picture = io.StringIO()
    with warnings.catch_warnings(), rc_context({"svg.fonttype": "none", "svg.hashsalt": "page"}):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(picture, format="svg", metadata={"Creator": None, "Date": None})
    drawing = _NOT_IN_XML.sub("\ufffd", picture.getvalue()).encode()
    return f"data:image/svg+xml;base64,{base64.b64encode(drawing).decode()}"
