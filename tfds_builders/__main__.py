"""python -m tfds_builders: list the datasets, or prepare one."""

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from itertools import groupby

from tfds_builders.catalog import BUILDERS
from tfds_builders.common.builder import TableBuilder
from tfds_builders.loading import prepare

EXAMPLES = """examples:
  python -m tfds_builders                               list the datasets and what each needs
  python -m tfds_builders fake_br                       download and prepare one
  python -m tfds_builders mosi_utterances --from mosi   prepare it from local files
  python -m tfds_builders gdelt_events/gkg --from gkg --topics flood "heat wave"

Datasets go to TFDS_DATA_DIR, or to ~/tensorflow_datasets."""


def main(arguments: Sequence[str] | None = None) -> int:
    given = _parser().parse_args(arguments)
    if given.name is None:
        print("\n".join(_listing()))
        return 0
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    options = {"topics": given.topics} if given.topics else {}
    try:
        builder = prepare(
            given.name,
            given.source_folder,
            data_dir=given.data_dir,
            verify=given.verify,
            force=given.force,
            **options,
        )
    except (ImportError, OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print("\n".join(_summary(builder)))
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m tfds_builders",
        description="Prepare a dataset for tfds.load and tfds_builders.load_table.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME[/CONFIG]", help="leave it out to list the datasets")
    add("--from", dest="source_folder", metavar="FOLDER", help="read files here; never download")
    add("--data-dir", metavar="FOLDER", help="where the prepared dataset goes")
    add("--topics", nargs="+", metavar="WORD", help="topic words, for gdelt_events")
    add("--force", action="store_true", help="prepare it again even if nothing has changed")
    add(
        "--no-verify",
        dest="verify",
        action="store_false",
        help="accept local files that differ from the published ones",
    )
    return parser


def _listing() -> Iterator[str]:
    for name, builder in BUILDERS.items():
        yield name
        default = builder.BUILDER_CONFIGS[0]
        for sources, configs in groupby(builder.BUILDER_CONFIGS, lambda config: config.sources):
            for config in configs:
                yield f"  /{config.name}{' (default)' * (config is default)}: {config.description}"
            if downloaded := [source.name for source in sources.values() if source.url]:
                yield f"      downloads {', '.join(downloaded)}"
            for source in sources.values():
                if not source.url:
                    need = "can use" if source.optional else "needs"
                    yield f"      {need} {source.name}, from {source.origin}"


def _summary(builder: TableBuilder) -> Iterator[str]:
    info = builder.info
    yield f"{builder.name}/{builder.builder_config.name} is ready in {builder.data_dir}"
    for name, split in info.splits.items():
        yield f"  {name}: {split.num_examples:,} rows"
    for vector, columns in info.metadata["columns"].items():
        yield (
            f"  {vector}: {len(columns)} columns, "
            f"{info.metadata['non_finite'][vector]:,} non-finite values set to 0, "
            f"missing in {info.metadata['missing_rows'][vector]:,} rows"
        )


if __name__ == "__main__":
    sys.exit(main())
