"""What a keras-sal command was told."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from keras_zoo_cli.options import Options


@dataclass(frozen=True, kw_only=True)
class SentimentOptions(Options):
    speaker_column: str | None = None
    path_column: str | None = None
    modalities: Sequence[str] | None = None
    no_pretrained: bool = False
    intensity: bool = False
    word_vectors: Path | None = None
    fine_tune: str | None = None
    text: Sequence[str] = ()
    adapt: bool = False
    timeline: bool = False
    turns: Sequence[Path] = ()
    summary: Path | None = None
    acoustic: str | None = None
    visual: str | None = None
    sequences: bool = False
    speech_model: str | None = None
    language: str | None = None
    workers: int | None = None
    no_resume: bool = False
    with_text: bool = False

    @property
    def inputs(self) -> list[Path | str | None]:
        return [*super().inputs, self.word_vectors, *self.turns]

    @property
    def tables_written(self) -> list[Path | None]:
        return [*super().tables_written, self.summary]

    @property
    def source(self) -> Path:
        """The file or folder to read. Only `predict` can be given none."""
        if self.table is None:
            raise ValueError("Give a file to score, or --text.")
        return self.table

    @property
    def wants_timeline(self) -> bool:
        return bool(self.timeline or self.turns or self.summary or self.report)
