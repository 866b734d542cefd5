"""The raw configs: features computed from a dataset's own recordings."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from keras_zoo_core.files import cache_folder
from tfds_builders.common.builder import TableConfig
from tfds_builders.common.errors import SourceError
from tfds_builders.common.sources import Source


def raw_configs(
    sources: Mapping[str, Source],
    list_clips: Callable[..., pd.DataFrame],
    fields: Mapping[str, type],
) -> list[TableConfig]:
    """Return the configs "raw" and "raw_frames".

    `list_clips` takes the sources' paths and `scratch`, a folder to unpack into. It returns
    `fields` and `path`, which is missing for an utterance that has no recording.
    """
    return [
        TableConfig(
            name=name,
            description=f"{what} computed from the recordings; needs the media extra.",
            sources=sources,
            read=partial(_extract, list_clips, sequences),
            fields={**fields, "problem": str},
            vectors={"acoustic": None, "visual": None},
            sequences=sequences,
            options={"extractor": None},
        )
        for name, what, sequences in (("raw", "Features", False), ("raw_frames", "Frames", True))
    ]


def _extract(
    list_clips: Callable[..., pd.DataFrame], sequences: bool, extractor: Any, **files: Any
) -> pd.DataFrame:
    from keras_zoo_core import media  # Kept out of every import of the model packages.

    settings = replace(extractor or media.ExtractorSettings(speech_model=None), sequences=sequences)
    cache_folder().mkdir(parents=True, exist_ok=True)
    # Not the system's temporary folder, which may be in memory: archives unpack to gigabytes.
    with TemporaryDirectory(dir=cache_folder()) as scratch:
        clips = list_clips(scratch=Path(scratch), **files)
        if clips["path"].isna().all():
            raise SourceError(
                f"Found no recording of any utterance in {[str(f) for f in files.values() if f]}. "
                "The dataset's card describes the layout."
            )
        table = media.extract_features(clips, settings, verbose=True)
    table["problem"] = table["problem"].mask(clips["path"].isna(), "no recording")
    table.attrs |= clips.attrs
    return table
