"""The options of keras-mvae."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from keras_zoo_cli.options import Options

SETTLED = "consensus"  # in place of a reviewer's name, on a mark that settles theirs


@dataclass(frozen=True, kw_only=True)
class FinderOptions(Options):
    interest: Path | None = None
    pile: Sequence[Path] = ()
    describe: Sequence[str] = ()
    describe_not: Sequence[str] = ()
    interest_label: str | None = None
    latitude_column: str | None = None
    longitude_column: str | None = None
    no_location: bool = False
    numeric_columns: Sequence[str] = ()
    liwc: Path | None = None
    recall: float | None = None
    examples: int = 100
    only: str | None = None
    goal: str | None = None
    marks: Path | None = None
    marked: Sequence[Path] = ()
    same_question: bool = False
    reviewer: str | None = None
    part: tuple[int, int] = (1, 1)
    to_read: Path | None = None
    count: int = 20
    port: int = 0
    for_one_file: Mapping[str, Any] = field(default_factory=dict)  # such as "pile_sheet"
    file_role: str | None = None  # set by `for_file`
    passed_over: dict[str, str | None] = field(default_factory=dict)  # shared by its copies

    @classmethod
    def of(cls, parsed: Namespace) -> Self:
        values = _with_files_settled(dict(vars(parsed)))
        own = {name: values.pop(name) for name in values.keys() - {f.name for f in fields(cls)}}
        own = {name: value for name, value in own.items() if value is not None}
        options = super().of(Namespace(**values))
        return replace(options, for_one_file=own, given=options.given | own.keys())

    @property
    def inputs(self) -> list[Path | str | None]:
        return [*super().inputs, self.interest, *self.pile, self.liwc, *self.marked]

    @property
    def tables_written(self) -> list[Path | None]:
        return [self.output, self.to_read]

    @property
    def offers_texts(self) -> bool:
        return self.command == "review" or self.to_read is not None

    @property
    def for_model(self) -> dict[str, Any]:
        """The parameters of a `OneClassTextClassifier` or a `Review`."""
        return {
            "preset": self.preset,
            "encoder": self.encoder,
            "encoder_prefix": self.encoder_prefix,
            "recall": self.recall,
            "numeric_columns": self.numeric_columns or None,
            "liwc": self.liwc,
            "random_state": self.seed,
            "strategy": self.strategy,
            "verbose": self.verbose,
        }

    @property
    def descriptions(self) -> dict[str, Any]:
        return {"description": self.describe or None, "description_not": self.describe_not or None}

    def for_file(self, role: str) -> Self:
        """These options, with those given for one file alone in place of the general ones."""
        own = {
            name.removeprefix(f"{role}_"): value
            for name, value in self.for_one_file.items()
            if name.startswith(role)
        }
        for name in own.keys() & self.given:
            self._leave_to_other_file(name, role, "is overruled for each file. Leave it out.")
        return replace(self, **own, file_role=role, given=self.given | own.keys())

    def pass_over(self, name: str, why: str) -> None:
        self.refuse({f"{self.file_role}_{name}"}, why)
        self._leave_to_other_file(name, self.file_role, why)

    def _leave_to_other_file(self, name: str, role: str | None, why: str) -> None:
        """An option that is given for both files need be of use to only one."""
        if not (self.interest and self.pile) or self.passed_over.setdefault(name, role) != role:
            self.refuse([name], why)


def _with_files_settled(values: dict[str, Any]) -> dict[str, Any]:
    """A lone file is the pile, except beside --pile."""
    if "first_pile" not in values:
        return values
    interest, first, others = values["interest"], values.pop("first_pile"), values["pile"] or []
    if first is None and interest and others and values["describe"]:
        raise ValueError(
            f"{interest} could be the examples or a part of the pile. If it is the examples, put "
            "one pile right after it. If not, give it with --pile too."
        )
    if first is None and not others:
        interest, first = None, interest
    needs_question = values["command"] != "sort"
    if not (first or others) or (needs_question and not (interest or values["describe"])):
        raise ValueError("Give a file of examples and a pile, or --describe and a pile.")
    return values | {"interest": interest, "pile": [first, *others] if first else others}
