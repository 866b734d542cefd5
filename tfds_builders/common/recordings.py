"""The raw configs: features computed from a dataset's own recordings."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from tfds_builders.common.builder import TableConfig
from tfds_builders.common.errors import SourceError
from tfds_builders.common.sources import Source

if TYPE_CHECKING:
    from keras_zoo_core.media import ExtractorSettings


def raw_configs(
    sources: Mapping[str, Source],
    list_clips: Callable[..., pd.DataFrame],
    fields: Mapping[str, type],
    name: str = "raw",
    visual: bool = True,
) -> list[TableConfig]:
    """Return the configs `name` and `name`_frames.

    `list_clips` takes the sources' paths and `scratch`, a folder to unpack into. It returns
    `fields` and `path`, which is missing for an utterance that has no recording.
    """
    return [
        TableConfig(
            name=name + ending,
            description=f"{what} computed from the recordings; needs the media extra.",
            sources=sources,
            read=partial(_extract, list_clips, sequences, visual),
            fields={**fields, "problem": str},
            vectors=dict.fromkeys(["acoustic", "visual"] if visual else ["acoustic"]),
            sequences=sequences,
            unpacks=True,
            options={"extractor": None},
        )
        for ending, what, sequences in (("", "Features", False), ("_frames", "Frames", True))
    ]


def _extract(
    list_clips: Callable[..., pd.DataFrame],
    sequences: bool,
    visual: bool,
    extractor: "ExtractorSettings | None",
    scratch: Path,
    **files: list[Path] | Path | None,
) -> pd.DataFrame:
    from keras_zoo_core import media  # Kept out of every import of the model packages.

    # Whisper's frames take a gigabyte for each hour of sound, so they must be asked for.
    settings = extractor or media.ExtractorSettings(
        acoustic="builtin" if sequences else "whisper", speech_model=None
    )
    settings = replace(settings, sequences=sequences, visual=settings.visual if visual else None)
    clips = list_clips(scratch=scratch, **files)
    if clips["path"].isna().all():
        raise SourceError(
            f"Found no recording of any utterance in {[str(f) for f in files.values() if f]}. "
            "The dataset's card describes the layout."
        )
    table = media.extract_features(clips, settings, verbose=True)
    table["problem"] = table["problem"].mask(clips["path"].isna(), "no recording")
    table.attrs |= clips.attrs
    return table
