import ast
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


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("package", list(LEVELS)[:5])
def test_imports_run_one_way(package):
    files = list((Path(__file__).parent.parent / package).rglob("*.py"))
    others = {name for path in files for name in imported_packages(path)} - {package}
    assert files
    assert {name for name in others if LEVELS.get(name, -1) >= LEVELS[package]} == set()


def test_importing_the_one_class_package_registers_the_datasets(tmp_path):
    code = (
        "import sys, keras_mvae, tensorflow_datasets as tfds\n"
        "print(tfds.builder('fake_br', data_dir=sys.argv[1]).name)"
    )
    assert run_python(code, tmp_path).strip() == "fake_br"
