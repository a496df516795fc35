PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q -n 2 --dist loadfile

.PHONY: demo test test-system lint tables bench bench-gpu

demo: .venv/installed
	$(BIN)/veilbench run quickstart

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(PYTEST) -m "not system"

# Real clusters, servers, a browser and TeX. Each test skips, with the reason, where its programs are missing.
test-system: .venv/installed-dev
	$(PYTEST) -m "system and not alone"
	$(BIN)/pytest -q -m alone

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual's tables of accuracy, from docs/results/.
tables: .venv/installed
	$(BIN)/python docs/tables/write.py

# Needs MNIST, which is downloaded unless $VEILBENCH_DATA has it.
bench: .venv/installed
	$(BIN)/python benchmarks/trial.py
	$(BIN)/python benchmarks/neighbours.py
	$(BIN)/python benchmarks/checkpoints.py
	$(BIN)/python benchmarks/campaign.py
	$(BIN)/python benchmarks/start_up.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/own_parts.py
	$(BIN)/python benchmarks/array_memory.py
	$(BIN)/python benchmarks/data_checks.py
	$(BIN)/python benchmarks/table_loading.py
	$(BIN)/python benchmarks/survey_speed.py

# Installs and downloads nothing: $(PYTHON) needs torch, numpy, pydantic and platformdirs. For options, ARGS=--help.
bench-gpu:
	PYTHONPATH=harness:methods:baselines$${PYTHONPATH:+:$$PYTHONPATH} $(PYTHON) benchmarks/gpu.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e ".[dev]"
	touch $@ .venv/installed
