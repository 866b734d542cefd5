"""The base class that turns a config's sources, reader and schema into a TFDS dataset."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import tensorflow_datasets as tfds

from keras_zoo_core.files import scratch_folder
from tfds_builders.common.errors import SourceError
from tfds_builders.common.sources import Source
from tfds_builders.common.vectors import Vectors

SPLITS = ("train", "validation", "test")
_Columns = dict[str, Sequence[object] | np.ndarray]
_Examples = Iterator[tuple[int, dict[str, object]]]
_DTYPES = {str: np.str_, int: np.int64, float: np.float32, bool: np.bool_}


@dataclass(eq=False, kw_only=True)
class TableConfig(tfds.core.BuilderConfig):
    """One form of a dataset.

    Parameters
    ----------
    sources : mapping of str to Source
        The files to find. Their paths are passed to `read` by these keywords.
    read : callable
        Returns one DataFrame with `fields`, each vector's ``<vector>_*`` columns, and a `split`
        column unless all rows are "train".
    fields : mapping of str to type
        The scalar columns: str, int, float or bool.
    vectors : mapping of str to int or None
        Each vector's width; None where the user's files decide it.
    sequences : bool
        The cells of the vectors' columns are frame sequences.
    unpacks : bool
        `read` also takes `scratch`, an empty folder that is removed afterwards.
    options : mapping
        Further keywords of `read` that users may set, with their defaults.
    """

    name: str
    description: str
    sources: Mapping[str, Source]
    read: Callable[..., pd.DataFrame]
    fields: Mapping[str, type]
    vectors: Mapping[str, int | None] = field(default_factory=dict)
    sequences: bool = False
    unpacks: bool = False
    options: Mapping[str, object] = field(default_factory=dict)


class TableBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """A dataset whose configs are `TableConfig` objects.

    Parameters
    ----------
    verify : bool, default=True
        Refuse a local file that differs from the published one. Downloads are always checked.
    options : mapping, optional
        Values for the config's options.
    """

    VERSION = tfds.core.Version("1.0.0")
    HOMEPAGE: str

    def __init__(
        self, *, verify: bool = True, options: Mapping[str, object] | None = None, **kwargs: object
    ) -> None:
        super().__init__(**kwargs)
        self.verify = verify
        self.options = {**self.builder_config.options, **(options or {})}
        if unknown := set(self.options) - set(self.builder_config.options):
            raise ValueError(
                f"{self.name}/{self.builder_config.name} takes the options "
                f"{list(self.builder_config.options)}, but received {sorted(unknown)}."
            )

    def locate(self, source_folder: Path | None) -> dict[str, list[Path]]:
        """Return each source's files. Only without `source_folder` is anything downloaded."""
        downloads = Path(self.data_dir_root) / "downloads"
        # A folder for each dataset, because label.csv and News.zip each name two different files.
        folder = source_folder or downloads / "manual" / self.name
        located = {}
        for key, source in self._sources().items():
            located[key] = source.find(folder)
            if not located[key] and not source.optional:
                if source_folder:
                    raise SourceError(source.instructions(folder) + self._configs_in(folder))
                address = hashlib.sha256(str(source.url).encode()).hexdigest()[:16]
                located[key] = [source.fetch(downloads / address / source.name, folder)]
        return located

    def signature(self, located: Mapping[str, list[Path]]) -> str:
        """Return a value that changes with the source files and the options."""
        files = [
            file
            for paths in located.values()
            for path in paths
            for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
            if file.is_file()
        ]
        states = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return hashlib.sha256(repr((states, self.options, self.verify)).encode()).hexdigest()

    def _configs_in(self, folder: Path) -> str:
        held = [
            f"{self.name}/{config.name}"
            for config in self.BUILDER_CONFIGS
            if all(source.optional or source.find(folder) for source in config.sources.values())
        ]
        return f" The folder does hold the files of {', '.join(held)}." if held else ""

    def _sources(self) -> dict[str, Source]:
        pinned = self.url_infos or {}
        return {
            key: replace(source, checksum=pinned[source.url].checksum)
            if source.url in pinned
            else source
            for key, source in self.builder_config.sources.items()
        }

    def _info(self) -> tfds.core.DatasetInfo:
        config = self.builder_config
        # TFDS stores examples shuffled; `row` restores the table's order.
        features: dict[str, object] = {"row": np.int64}
        features |= {name: _DTYPES[kind] for name, kind in config.fields.items()}
        for name, width in config.vectors.items():
            features[name] = tfds.features.Tensor(shape=(width,), dtype=np.float32)
            features[f"has_{name}"] = np.bool_
            if config.sequences:
                features[f"frames_{name}"] = tfds.features.Tensor(
                    shape=(None, width), dtype=np.float32, encoding=tfds.features.Encoding.BYTES
                )
        inputs = {name: name for name in ("text", "acoustic", "visual") if name in features}
        supervised = ("text" if list(inputs) == ["text"] else inputs, "label")
        return self.dataset_info_from_configs(
            features=tfds.features.FeaturesDict(features),
            supervised_keys=supervised if "label" in features else None,
            homepage=self.HOMEPAGE,
            metadata=tfds.core.MetadataDict(),
        )

    def _download_and_prepare(
        self,
        dl_manager: tfds.download.DownloadManager,
        download_config: tfds.download.DownloadConfig,
    ) -> None:
        manual_dir = download_config.manual_dir
        self._located = self.locate(Path(manual_dir) if manual_dir else None)
        super()._download_and_prepare(dl_manager, download_config)

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, _Examples]:
        config = self.builder_config
        table = self._read()
        columns: _Columns = {"row": range(len(table))}
        columns |= {name: table[name].tolist() for name in config.fields}
        vectors = {
            name: Vectors.from_table(table, name, width, config.sequences)
            for name, width in config.vectors.items()
        }
        for name, vector in vectors.items():
            columns |= {name: vector.values, f"has_{name}": vector.present}
            if config.sequences and vector.frames is not None:
                columns[f"frames_{name}"] = vector.frames
        self.info.metadata.update(
            table.attrs,
            fields=list(config.fields),
            columns={name: vector.columns for name, vector in vectors.items()},
            non_finite={name: vector.replaced for name, vector in vectors.items()},
            missing_rows={name: int((~vector.present).sum()) for name, vector in vectors.items()},
            signature=self.signature(self._located),
        )
        return {
            split: self._generate_examples(columns, rows)
            for split in SPLITS
            if len(rows := np.flatnonzero(table["split"] == split))
        }

    def _generate_examples(self, columns: _Columns, rows: np.ndarray) -> _Examples:
        for row in rows.tolist():
            yield row, {name: values[row] for name, values in columns.items()}

    def _read(self) -> pd.DataFrame:
        arguments: dict[str, list[Path] | Path | None] = {}
        for key, source in self._sources().items():
            paths = self._located[key]
            for path in filter(source.is_pinned, paths if self.verify else ()):
                remedy = " Get it again, or use it as it is with --no-verify (verify=False)."
                source.verify(path, str(path), remedy)
            arguments[key] = paths if source.many else next(iter(paths), None)
        # Not the system's temporary folder, which may be in memory: archives unpack to gigabytes.
        with scratch_folder(Path(self.data_dir_root)) as scratch:
            unpacking = {"scratch": scratch} if self.builder_config.unpacks else {}
            table = self.builder_config.read(**arguments, **unpacking, **self.options)
        if table.empty:
            files = [str(path) for paths in self._located.values() for path in paths]
            raise SourceError(
                f"Found no examples of {self.name}/{self.builder_config.name} in {files[:5]}. "
                "The dataset's card describes the layout."
            )
        if "split" not in table:
            table = table.assign(split="train")
        if "speaker" in table:
            _require_disjoint_speakers(table)
        return table.sort_values("split", key=lambda split: split.map(SPLITS.index), kind="stable")


def _require_disjoint_speakers(table: pd.DataFrame) -> None:
    splits = table.groupby("speaker")["split"].unique()
    for speaker, names in splits[splits.map(len) > 1].items():
        raise SourceError(
            f"No speaker may be in two splits, but {speaker} is in {list(names)}. "
            "Use the original split."
        )
