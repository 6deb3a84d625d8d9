# Each target sets up what it needs in .venv. Only Python 3.11+ and make must be there first.
PYTHON ?= python3
SEEDS ?= 100000
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test lint bots bots-short faults venues mutants bench schemas

demo: .venv/product  ## The whole job on made-up agents. ARGS=--kafka or ARGS=--serve
	@$(BIN)/fillgate demo $(ARGS)

test: .venv/tools  ## Every test, on real Kafka where Java and Maven, or Docker, can run it
	$(BIN)/pytest -q -n 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bots: export FILLGATE_TEST_LONG = 1
bots bots-short: .venv/tools .venv-bots/installed  ## Real freqtrade and NautilusTrader, gated
	$(BIN)/pytest -q -n 3 -rPf tests/bots $(ARGS)

faults: .venv/tools  ## The long form of the simulator and the fault tests. It takes hours
	$(BIN)/python -m tests.faults.simulator --seeds $(SEEDS) --jobs 2
	FILLGATE_TEST_LONG=1 $(BIN)/pytest -q -s --timeout 3600 tests/faults tests/core/capital

venues: .venv/tools  ## The feeds against each simulated venue, with ten seeds
	FILLGATE_TEST_LONG=1 $(BIN)/pytest -q -n 6 tests/consumer/feeds/test_conformance.py \
		tests/consumer/feeds/test_unproven_venues.py $(ARGS)

mutants: .venv/tools  ## Plants small bugs in the core, one at a time, for tests/core to catch
	$(BIN)/python -m tests.mutants $(ARGS)

bench: .venv/tools  ## Against the peers, on one real broker. ARGS=--quick for a trial
	$(BIN)/python -m tests.benchmarks $(ARGS)

schemas: .venv/product  ## Writes the JSON Schema and AsyncAPI files again
	$(BIN)/python schemas/generate.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fillgate needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[web]'
	@touch $@

.venv/tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	@touch $@ .venv/product

.venv-bots/installed: tests/bots/requirements.txt tests/bots/constraints.txt
	$(PYTHON) -m venv .venv-bots
	.venv-bots/bin/python -m pip install --quiet --disable-pip-version-check --no-compile \
		-r tests/bots/requirements.txt -c tests/bots/constraints.txt
	@touch $@
