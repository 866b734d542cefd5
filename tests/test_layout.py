import ast
import pkgutil
import re
from pathlib import Path

import pytest

from tests.helpers import run_python

LEVELS = {
    "keras_zoo_core": 0,
    "tfds_builders": 1,
    "keras_mvae": 2,
    "keras_sal": 2,
    "keras_zoo_cli": 3,
    "benchmarks": 4,
    "tests": 5,
    "torch": 4,
}


ROOT = Path(__file__).parent.parent
# Every name that the manual of a release imports from below a package's top level.
DOCUMENTED = """
    keras_mvae.plots keras_sal.analysis keras_sal.load_model keras_sal.metrics keras_sal.plots
    keras_zoo_cli.examples.app_reviews keras_zoo_cli.examples.utterances
    keras_zoo_core.encoders.load_encoder keras_zoo_core.noise.replica_normal
    keras_zoo_core.media.ExtractorSettings keras_zoo_core.media.extract_features
    keras_zoo_core.training.resolve_strategy keras_zoo_core.training.resumable
    keras_zoo_core.training.train tfds_builders.load_table tfds_builders.prepare
"""


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("package", list(LEVELS)[:5])
def test_imports_run_one_way(package):
    files = list((ROOT / package).rglob("*.py"))
    others = {name for path in files for name in imported_packages(path)} - {package}
    assert files
    assert {name for name in others if LEVELS.get(name, -1) >= LEVELS[package]} == set()


def test_importing_the_one_class_package_registers_the_datasets(tmp_path):
    code = (
        "import sys, keras_mvae, tensorflow_datasets as tfds\n"
        "print(tfds.builder('fake_br', data_dir=sys.argv[1]).name)"
    )
    assert run_python(code, tmp_path).strip() == "fake_br"


@pytest.mark.parametrize("name", DOCUMENTED.split())
def test_documented_import_paths_keep_working(name):
    assert pkgutil.resolve_name(name)


def test_only_the_loaders_import_migrations():
    importers = {
        path.relative_to(ROOT).as_posix()
        for path in ROOT.glob("keras_*/**/*.py")
        if re.search(r"^ *(from|import) .*\bmigrations\b", path.read_text(), re.MULTILINE)
    }
    assert importers == {
        "keras_mvae/model_file.py",
        "keras_sal/estimators/sentiment.py",
        "keras_zoo_cli/mvae/merging.py",
        "keras_zoo_cli/mvae/sheets.py",
        "keras_zoo_core/encoders/loading.py",
        # Keras loads a network through these classes' `from_config`.
        "keras_mvae/networks/mvae.py",
        "keras_sal/networks/standardizing.py",
        "keras_zoo_core/layers/masks.py",
    }
