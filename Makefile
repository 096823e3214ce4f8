PYTHON ?= python3
BIN := .venv/bin
# Without cached bytecode, every process would spend most of its start compiling torch and transformers.
unexport PYTHONDONTWRITEBYTECODE
# uv installs in a fraction of pip's time.
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable

.PHONY: run setup lab test bench check-gpu publish adapters

run: .venv/core
	$(BIN)/astrapop run $(if $(PROFILE),--profile $(PROFILE)) $(ARGS)

setup: .venv/core .venv/lab .venv/test

lab: .venv/lab
	$(BIN)/jupyter lab notebooks

test: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses 2 --dist loadgroup $(ARGS)

bench: .venv/test
	$(BIN)/python -m benchmarks $(ARGS)

check-gpu: .venv/test
	$(BIN)/python -m benchmarks --profile paper --random llama-2-7b $(ARGS)

publish: .venv/core
	$(BIN)/python -m astrapop_lib.publish runs/laptop

adapters: .venv/core
	$(BIN)/python -m astrapop_lib.ship data/adapters

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/core: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) .
	@touch $@

.venv/lab .venv/test: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) '.[$(@F)]'
	@touch $@
