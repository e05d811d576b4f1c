PYTHON ?= $(shell name=python$$(cat .python-version); $$name -c "" 2>/dev/null && echo $$name || echo python3)
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal

.PHONY: demo test test-unit test-wheel lint setup

demo: setup
	$(BIN)/tgtda recipe demo

test: lint
	$(PYTEST)

test-unit: setup
	$(PYTEST) tests/unit

test-wheel: setup
	scripts/test_wheel.sh

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/shellcheck $(shell find recipes scripts -name '*.sh') .ci/run

setup: .venv/ready

.venv/ready: pyproject.toml constraints.txt overrides.txt fairseq_tgtda/compat/startup.*
	scripts/setup.sh "$(PYTHON)"
	touch $@
