PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo install test lint docs faults bench

demo: install
	$(BIN)/tskstream demo

install: .venv/.runtime

test: .venv/.dev
	$(BIN)/python -m tests.compile_kernels
	$(BIN)/pytest --numprocesses 3 --dist loadgroup

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.dev
	$(BIN)/python -m docs.settings_table
	$(BIN)/python -m docs.metrics_table

faults: .venv/.dev
	$(BIN)/python -m tests.faults

bench: .venv/.dev .venv/peers/.installed
	$(BIN)/python -m benchmarks.side_by_side .venv/peers/bin/python

.venv/.runtime: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: .venv/.runtime
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv/peers/.installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet --requirement $<
	touch $@
