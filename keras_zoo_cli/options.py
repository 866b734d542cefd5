"""What a command was told. Each program adds fields of its own, and holds their defaults there."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

_TRAINING_OPTIONS = ("preset", "encoder_prefix", "folds", "checkpoints")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options that both programs have, named as on the command line."""

    command: str
    module: str | None = None  # where the command's function is, if not with the others
    given: frozenset[str] = frozenset()  # the names of those that were typed
    quiet: bool = False
    debug: bool = False
    model: Path | str | None = None
    table: Path | None = None
    output: Path | None = None
    report: Path | None = None
    save_model: Path | None = None
    folder: Path | None = None
    shard: tuple[int, int] = (1, 1)
    folds: int = 5
    preset: str = "default"
    encoder: str | None = None
    encoder_prefix: str | None = None
    seed: int = 0
    strategy: str | None = None
    checkpoints: Path | None = None
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quoting: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    decimal: str | None = None
    text_column: Sequence[str] | None = None
    label_column: str | None = None

    @classmethod
    def of(cls, parsed: Namespace) -> Self:
        typed = {k: v for k, v in vars(parsed).items() if v is not None and v is not False}
        return cls(**typed, given=frozenset(typed))

    @property
    def inputs(self) -> list[Path | str | None]:
        return [self.model, self.table]

    @property
    def tables_written(self) -> list[Path | None]:
        return [self.output]

    @property
    def verbose(self) -> int:
        """A model's `verbose`: progress bars are for a terminal, not for a log."""
        return int(not self.quiet and sys.stderr.isatty())

    def refuse(self, names: Iterable[str], why: str) -> None:
        """Ignoring an option would mislead. `why` goes on from the option's name."""
        for name in names:
            if name in self.given:
                raise ValueError(f"--{name.replace('_', '-')} {why}")

    def refuse_training(self, *names: str) -> None:
        self.refuse(
            (*names, *_TRAINING_OPTIONS),
            "applies to training, not to a saved model. Give it to `fit`, or leave the model out "
            "to cross-validate.",
        )

    def pass_over(self, name: str, why: str) -> None:
        """Say that a reading option means nothing for the file being read."""
        self.refuse([name], why)
