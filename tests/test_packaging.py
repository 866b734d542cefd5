"""Installs the project as a stranger would, and uses it from another folder.

The "wheel" tests are quick. For the "packaging" ones, an environment takes minutes and gigabytes
to build, so two serve: pip on Python 3.11 and uv on Python 3.13. In each, the project is installed
from all three sources in turn.
"""

import ast
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

from tests.builders.made_up import WRITERS

ROOT = Path(__file__).parents[1]
NAME = "keras-multimodal-zoo"
PACKAGES = ("keras_mvae", "keras_sal", "keras_zoo_cli", "keras_zoo_core", "tfds_builders")
UV = [sys.executable, "-m", "uv"]


def run(*command, cwd=None, **environment):
    inherited = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "VIRTUAL_ENV")}
    done = subprocess.run(
        [*map(str, command)], cwd=cwd, env=inherited | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository of the files that git tracks or would track, as they are now."""
    folder = tmp_path_factory.mktemp("checkout")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        run(*git, *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def sources(checkout, tmp_path_factory):
    built = tmp_path_factory.mktemp("dist")
    run(*UV, "build", "--python", sys.executable, "--out-dir", built, checkout)
    return {
        "wheel": next(built.glob("*.whl")),
        "sdist": next(built.glob("*.tar.gz")),
        "git": f"git+{checkout.as_uri()}",
    }


def interpreter(version):
    """pyenv keeps its other versions off the PATH."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    found = [*pyenv.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")]
    return found[0] or pytest.skip(f"needs Python {version}")


@pytest.fixture(scope="module", params=[("pip", "3.11"), ("uv", "3.13")], ids="-".join)
def environment(request, tmp_path_factory):
    """Its scripts' folder, and the command that installs into it."""
    installer, version = request.param
    folder = tmp_path_factory.mktemp(installer)
    python = folder / "bin" / "python"
    if installer == "pip":
        run(interpreter(version), "-m", "venv", folder)
        yield (
            python.parent,
            lambda verb, *words: run(python, "-m", "pip", verb, *words, *_flags(verb)),
        )
    else:
        run(*UV, "venv", "--python", interpreter(version), folder)
        yield python.parent, lambda *words: run(*UV, "pip", *words, "--python", python)
    shutil.rmtree(folder)


def _flags(verb):
    return ["--yes"] if verb == "uninstall" else ["--no-compile"]


@pytest.mark.wheel
def test_the_archives_hold_every_file_of_the_packages(checkout, sources):
    tracked = set(run("git", "ls-files", *PACKAGES, cwd=checkout).splitlines())
    assert {f"{package}/py.typed" for package in PACKAGES} <= tracked
    with zipfile.ZipFile(sources["wheel"]) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == tracked
    with tarfile.open(sources["sdist"]) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert tracked | {"LICENSE", "README.md", "tests/conftest.py"} <= names


@pytest.mark.wheel
def test_the_wheel_runs_the_demos_and_an_extraction(sources, tmp_path):
    run(*UV, "venv", "--python", sys.executable, tmp_path / "env")
    scripts = tmp_path / "env" / "bin"
    run(*UV, "pip", "install", "--python", scripts / "python", f"{sources['wheel']}[media]")
    use_the_demos(scripts, tmp_path)
    tone = 0.3 * np.sin(2 * np.pi * 220 * np.arange(16_000) / 16_000)
    wavfile.write(tmp_path / "tone.wav", 16_000, tone.astype(np.float32))
    (tmp_path / "clips.csv").write_text("path,label\ntone.wav,calm\n")  # or it would need speech
    run(scripts / "keras-sal", "extract", "clips.csv", "-o", "features.csv", cwd=tmp_path)
    features = pd.read_csv(tmp_path / "features.csv").filter(like="acoustic_")
    assert features.shape[1] > 100 and len(features.dropna()) == 1
    scored = run(scripts / "keras-sal", "predict", "sentiment_text", "--text", "I loved it")
    assert "positive" in scored.splitlines()[-1]
    shutil.rmtree(tmp_path / "env")


@pytest.mark.wheel
def test_all_extras_can_be_installed_together(checkout):
    resolve = "pip", "compile", "--all-extras", "--python", sys.executable
    assert "pyod==" in run(*UV, *resolve, checkout / "setup.py")


def use_the_demos(scripts, folder):
    assert "bug reports" in run(scripts / "keras-mvae", "demo", "--report", "r.html", cwd=folder)
    assert "What is in the pile" in (folder / "r.html").read_text("utf-8")
    assert "utterances right" in run(scripts / "keras-sal", "demo", cwd=folder)


@pytest.mark.packaging
@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_install_and_use(environment, sources, source, tmp_path):
    scripts, pip = environment
    pip("uninstall", NAME)
    assert not (scripts / "keras-mvae").exists()
    pip("install", sources[source])

    use_the_demos(scripts, tmp_path)

    (tmp_path / "files").mkdir()
    WRITERS["fake_br"](tmp_path / "files")
    builder = ["-m", "tfds_builders", "fake_br", "--from", "files", "--no-verify"]
    printed = run(scripts / "python", *builder, cwd=tmp_path, TFDS_DATA_DIR=str(tmp_path / "data"))
    assert "train: 4 rows" in printed
    if source == "wheel":
        # tensorflow-hub is imported only on demand, and is the first to miss pkg_resources.
        code = "import tensorflow_hub, keras_mvae; print(keras_mvae.__file__)"
        assert str(scripts.parent) in run(scripts / "python", "-c", code, cwd=tmp_path)


def test_every_dependency_is_bounded_above():
    (call,) = (n for n in ast.walk(ast.parse((ROOT / "setup.py").read_text())) if is_setup(n))
    given = {k.arg: k.value for k in call.keywords}
    extras = ast.literal_eval(given["extras_require"]).values()
    requirements = [*ast.literal_eval(given["install_requires"]), *chain(*extras)]
    assert requirements and [one for one in requirements if "<" not in one] == []


def is_setup(node):
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") == "setup"
