PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
DEVELOPING := .venv/.developing
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run demo test quick lint docs bench dev

run: $(INSTALLED)
	@$(BIN)/cockpit

demo: $(INSTALLED)
	@$(BIN)/cockpit demo

test: dev
	$(BIN)/pytest

quick: dev
	$(BIN)/pytest -q --ignore tests/lab --ignore tests/cli --ignore tests/agents --ignore tests/ui/test_terminal.py

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: dev
	$(BIN)/python -m docs.generate

bench: dev
	$(BIN)/python -m benchmarks.gate_cost
	$(BIN)/python -m benchmarks.first_frame

dev: $(DEVELOPING)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Cockpit needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(DEVELOPING): $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
