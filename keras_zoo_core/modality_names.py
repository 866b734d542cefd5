"""Which columns of a table of utterances belong to which modality, going by their names."""

import re
from collections.abc import Iterable, Sequence

USUAL_MODALITIES = ("acoustic", "visual", "verbal")
# Columns that begin with one of these describe the row or its label. A model that learned from
# them would seem to work, and fail on rows that nobody has rated.
_BOOKKEEPING = re.compile(
    r"(label|class|target|y|gold|true|truth|sentiment|emotion|polarity|valence|arousal|dominance"
    r"|intensity|score|rating|star|vote|annotation|annotator|rater|coder|judge|worker|human"
    r"|pred|predicted|prediction|prob|proba|probability|confidence|agreement|mean|avg|majority"
    r"|speaker|subject|participant|session|group|clip|utterance|segment|file|source|text"
    r"|start|end|time|date|duration|id|index|row|fold|split|weight|sample|is|has|n|num)s?\d*",
    re.IGNORECASE,
)
_IDENTIFIER = re.compile(r".*_(id|index|number|label|start|end)", re.IGNORECASE)
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_RESERVED = ("transformer", "fine_tuned")  # the accurate preset's inputs


def modality_columns(
    columns: Iterable[object], modalities: Sequence[str] | None = None
) -> dict[str, list[str]]:
    """The columns `NAME_*` of each numeric modality.

    Without `modalities`, those are acoustic, visual, verbal, and any other name that two or more
    columns begin with, unless it is a word for labels or bookkeeping, such as `rater` or `clip`.
    """
    names = [column for column in columns if isinstance(column, str)]
    if modalities is not None:
        return _named(names, modalities)
    found: dict[str, list[str]] = {name: [] for name in USUAL_MODALITIES}
    for column in names:
        name, separator, _ = column.partition("_")
        if separator and (name in USUAL_MODALITIES or _may_be_a_feature(name, column)):
            found.setdefault(name, []).append(column)
    return {
        name: own
        for name, own in found.items()
        if len(own) >= (1 if name in USUAL_MODALITIES else 2)
    }


def _is_name(name: object) -> bool:
    return isinstance(name, str) and bool(_NAME.fullmatch(name)) and name not in _RESERVED


def _may_be_a_feature(name: str, column: str) -> bool:
    return _is_name(name) and not (_BOOKKEEPING.fullmatch(name) or _IDENTIFIER.fullmatch(column))


def _named(columns: list[str], modalities: Sequence[str]) -> dict[str, list[str]]:
    if isinstance(modalities, str) or not all(map(_is_name, modalities)):
        raise ValueError(
            "The modalities must be a list of names in ASCII letters, digits and underscores, "
            f"such as ['text', 'eeg'], other than {_RESERVED}. Received: {modalities!r}."
        )
    found: dict[str, list[str]] = {name: [] for name in modalities if name != "text"}
    for column in columns:
        if owners := [name for name in found if column.startswith(f"{name}_")]:
            found[max(owners, key=len)].append(column)
    for name, own in found.items():
        if not own:
            raise ValueError(
                f"The modality {name!r} has no columns. Begin their names with {name}_, or leave "
                "it out."
            )
    return found
