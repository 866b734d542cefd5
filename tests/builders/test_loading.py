import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from tensorflow_datasets.core.utils import gcs_utils

from tests.builders.made_up.mosi import UTTERANCES, write_labels
from tfds_builders import SourceError, load_table, prepare
from tfds_builders.__main__ import main
from tfds_builders.catalog import BUILDERS
from tfds_builders.common.vectors import Vectors

MOSEI = "mosei_utterances"


def test_rows_come_in_split_video_and_clip_order(build, data_dir):
    table = build(MOSEI)
    assert table[["split", "video_id", "clip_id"]].to_numpy().tolist() == [
        ["train", "_a_b", 1],
        ["train", "_a_b", 2],
        ["train", "_a_b", 10],
        ["validation", "0012", 1],
        ["test", "z-9", 1],
        ["test", "z-9", 2],
    ]
    assert table["text"][1] == "NA"
    joined = load_table(MOSEI, "validation+train", data_dir=data_dir)
    pd.testing.assert_frame_equal(joined, table[:4].drop(columns="split"))


def test_the_usual_tfds_arguments_work(build, data_dir):
    build("mosi_utterances")
    dataset = tfds.load(
        "mosi_utterances",
        split="validation",
        data_dir=data_dir,
        as_supervised=True,
        shuffle_files=True,
    )
    ((inputs, label),) = tfds.as_numpy(dataset)
    assert (inputs["text"], inputs["acoustic"].tolist(), label) == (
        b"A FINE TEAPOT",
        [4] * 73,
        2.25,
    )


def test_tfds_can_regenerate_a_dataset_itself(build, sources, data_dir):
    build(MOSEI)
    write_labels(sources(MOSEI), UTTERANCES[1:])
    mode = tfds.GenerateMode.REUSE_CACHE_IF_EXISTS
    settings = tfds.download.DownloadConfig(manual_dir=sources(MOSEI), download_mode=mode)
    tfds.builder(MOSEI, data_dir=data_dir, verify=False).download_and_prepare(
        download_config=settings
    )
    assert len(load_table(MOSEI, data_dir=data_dir)) == 5


def test_googles_bucket_is_never_looked_up(build, monkeypatch):
    looked_up = []
    monkeypatch.setattr(gcs_utils, "exists", looked_up.append)
    build(MOSEI)
    assert looked_up == []


def test_a_dataset_is_prepared_again_only_when_its_files_change(build, sources, data_dir):
    def written():
        build(MOSEI)
        return next(Path(data_dir).rglob("dataset_info.json")).stat().st_mtime_ns

    assert written() == written()
    write_labels(sources(MOSEI), UTTERANCES[:4])
    assert len(build(MOSEI)) == 4


def test_a_failed_preparation_keeps_the_previous_dataset(build, sources, data_dir):
    before = build(MOSEI)
    write_labels(sources(MOSEI), [])
    with pytest.raises(SourceError, match="Found no examples of mosei_utterances/text in"):
        build(MOSEI)
    pd.testing.assert_frame_equal(load_table(MOSEI, data_dir=data_dir), before)
    assert os.listdir(Path(data_dir, MOSEI, "text")) == ["1.0.0"]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("mosi", {}, r"must be one of \['mosi_utterances'.*received 'mosi'"),
        ("kaggle:fake_br", {}, "The dataset must be one of"),
        ("fake_br/short", {}, r"must be one of \['size_normalized'.*received 'short'"),
        ("fake_br", {"topics": ["war"]}, r"takes the options \[\], but received \['topics'\]"),
        ("fake_br", {"source_folder": "no/such"}, "no/such does not exist"),
    ],
)
def test_bad_arguments(data_dir, name, settings, message):
    with pytest.raises(ValueError, match=message):
        prepare(name, data_dir=data_dir, **settings)


def test_sequences_need_a_config_with_frames(build):
    with pytest.raises(ValueError, match=r"needs a config that has frames.*\['mmsa'"):
        build("mosi_utterances", sequences=True)


@given(arrays(np.float64, st.tuples(st.integers(1, 5), st.integers(1, 4))))
def test_cleaning_keeps_finite_values_and_accounts_for_the_rest(values):
    cleaned = Vectors.from_table(pd.DataFrame(values).add_prefix("x_"), "x", None, False)
    usable = np.abs(values) < 2.0**128 - 2.0**103  # What rounds to a finite float32.
    np.testing.assert_array_equal(cleaned.values, np.where(usable, values, 0).astype(np.float32))
    assert cleaned.present.tolist() == usable.any(axis=1).tolist()
    assert cleaned.replaced + (~cleaned.present).sum() * values.shape[1] == (~usable).sum()


def test_the_command_lists_every_config_and_what_it_needs(capsys):
    assert main([]) == 0
    listing = capsys.readouterr().out
    for name, builder in BUILDERS.items():
        section = listing.split(f"{name}\n")[1]
        for config in builder.BUILDER_CONFIGS:
            assert f"/{config.name}" in section
            assert all(source.name in section for source in config.sources.values())


def test_the_command_reports_a_mistake_in_one_line(tmp_path, data_dir, capsys):
    assert main(["moud_utterances", "--from", str(tmp_path), "--data-dir", data_dir]) == 1
    output = capsys.readouterr()
    assert output.out == ""
    assert output.err.startswith(f"error: MOUD.tar.gz is not in {tmp_path}. Get it from https://")
    assert output.err.count("\n") == 1


def test_the_command_prepares_what_plain_tfds_loads(sources, data_dir, tmp_path):
    command = ["-m", "tfds_builders", "mosi_utterances/multibench", "--no-verify", "--from"]
    done = subprocess.run(
        [sys.executable, *command, sources("mosi_utterances")],
        env={**os.environ, "TFDS_DATA_DIR": data_dir},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert "  train: 3 rows\n" in done.stdout
    assert "acoustic: 74 columns, 1 non-finite values set to 0" in done.stdout
    without_our_code = tfds.builder_from_directory(f"{data_dir}/mosi_utterances/multibench/1.0.0")
    (example,) = without_our_code.as_dataset("validation")
    assert example["frames_acoustic"].shape == (2, 74)


def test_importing_registers_the_builders_and_loads_nothing_heavy():
    script = (
        "import sys, tfds_builders, tensorflow_datasets as tfds;"
        "print(tfds.builder_cls('fake_br').__module__.split('.')[0],"
        "*{'tensorflow', 'keras', 'sklearn', 'keras_zoo_core.media'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "tfds_builders\n"


def test_a_dataset_prepared_by_the_first_release_still_opens(build, tmp_path):
    """The folder holds what version 0.1.0 prepared from the made-up files."""
    name, old = "mosi_utterances/mmsa", tmp_path / "old"
    shutil.copytree(Path(__file__).with_name("prepared_by_0.1.0"), old)
    table = load_table(name, data_dir=old, sequences=True)
    pd.testing.assert_frame_equal(table, build(name, sequences=True))
    assert len(list(tfds.load(name, split="train", data_dir=old))) == 3
