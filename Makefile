# Each target installs what it needs into one virtual environment.
PYTHON ?= python3
VENV ?= .venv
# With EXTRAS=torch, PyTorch's tests run too.
EXTRAS ?=
BIN = $(VENV)/bin

.PHONY: demo test bench pictures

demo: $(VENV)/.has-core
	$(BIN)/paribus demo

test: $(VENV)/.has-test $(EXTRAS:%=$(VENV)/.has-%)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks.everyday
	$(BIN)/python -m benchmarks.peers
	$(BIN)/python -m benchmarks.growth

pictures: $(VENV)/.has-test
	$(BIN)/python -m docs.pictures.redraw

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]"
	touch $@
