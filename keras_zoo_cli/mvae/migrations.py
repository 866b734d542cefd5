"""What version 0.2.0 wrote. Its marks files need nothing, since format 2 only adds fields."""

from pathlib import Path

import pandas as pd

from keras_zoo_cli.mvae.marks import NO, YES, Mark


def marks_written(rows: pd.DataFrame) -> list[str | None]:
    """What we put into `your_mark` of a ranked table that has no `review_id`.

    That had guesses for near-copies too, so only what differs from it is surely the user's. A
    marked row's score was a whole number, beyond those of all the others.
    """
    names = [name for name in rows if name.removeprefix("model_") == "score"]
    if not names or "probability" not in rows:
        return [None] * len(rows)
    scores = pd.to_numeric(rows[names[-1]], errors="coerce")
    return [(YES if score > 0 else NO) if score % 1 == 0 and score else None for score in scores]


def has_source(mark: Mark, source: str) -> bool:
    """A mark that names no question names its sheet without the folder."""
    return mark.source == (source if mark.question else Path(source).name)
