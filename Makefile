VENV ?= .venv
BIN := $(VENV)/bin
PEERS := .venv-peers

.PHONY: install demo test lint peers

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml uv.lock scripts/install.sh
	scripts/install.sh $(VENV)
	@touch $@

demo: install
	@$(BIN)/python examples/demo.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	$(BIN)/pytest --numprocesses=2 --dist=loadfile

# PyTorch and `transformers`, which the parity tests and the benchmarks compare with.
peers: $(PEERS)/.installed

$(PEERS)/.installed: benchmarks/peers/requirements.txt | install
	python3 -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet -r $<
	@touch $@
