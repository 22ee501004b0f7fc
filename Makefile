PYTHON ?= python3
SOAK_SECONDS ?= 600
# mitmproxy 12, which the benchmarks run against, needs a newer Python than midwire does.
PEERS_PYTHON ?= $(shell for name in python3.12 python3.13 python3.14 $(PYTHON); do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null && echo $$name && break; done)

BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check
RIBBON_CLIENTS := tests/interop/ribbon
# Between them, these use every dependency.
DEPENDENCY_TESTS := tests/cli/test_convert.py tests/cli/test_show.py tests/capture/test_har.py \
	tests/capture/pcap/test_links.py tests/grammar/test_msgpack.py tests/transports/test_tls.py \
	tests/plugins/inspector/test_access.py tests/plugins/inspector/test_rules.py \
	tests/grammar/cbor tests/grammar/protobuf

.PHONY: demo test test-lowest lint bench soak fuzz-parsers ribbon-clients

demo: .venv/has-midwire
	$(BIN)/midwire demo

test: .venv/has-test
	$(BIN)/pytest -n auto --dist worksteal

# Each dependency at the lower bound that pyproject.toml declares.
test-lowest: .venv-lowest/has-test
	.venv-lowest/bin/pytest -n auto $(DEPENDENCY_TESTS)

lint: .venv/has-lint .venv/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports --no-logo

# For example: make bench BENCH='tetrinet --quick'
bench: .venv/has-midwire .venv-peers/has-peers
	$(BIN)/python -m tests.bench $(BENCH)

soak: .venv/has-midwire
	$(BIN)/python -m tests.bench.soak --seconds $(SOAK_SECONDS)

# For example: make fuzz-parsers FUZZ='ribbon pcap --seconds 300'
fuzz-parsers: .venv/has-atheris
	$(BIN)/python -m tests.parsers $(FUZZ)

# The real Ribbon clients, whose tests skip without them. This needs npm.
ribbon-clients:
	$(PYTHON) -m venv .venv-tetry
	.venv-tetry/bin/python $(INSTALL) --no-deps -r $(RIBBON_CLIENTS)/requirements.txt
	npm install --prefix $(RIBBON_CLIENTS) --no-package-lock --ignore-scripts --no-audit --no-fund

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "midwire needs Python 3.11 or newer: make PYTHON=/path/to/python3.11"; exit 1; }
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/has-midwire: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) -c constraints.txt -e .
	@touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) -c constraints.txt -e '.[$*]'
	@touch $@

.venv-lowest/has-test: pyproject.toml constraints.txt .ci/lowest.py
	$(PYTHON) -m venv .venv-lowest
	$(PYTHON) .ci/lowest.py > .venv-lowest/constraints.txt
	.venv-lowest/bin/python $(INSTALL) --no-compile -c .venv-lowest/constraints.txt -e '.[test]'
	@touch $@

.venv-peers/bin/python:
	$(if $(PEERS_PYTHON),,$(error mitmproxy 12 needs Python 3.12 or newer, and there is none on PATH. \
		Install one, then run: make bench PEERS_PYTHON=/path/to/python3.12))
	$(PEERS_PYTHON) -m venv .venv-peers

.venv-peers/has-peers: tests/bench/peers.txt | .venv-peers/bin/python
	.venv-peers/bin/python $(INSTALL) -r $<
	@touch $@
