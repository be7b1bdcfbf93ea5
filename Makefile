# Each target installs what it needs into one virtual environment.
PYTHON ?= python3
VENV ?= .venv
# With EXTRAS=torch, PyTorch's tests run too.
EXTRAS ?=
BIN = $(VENV)/bin
# pip compiles nothing here, so libraries are compiled as they are first imported. That must be kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test bench pictures

demo: $(VENV)/.has-core
	$(BIN)/paribus demo

test: $(VENV)/.has-test $(EXTRAS:%=$(VENV)/.has-%)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@# mypy runs beside pytest, whose start and whose browsers leave a core idle.
	$(BIN)/mypy & types=$$!; \
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile; tests=$$?; \
	wait $$types && exit $$tests

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks.everyday --methods
	$(BIN)/python -m benchmarks.peers
	$(BIN)/python -m benchmarks.conditional_importance
	$(BIN)/python -m benchmarks.monotonicity
	$(BIN)/python -m benchmarks.refits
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
