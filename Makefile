PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench faults docs

demo: .venv/.runtime
	$(BIN)/tskstream demo

test: .venv/.dev
	$(BIN)/pytest --numprocesses 3

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/.runtime: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: .venv/.runtime
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
