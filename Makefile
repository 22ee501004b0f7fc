PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test lint bench

demo: .venv/has-midwire
	$(BIN)/midwire demo

test: .venv/has-test
	$(BIN)/pytest -n auto

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

bench: .venv/has-test
	$(BIN)/python -m tests.bench $(BENCH)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-midwire: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e .
	@touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e '.[$*]'
	@touch $@
