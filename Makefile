PYTHON ?= python3
SOAK_SECONDS ?= 600
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# mitmproxy 12, which the benchmarks run against, needs a newer Python than midwire does.
PEERS_PYTHON ?= $(shell for name in python3.12 python3.13 python3.14 $(PYTHON); do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null && echo $$name && break; done)

.PHONY: demo test lint bench soak

demo: .venv/has-midwire
	$(BIN)/midwire demo

test: .venv/has-test
	$(BIN)/pytest -n auto

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(if $(shell grep -F '[tool.importlinter' pyproject.toml),$(BIN)/lint-imports)

# For example: make bench BENCH='tetrinet --quick'
bench: .venv/has-midwire .venv-peers/has-peers
	$(BIN)/python -m tests.bench $(BENCH)

soak: .venv/has-midwire
	$(BIN)/python -m tests.bench.soak --seconds $(SOAK_SECONDS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-midwire: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e .
	@touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e '.[$*]'
	@touch $@

.venv-peers/bin/python:
	$(if $(PEERS_PYTHON),,$(error mitmproxy 12 needs Python 3.12 or newer, and there is none on PATH. \
		Install one, then run: make bench PEERS_PYTHON=/path/to/python3.12))
	$(PEERS_PYTHON) -m venv .venv-peers

.venv-peers/has-peers: tests/bench/peers.txt | .venv-peers/bin/python
	.venv-peers/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@
