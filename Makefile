# Each target first creates .venv and installs smcca into it, if that is needed.
PYTHON ?= python3
PARAMS ?= nhanes
BIN := .venv/bin

.PHONY: report test lint lab notebooks docs paper examples benchmarks

report: .venv/.has-test
	$(BIN)/smcca report $(PARAMS) $(OPTIONS)

# Each of the two workers gets one thread. A notebook's cells must stay on one worker.
test: lint
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist loadscope \
		--nbval --nbval-current-env tests notebooks

lint: .venv/.has-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

lab: .venv/.has-test
	$(BIN)/jupyter lab notebooks

notebooks: .venv/.has-test
	$(BIN)/python -m tools.notebooks $(NAMES)

docs: .venv/.has-test
	$(BIN)/python -m tools.params_page

paper: .venv/.has-test
	$(BIN)/smcca report literature stability stability-paper ukbiobank-paper simulation-paper \
		--out reports/paper $(OPTIONS)

examples: .venv/.has-test
	$(BIN)/python -m tools.examples

benchmarks: .venv/.has-benchmarks
	$(BIN)/python -m benchmarks

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "smcca needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -f $@; exit 1; }

.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@
