PYTHON ?= python3
BIN := .venv/bin
# TensorFlow's own threads would only fight the test workers for the cores.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 TF_NUM_INTRAOP_THREADS=1 \
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

.PHONY: install asreview demo docs lint test test-media test-wheel test-peers test-packaging

install: .venv/.base

asreview: .venv/asreview/bin/asreview

demo: .venv/.base
	$(BIN)/keras-mvae demo
	$(BIN)/keras-sal demo

# The pages link to the README, the examples and the cards, so the site is built from a copy of them.
docs: .venv/.docs
	rm -rf build/manual && mkdir -p build/manual
	tar -c README.md CHANGELOG.md CITATION.cff LICENSE docs examples tfds_builders/*/README.md \
		keras_sal/estimators/pretrained/*.md | tar -x -C build/manual
	$(BIN)/mkdocs build --strict

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	$(PYTEST) -m "not (media or peers or packaging or wheel)"

test-media: .venv/.test .venv/.media
	$(PYTEST) -m media

test-wheel: .venv/.test
	$(BIN)/pytest -m wheel tests/test_packaging.py

test-peers: .venv/.test .venv/.bench asreview
	KERAS_ZOO_PEERS="$(CURDIR)/.venv/asreview/bin/python" $(BIN)/pytest -m peers

test-packaging: .venv/.test
	$(BIN)/pytest -m packaging

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/asreview/bin/asreview: | $(BIN)/python
	$(BIN)/python -m venv .venv/asreview
	$(@D)/pip install --quiet "asreview>=3.0,<4"

.venv/.base: setup.py | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.media: setup.py | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[media,opensmile,test-media]"
	touch $@

.venv/.test .venv/.bench .venv/.docs: .venv/.%: setup.py | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
