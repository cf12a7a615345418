PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo servers screenshot test measure bench bench-gateway lint setup constraints

demo: setup
	@$(BIN)/locum demo $(ARGS)

test: setup
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest $(or $(ARGS),--numprocesses 3 --dist loadfile --no-loadscope-reorder --durations 10 -m 'not measure')

measure: setup
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 -m measure

bench: setup
	$(BIN)/python benchmarks/estate.py $(ARGS)

bench-gateway: setup
	$(BIN)/python benchmarks/gateway.py $(ARGS)

screenshot: setup
	$(BIN)/python scripts/screenshot.py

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

# Independent programs that some tests run against. Without them, those tests skip.
servers: setup
	mkdir -p .servers/node && cp tests/interop/package.json .servers/node/
	npm install --silent --no-audit --no-fund --prefix .servers/node
	test -d .servers/authgent || $(BIN)/uv venv --quiet --python $(BIN)/python .servers/authgent
	$(BIN)/uv pip install --quiet --python .servers/authgent/bin/python authgent-server==0.3.4
	test -d .servers/frameworks || $(BIN)/uv venv --quiet --python $(BIN)/python .servers/frameworks
	$(BIN)/uv pip install --quiet --python .servers/frameworks/bin/python fasta2a==2.1.1 pydantic-ai-slim==2.85.0 uvicorn
	! command -v micromamba >/dev/null || test -d .servers/conda || micromamba create --quiet --yes \
		--prefix "$$PWD/.servers/conda" --channel conda-forge \
		valkey-server kubernetes-helm kubernetes-client kubernetes-server etcd docker-compose prometheus

constraints:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev \
		--no-header --no-annotate --output-file constraints.txt pyproject.toml
