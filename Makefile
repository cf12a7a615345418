PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench lint setup constraints

demo: setup
	@$(BIN)/locum demo $(ARGS)

test: setup
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest $(or $(ARGS),--numprocesses 2 --dist loadfile --durations 10)

bench: setup
	$(BIN)/python benchmarks/gateway.py $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Locum needs Python 3.11 or newer. Name one like this: make PYTHON=python3.12 demo")'
	@echo "Installing Locum into .venv ..."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@

constraints:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev \
		--no-header --no-annotate --output-file constraints.txt pyproject.toml
