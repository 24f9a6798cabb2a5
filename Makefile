VENV ?= .venv
BIN := $(VENV)/bin
PEERS := .venv-peers
EXTRAS_KEPT := $(or $(EXTRAS),$(shell cat $(VENV)/.installed 2>/dev/null))

.PHONY: always install demo test test-slow lint peers bench

install: $(VENV)/.installed

# Naming EXTRAS installs again. The extras stay until others are named.
$(VENV)/.installed: pyproject.toml uv.lock scripts/install.sh $(if $(EXTRAS),always)
	EXTRAS="$(EXTRAS_KEPT)" scripts/install.sh $(VENV)
	@echo "$(EXTRAS_KEPT)" > $@

demo: install
	@$(BIN)/python examples/demo.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

test: lint
	$(BIN)/pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder -m "not slow"

test-slow: install
	$(BIN)/pytest --numprocesses=2 --dist=loadfile -m slow

# PyTorch and `transformers`, which the parity tests and the benchmarks compare with.
peers: $(PEERS)/.installed

$(PEERS)/.installed: benchmarks/peers/requirements.txt | install
	python3 -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --no-compile -r $< $(PEER_PINS)
	@touch $@

# All rows together take two hours. ROWS names some of them.
bench: peers
	$(PEERS)/bin/pip install --quiet -r benchmarks/peers/speed.txt
	$(BIN)/python -m benchmarks.speed $(ROWS)
