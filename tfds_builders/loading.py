"""Prepare a dataset, and load it as a DataFrame."""

import io
import logging
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow_datasets as tfds

from keras_zoo_core.files import locked
from tfds_builders.catalog import find_builder
from tfds_builders.common.builder import SPLITS, TableBuilder
from tfds_builders.common.errors import SourceError
from tfds_builders.common.vectors import sequence_columns

PathLike = str | os.PathLike[str]


@contextmanager
def _quiet_tfds() -> Iterator[None]:
    """TFDS announces a download where there is none, and warns about its own deprecated calls."""
    if not sys.stderr.isatty():
        tfds.disable_progress_bar()
    logger = logging.getLogger("absl")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with redirect_stdout(io.StringIO()):
            yield
    finally:
        logger.setLevel(level)


@_quiet_tfds()
def prepare(
    name: str,
    source_folder: PathLike | None = None,
    *,
    data_dir: PathLike | None = None,
    verify: bool = True,
    force: bool = False,
    **options: object,
) -> TableBuilder:
    """Prepare a dataset for `tfds.load` and `load_table`, and return its builder.

    A prepared dataset is reused, unless `source_folder` or `options` differ from what it was made
    from. It is replaced only once the new one is complete.

    Parameters
    ----------
    name : str
        "dataset" or "dataset/config".
    source_folder : path, optional
        A folder that holds the source files at any depth. Nothing is downloaded when it is given.
    data_dir : path, optional
        Where TFDS keeps datasets. By default TFDS_DATA_DIR, or ~/tensorflow_datasets.
    verify : bool, default=True
        Refuse a local file that differs from the published one.
    force : bool, default=False
        Prepare it again in any case.
    **options
        The config's own options: `topics` for gdelt_events, `extractor` for the raw configs.
    """
    folder = None if source_folder is None else Path(source_folder).expanduser().resolve()
    if folder is not None and not folder.exists():
        raise SourceError(f"The source folder {folder} does not exist. Check its spelling.")
    builder_class, config = find_builder(name)

    def new_builder() -> TableBuilder:
        return builder_class(config=config, data_dir=data_dir, verify=verify, options=options)

    builder = new_builder()
    if builder.is_prepared() and not (force or folder or options):
        return builder
    signature = builder.signature(builder.locate(folder))

    def is_current() -> bool:
        latest = new_builder()
        return not force and latest.is_prepared() and latest.info.metadata["signature"] == signature

    if not is_current():
        with locked(Path(builder.data_dir_root, "downloads", f"{builder.name}.{config}"), -1):
            if not is_current():  # Another process may have prepared it while this one waited.
                settings = tfds.download.DownloadConfig(manual_dir=folder, try_download_gcs=False)
                with _replacing(Path(builder.data_dir)):
                    new_builder().download_and_prepare(download_config=settings)
    return new_builder()


@contextmanager
def _replacing(target: Path) -> Iterator[None]:
    """Move a folder aside, and back if no new one appears. TFDS would delete it first."""
    previous = target.with_name(f"previous-{target.name}")
    if target.exists():
        shutil.rmtree(previous, ignore_errors=True)
        target.rename(previous)
    try:
        yield
    finally:
        if previous.exists() and not target.exists():
            previous.rename(target)
        shutil.rmtree(previous, ignore_errors=True)


@_quiet_tfds()
def load_table(
    name: str,
    split: str | None = None,
    *,
    data_dir: PathLike | None = None,
    sequences: bool | None = None,
) -> pd.DataFrame:
    """Load a dataset through `tfds.load` as a DataFrame, always in the same row order.

    Each vector becomes columns ``<vector>_*``, which are all NaN in a row that lacks the vector.
    ``attrs`` holds `non_finite`, `missing_rows` and, for the raw configs, `extractor`.

    Parameters
    ----------
    name : str
        "dataset" or "dataset/config". It is downloaded and prepared if it has not been.
    split : str, optional
        Any TFDS split, such as "train+validation". By default all, with a `split` column.
    data_dir : path, optional
        As in `prepare`.
    sequences : bool, optional
        Put each row's frames in the cells, as 1-D arrays, instead of their mean. By default only
        the raw_frames configs do, as `extract_features` does.
    """
    builder = prepare(name, data_dir=data_dir)
    notes = dict(builder.info.metadata.items())
    extracted_frames = notes.get("extractor", {}).get("sequences", False)
    if sequences is None:
        sequences = extracted_frames
    elif extracted_frames and not sequences:
        del notes["extractor"]  # No setting of the extractor gives these means.
    if sequences and not builder.builder_config.sequences:
        with_frames = [config.name for config in builder.BUILDER_CONFIGS if config.sequences]
        raise ValueError(
            f"sequences=True needs a config that has frames, but received {name!r}. "
            f"Those of {builder.name}: {with_frames}."
        )
    if split is None:
        names = [each for each in SPLITS if each in builder.info.splits]
        parts = [_load_split(builder, each, sequences).assign(split=each) for each in names]
        table = pd.concat(parts, ignore_index=True)
    else:
        table = _load_split(builder, split, sequences)
    table.attrs = {key: notes[key] for key in notes.keys() - {"fields", "columns", "signature"}}
    return table


def _load_split(builder: TableBuilder, split: str, sequences: bool) -> pd.DataFrame:
    # Examples are so small that handing them to other threads costs more than decoding them.
    one_pass = tfds.ReadConfig(try_autocache=False, num_parallel_calls_for_decode=None)

    def load(features: list[str], batch_size: int | None = None) -> Any:
        return tfds.as_numpy(
            tfds.load(
                f"{builder.name}/{builder.builder_config.name}",
                split=split,
                data_dir=os.fspath(builder.data_dir_root),
                download=False,
                decoders=tfds.decode.PartialDecoding(set(features)),
                read_config=one_pass,
                batch_size=batch_size,
            )
        )

    metadata = builder.info.metadata
    flat = [name for name in builder.info.features if not name.startswith("frames_")]
    data = load(flat, batch_size=-1)
    parts = [pd.DataFrame({name: _decoded(data[name]) for name in metadata["fields"]})]
    for vector, columns in metadata["columns"].items():
        if columns and sequences:
            feature = f"frames_{vector}"
            frames = [example[feature] for example in load([feature])]
            parts.append(sequence_columns(vector, frames).set_axis(columns, axis=1))
        elif columns:
            values = np.where(data[f"has_{vector}"][:, None], data[vector], np.nan)
            parts.append(pd.DataFrame(values, columns=columns))
    return pd.concat(parts, axis=1).take(np.argsort(data["row"])).reset_index(drop=True)


def _decoded(values: np.ndarray) -> list[str] | np.ndarray:
    return [value.decode() for value in values] if values.dtype == object else values
