# Every target does its own set-up. They need only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
# Most tests wait on servers, so files run side by side. PARALLEL= runs them one at a time.
PARALLEL ?= --numprocesses 3 --dist loadfile
KERNEL_TESTS := $(addprefix tests/unit/,blend classify kernels lists recommend text where)

.PHONY: demo test test-slow test-bounds lint faults chaos bench install clean

demo: install  ## The whole pipeline, on throw-away servers
	$(BIN)/palate demo

test: install .venv/installed-dev  ## All but the slowest tests, on real Apache Kafka and Redis
	$(BIN)/pytest $(PARALLEL) -m "not slow" $(ARGS)

test-slow: install .venv/installed-dev  ## The rest: mostly faults
	$(BIN)/pytest $(PARALLEL) -m slow $(ARGS)

test-bounds: .venv/installed-dev  ## The kernels' unit tests, with every array index checked
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest $(KERNEL_TESTS) $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

faults: install .venv/installed-dev  ## The fault tests on replicated servers, under each ranking
	$(BIN)/pytest tests/faults --clusters --ranking blend $(ARGS)
	$(BIN)/pytest tests/faults --clusters --ranking content $(ARGS)

chaos: install .venv/installed-dev  ## 1,000,000 events through at least 50 faults
	$(BIN)/python -m tests.faults.chaos $(ARGS)

bench: install .venv/installed-bench  ## Palate beside its baselines
	$(BIN)/python -m benchmarks $(ARGS)

install: .venv/compiled  ## Just .venv/bin/palate

clean:
	rm -rf .venv dist .hypothesis .mypy_cache .pytest_cache .ruff_cache

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Palate needs Python 3.11 or later: run make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/installed-%: .venv/installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@

.venv/compiled: .venv/installed $(shell find shared -name '*.py')
	$(BIN)/palate compile
	@touch $@
