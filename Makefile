PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint gpu-check

run: .venv/installed-run
	$(BIN)/snakemake --cores 8

test: .venv/installed-test
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports --no-cache
	$(BIN)/snakefmt --check Snakefile workflow/rules

# It installs nothing: GPU nodes often have no network. It uses .venv if that exists.
gpu-check:
	@PYTHONPATH=workflow $(firstword $(wildcard $(BIN)/python) $(PYTHON)) -m benchmarks.gpu

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
