# Every target sets up $(VENV) by itself, from the pins in requirements.txt.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

CPP := $(wildcard revsum_jax/kernels/cpu/cpp/*)

define build_kernels
$(BIN)/cmake -S . -B $(1) --log-level=WARNING -DPython_EXECUTABLE=$(abspath $(BIN)/python) $(2)
$(BIN)/cmake --build $(1) --parallel 2
endef

.PHONY: install install-peers demo test test-slow test-checked arm lint pins wheels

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
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow"

# Three workers on two cores, since these tests often wait.
test-slow: install-peers
	$(BIN)/pytest -n 3 --dist worksteal -m slow

# The kernels' tests again, on a build with AddressSanitizer and UBSan. Needs GCC on Linux.
test-checked: install
	$(call build_kernels,build/checked,-DREVSUM_CHECKED=ON -DCMAKE_CXX_COMPILER=g++)
	$(BIN)/cmake --install build/checked --prefix build/checked
	LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 PYTHONPATH=$(CURDIR)/build/checked \
		$(BIN)/pytest -n 2 --capture=sys tests/kernels/native

# Compiles the kernels for Arm, from any machine that has Debian's g++-aarch64-linux-gnu.
arm: install
	$(call build_kernels,build/arm,-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
		-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS=-Werror)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/shellcheck .ci/* launch/*.sh
	$(BIN)/clang-format --dry-run --Werror $(CPP)
	echo $(filter %.cc,$(CPP)) | xargs -n 1 -P 2 sh -c '$(BIN)/clang-tidy --quiet "$$1" -- -std=c++20 \
		-fopenmp-simd -isystem "$$0"' "$$($(BIN)/python -c 'import jax; print(jax.ffi.include_dir())')"

# What launch/gpu_check.sh needs and a JAX image may lack, for a host without a network.
HOST_PYTHON ?= 3.12
wheels:
	$(PYTHON) -m pip download --quiet --dest wheels --only-binary :all: -c requirements.txt \
		--python-version $(HOST_PYTHON) --platform manylinux2014_x86_64 jaxtyping pydantic

# Needs uv. The pins carry markers for every supported Python and platform. They hold no plug-in,
# but JAX is pinned to a release whose plug-ins are out.
PLUGINS ?= cuda cuda12 tpu
RESOLVE := uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --upgrade --quiet
pins:
	$(RESOLVE) $(PLUGINS:%=--extra %) -o build/with-plugins.txt
	$(RESOLVE) -c build/with-plugins.txt --no-annotate --custom-compile-command "make pins" \
		-o requirements.txt
