PYTHON ?= python3
BIN := .venv/bin
# Pinned for development only. It goes in first, so that no extra picks another build.
TORCH := torch==2.13.0

.PHONY: demo test lint doc test-lowest test-wheel

demo: .venv/.core
	$(BIN)/skmia audit breast-cancer

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

doc: .venv/.dev
	$(BIN)/sphinx-build -q -W --keep-going doc doc/_build

# Old releases of these packages use what is deprecated in each other.
test-lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/pip install -q -e . pytest pytest-xdist numpydoc \
		$$($(PYTHON) .ci/lowest_versions.py)
	OMP_NUM_THREADS=1 .venv-lowest/bin/pytest -q -n 2 -W ignore::DeprecationWarning

test-wheel:
	.ci/check_install

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q $(TORCH)
	$(BIN)/pip install -q $(TORCH) -e ".[tabpfn,torch,dask,files,dev]"
	touch $@ .venv/.core
