import doctest
import importlib
import inspect
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SCRIPTS = [
    pytest.param(path, id=path.name, marks=[pytest.mark.media] * ("recordings" in path.name))
    for path in sorted(ROOT.glob("examples/*.py"))
]
WITH_DOCTESTS = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("keras_*/**/*.py"))
    if ">>> " in path.read_text()
]


def examples(page):
    blocks = re.findall(r"(<!-- not run -->\n)?```python\n(.*?)```", page.read_text(), re.DOTALL)
    return [code for skipped, code in blocks if not skipped]


WITH_EXAMPLES = [
    pytest.param(page, id=page.name, marks=[pytest.mark.media] * (page.name == "recordings.md"))
    for page in PAGES
    if examples(page)
]


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for code in examples(page):
        exec(compile(code, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("script", SCRIPTS)
def test_example_scripts_run(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("module", WITH_DOCTESTS)
def test_docstring_examples_give_what_they_show(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted and not failed


@pytest.mark.parametrize("package", ["keras_mvae", "keras_sal"])
def test_each_public_class_has_an_example(package):
    module = importlib.import_module(package)
    classes = [one for name in module.__all__ if inspect.isclass(one := getattr(module, name))]
    lacking = [one for one in classes if ">>>" not in one.__doc__ and not issubclass(one, Warning)]
    assert classes and lacking == []
