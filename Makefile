PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
MAIN_PATH := tests/golden tests/tools/test_tables.py \
	tests/library/test_river.py tests/library/test_sklearn.py \
	tests/worker/test_avro.py tests/worker/test_plain_json.py \
	tests/worker/test_settings.py tests/worker/test_http.py tests/worker/test_store.py \
	tests/test_docs.py::test_the_readme_leads_from_a_table_to_a_worker_that_serves_the_saved_model \
	'tests/kafka/test_main_job.py::test_predictions_match_an_unbroken_run_across_sigterm_and_sigkill[anticipating]'

.PHONY: demo install test test-lowest lint docs faults bench

demo: install
	$(BIN)/tskstream demo

install: .venv/.runtime

test: .venv/.dev
	$(BIN)/python -m tests.compile_kernels
	$(BIN)/pytest --numprocesses 3 --dist loadgroup

# The main path, with the oldest libraries that pyproject.toml allows and the oldest Kafka supported.
test-lowest: export TEST_KAFKA_VERSION := 3.9.1
test-lowest: export NUMBA_CACHE_DIR := $(CURDIR)/$(LOWEST)/kernels
test-lowest: $(LOWEST)/.installed
	env -u TEST_KAFKA $(LOWEST)/bin/pytest --numprocesses 2 --dist loadfile $(MAIN_PATH)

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

# Only the project's own requirements are held down. The test tools then come at their latest.
$(LOWEST)/.installed: .venv/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct \
		--editable '.[registry,sklearn,river]'
	$(BIN)/uv pip install --quiet --python $(LOWEST) hypothesis jsonschema pytest pytest-xdist pyyaml
	touch $@

.venv/peers/.installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet --requirement $<
	touch $@
