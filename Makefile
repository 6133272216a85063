PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check
RUST := Cargo.toml Cargo.lock $(shell find rust -path rust/fuzz -prune -o \( -name '*.rs' -o -name Cargo.toml \) -print)

.PHONY: build demo test lint test-clients test-llama nginx test-heavy soak fuzz fuzz-short
.PHONY: bench bench-peers dist test-install test-oldest test-versions
.DELETE_ON_ERROR:

build: $(VENV)/built $(VENV)/dev

$(BIN)/maturin:
	@echo "Setting up $(VENV)"
	@$(PYTHON) -m venv $(VENV)
	@$(INSTALL) --upgrade 'pip>=25.3' maturin

$(VENV)/built: pyproject.toml $(RUST) | $(BIN)/maturin
	@echo "Building the Rust core"
	@PATH="$(abspath $(BIN)):$$PATH" $(INSTALL) --no-build-isolation --editable .
	@touch $@

$(VENV)/dev: pyproject.toml | $(BIN)/maturin
	@echo "Installing the development tools"
	@$(INSTALL) --group dev
	@touch $@

demo: $(VENV)/built
	@$(BIN)/python examples/demo.py

test: build
	cargo test --quiet --package toolwire-core --lib
	$(BIN)/pytest

lint: build
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest toolwire._native
	cargo fmt --all --check
	cargo fmt --manifest-path rust/fuzz/Cargo.toml --check
	PYO3_PYTHON=$(abspath $(BIN))/python cargo clippy --quiet --workspace --all-targets -- -D warnings
	cargo clippy --quiet --manifest-path rust/fuzz/Cargo.toml -- -D warnings

# The frameworks pin many packages, so these suites have environments of their own, and take toolwire from python/.
$(VENV)-%/installed: tests/%/requirements.txt | $(BIN)/maturin
	@echo "Setting up $(@D)"
	@$(PYTHON) -m venv --without-pip $(@D)
	@$(BIN)/pip --python $(@D)/bin/python install --quiet --disable-pip-version-check --requirement $<
	@touch $@

test-clients test-llama: export PYTHONPATH := $(abspath python)

# The frameworks warn of much that real providers send.
test-clients: $(VENV)/built $(VENV)-clients/installed
	$(VENV)-clients/bin/pytest --quiet -W ignore tests/clients/test_*.py

LLAMA := $(abspath $(VENV)-llama)
export LLAMA_SERVER ?= $(LLAMA)/conda/bin/llama-server
export LLAMA_MODEL := $(LLAMA)/model.gguf

$(LLAMA)/conda/bin/llama-server: | $(VENV)-llama/installed
	micromamba create --yes --quiet --prefix $(LLAMA)/conda --channel conda-forge 'llama.cpp=*=cpu*'

$(LLAMA_MODEL): tests/llama/make_model.py | $(VENV)-llama/installed
	HF_HUB_DISABLE_TELEMETRY=1 $(LLAMA)/bin/python $< $@

test-llama: $(VENV)/built $(VENV)-llama/installed $(LLAMA_SERVER) $(LLAMA_MODEL)
	$(LLAMA)/bin/pytest tests/llama/test_llama.py

# LiteLLM has an environment of its own, too.
export LITELLM := $(abspath $(VENV)-litellm)/bin/litellm

$(LITELLM):
	$(PYTHON) -m venv $(VENV)-litellm
	$(VENV)-litellm/bin/pip install --quiet 'litellm[proxy]' msgspec "backports.zstd; python_version < '3.14'"

nginx test-heavy soak bench-peers: export PATH := $(PATH):/usr/sbin

nginx:
	command -v nginx || { apt-get update -qq && apt-get install -y -qq nginx-light; }

test-heavy: build nginx $(LITELLM)
	$(BIN)/pytest tests/heavy/test_*.py

soak: build nginx
	$(BIN)/python -m tests.heavy.soak

FUZZ_SECONDS ?= 300
FUZZ := PATH="$(abspath $(BIN)):$$PATH" rust/fuzz/run

fuzz: build
	$(FUZZ) $(FUZZ_SECONDS)
	$(BIN)/python -m tests.fuzz_twin $(FUZZ_SECONDS)

fuzz-short: build
	$(FUZZ) 0

BENCH := $(BIN)/pytest --quiet --benchmark-quiet

bench: build
	$(BENCH) benches/test_streams.py benches/test_converse.py benches/test_rewrite.py benches/test_scaling.py
	$(BIN)/python -m benches.end_to_end
	$(BIN)/python -m benches.gateway
	$(BIN)/python -m benches.memory

VLLM_ROUTER := $(abspath $(VENV)-router)/bin/vllm-router

# The benchmark leaves out the router on a platform that has no wheel of it.
$(VLLM_ROUTER):
	$(PYTHON) -m venv $(VENV)-router
	-$(VENV)-router/bin/pip install --quiet --only-binary :all: vllm-router

bench-peers: build nginx $(LITELLM) $(VLLM_ROUTER)
	$(BENCH) benches/test_peers.py
	$(BIN)/python -m benches.gateway --litellm
	VLLM_ROUTER=$$(command -v $(VLLM_ROUTER)) $(BIN)/python -m benches.proxies
	$(BIN)/pytest --quiet -s tests/heavy/test_many_streams.py

PYTHONS ?= $(shell $(PYTHON) tests/install/pythons.py)

# Zig links against glibc 2.17, so the wheels also run on systems older than this one.
dist: | $(BIN)/maturin
	@$(INSTALL) 'maturin[zig]'
	rm -rf dist
	$(BIN)/maturin sdist --out dist
	PATH="$(abspath $(BIN)):$$PATH" maturin build --quiet --release --locked --out dist --target-dir target/dist \
		$(if $(filter Linux,$(shell uname)),--zig --compatibility manylinux2014) --interpreter $(PYTHONS)

test-install test-oldest: PYTHONS = $(BIN)/python

test-install test-oldest test-versions: test-%: $(VENV)/dev dist
	PYTHONS="$(PYTHONS)" $(BIN)/pytest tests/install/test_$*.py
