# Every target sets up $(VENV) by itself, from the pins in requirements.txt.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

CPP := $(wildcard revsum_jax/kernels/cpu/cpp/*)

.PHONY: install install-peers demo test test-slow test-native lint pins

install: $(VENV)/.installed

$(VENV)/.pinned: requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-deps -r requirements.txt
	touch $@

$(VENV)/.installed: $(VENV)/.pinned pyproject.toml CMakeLists.txt $(CPP)
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

install-peers: install $(VENV)/.peers-installed

$(VENV)/.peers-installed: $(VENV)/.pinned requirements-peers.txt
	$(BIN)/python -m pip install --quiet -r requirements-peers.txt
	touch $@

demo: install
	$(BIN)/revsum train --config demo --workdir runs/demo
	$(BIN)/python examples/predict.py runs/demo

test: install
	$(BIN)/pytest -n 2 -m "not slow"

test-slow: install-peers
	$(BIN)/pytest -n 2 -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/shellcheck .ci/run launch/*.sh

# Needs uv. The pins carry markers for every supported Python and platform.
pins:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --upgrade \
		--no-annotate --custom-compile-command "make pins" --quiet -o requirements.txt
