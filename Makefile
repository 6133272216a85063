PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
RUST := Cargo.toml Cargo.lock $(shell find rust/core rust/bindings -name '*.rs' -o -name Cargo.toml)

.PHONY: build test lint

build: $(VENV)/built

$(VENV)/ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --quiet --group dev
	touch $@

$(VENV)/built: $(VENV)/ready $(RUST)
	VIRTUAL_ENV=$(abspath $(VENV)) $(BIN)/maturin develop --release --quiet
	touch $@

test: build
	$(BIN)/pytest

lint: build
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest toolwire._native
	cargo fmt --all --check
	PYO3_PYTHON=$(abspath $(BIN))/python cargo clippy --workspace --all-targets -- -D warnings

# LiteLLM pins many packages, so it has an environment of its own.
export LITELLM := $(abspath $(VENV)-litellm)/bin/litellm

$(LITELLM):
	$(PYTHON) -m venv $(VENV)-litellm
	$(VENV)-litellm/bin/pip install --quiet 'litellm[proxy]' msgspec

.PHONY: test-heavy
test-heavy: export PATH := $(PATH):/usr/sbin
test-heavy: build $(LITELLM)
	command -v nginx || { apt-get update -qq && apt-get install -y -qq nginx-light; }
	$(BIN)/pytest tests/heavy/test_*.py
