"""A page of headings, tables and figures. Everything added to it is escaped."""

import base64
import hashlib
import io
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from keras_zoo_cli.outputs import announce
from keras_zoo_core.cluster import is_chief
from keras_zoo_core.files import atomic_output
from keras_zoo_core.plots import PAGE_WIDTH, PHONE_WIDTH

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SHORT_CELL, _COLUMNS_ON_A_PHONE = 16, 3
# The only script that the page's policy lets run.
_PLAYER = """
addEventListener("click", ({ target }) => {
  const sound = target.matches("audio") ? null : target.closest("tr")?.querySelector("audio");
  if (sound) sound.paused ? sound.play() : sound.pause();
});
addEventListener("play", ({ target }) => {
  for (const other of document.querySelectorAll("audio")) if (other !== target) other.pause();
}, true);
"""


@dataclass(frozen=True)
class Markup:
    """A table's cell that is more than text. The functions below make them, and escape."""

    html: str


def coloured(text: str, colour: str) -> Markup:
    return Markup(f'<span class="dot" style="background:{escape(colour)}"></span>{escape(text)}')


def player(mp3: bytes, description: str) -> Markup:
    source = _data_address("audio/mpeg", mp3)
    return Markup(f'<audio controls aria-label="{escape(description)}" src="{source}"></audio>')


class Page:
    def __init__(self, title: str, subtitle: str) -> None:
        self.title = title
        self.parts = [_element("h1", title), _element("p", subtitle, "note")]

    def verdict(self, headline: str, *paragraphs: str) -> None:
        rest = "".join(_element("p", text) for text in paragraphs if text)
        self.parts.append(f'<div class="verdict">{_element("p", headline, "headline")}{rest}</div>')

    def key_figures(self, figures: Mapping[str, str]) -> None:
        cards = (f"<div>{_element('dt', k)}{_element('dd', v)}</div>" for k, v in figures.items())
        self.parts.append(f"<dl>{''.join(cards)}</dl>")

    def section(self, heading: str, explanation: str, tag: str = "h2") -> None:
        self.parts += [_element(tag, heading), _element("p", explanation, "note")]

    def paragraph(self, text: str) -> None:
        self.parts.append(_element("p", text))

    def quotation(self, text: str) -> None:
        self.parts.append(f"<blockquote>{_element('p', text)}</blockquote>")

    def figure(self, description: str, draw: Callable[..., Figure], *inputs: object) -> None:
        """It is drawn a second time for phones, where shrinking it would shrink its labels."""
        wide, narrow = (_svg(draw(*inputs, width=width)) for width in (PAGE_WIDTH, PHONE_WIDTH))
        self.parts.append(
            f'<picture><source media="screen and (max-width: 760px)" srcset="{narrow}">'
            f'<img alt="{escape(description)}" src="{wide}"></picture>'
        )

    def table(self, table: pd.DataFrame, folded_under: str = "") -> None:
        if table.empty:
            return
        kinds = [_kind(column) for _, column in table.items()]
        head = "".join(_element("th", *cell) for cell in zip(table.columns, kinds, strict=True))
        rows = ("".join(map(_cell, row, table.columns, kinds)) for row in table.itertuples(False))
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        is_wide = len(kinds) > _COLUMNS_ON_A_PHONE
        html = f'<table class="{"wide" * is_wide}"><thead><tr>{head}</tr></thead>{body}</table>'
        if folded_under:
            html = f"<details>{_element('summary', folded_under)}{html}</details>"
        self.parts.append(html)

    def scores(self, scores: pd.DataFrame, measures: Sequence[tuple[str, str]]) -> None:
        """A column for each model, and a row for each measure, with its name and its meaning."""
        names, meanings = zip(*measures, strict=True)
        models = {name[0].upper() + name[1:]: own.to_numpy() for name, own in scores.items()}
        self.table(pd.DataFrame({"Measure": names, **models, "What it means": meanings}))

    def save(self, path: Path) -> None:
        template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
        body = "\n".join(self.parts)
        script = f"<script>{_PLAYER}</script>" if "<audio " in body else ""
        digest = base64.b64encode(hashlib.sha256(_PLAYER.encode()).digest()).decode()
        html = template.substitute(title=escape(self.title), body=body, script=script, hash=digest)
        with atomic_output(path) as temporary:
            temporary.write_text(html, encoding="utf-8", errors="replace")

    def write(self, path: Path) -> None:
        """As a command's result: by the chief worker alone, who says so."""
        if is_chief():
            self.save(path)
            announce(path)


def _element(tag: str, text: object, kind: str = "") -> str:
    attribute = f' class="{kind}"' if kind else ' dir="auto"'
    return f"<{tag}{attribute}>{escape(str(text))}</{tag}>"


def _kind(column: pd.Series) -> str:
    if column.dtype.kind in "iuf":
        return "number"
    lines = re.sub("<span.*?</span>", "", "\n".join(map(_content, column))).split("\n")
    return "short" if max(map(len, lines)) <= _SHORT_CELL else "long"


def _cell(value: object, heading: str, kind: str) -> str:
    return f'<td dir="auto" class="{kind}" data-heading="{escape(heading)}">{_content(value)}</td>'


def _content(value: object) -> str:
    if isinstance(value, Markup):
        return value.html
    if pd.isna(value):
        return ""
    return f"{value:z.2f}" if isinstance(value, float) else escape(str(value))


def _svg(figure: Figure) -> str:
    """As SVG with real text, because a browser has fonts for far more scripts than Matplotlib."""
    picture = io.StringIO()
    with warnings.catch_warnings(), rc_context({"svg.fonttype": "none", "svg.hashsalt": "page"}):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(picture, format="svg", metadata={"Creator": None, "Date": None})
    return _data_address("image/svg+xml", _NOT_IN_XML.sub("\ufffd", picture.getvalue()).encode())


def _data_address(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
