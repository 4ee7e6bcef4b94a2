# The usual tasks, over CMake. They build for this machine, unless GPU names another: `make GPU=h100`,
# GPU=8.6, GPU=none or GPU=all. The build folder keeps that choice until GPU=native.
# CMAKE_FLAGS passes other options on.
BUILD ?= build
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)
export TILEWORK_BUILD := $(abspath $(BUILD))

# With ccache, pip takes the objects that this build has compiled. Its depend mode is needed
# since nvcc preprocesses for one GPU only.
ifneq ($(shell command -v ccache),)
export CMAKE_C_COMPILER_LAUNCHER := ccache
export CMAKE_CUDA_COMPILER_LAUNCHER := ccache
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_DEPEND := 1
endif

.PHONY: all configure setup tools demo install test test-torch test-install test-aarch64 wheel sanitize fuzz lint format peers clean

all: configure
	cmake --build $(BUILD)

# A machine that has the tools already can build without `make setup`, and so without a network.
HAS_TOOLS := $(shell command -v ninja >/dev/null && cmake --version 2>/dev/null | \
	awk -F'[ .]' 'NR == 1 && $$3 * 100 + $$4 >= 326')

IS_NEW := $(if $(wildcard $(BUILD)/build.ninja),,yes)
configure: | $(if $(HAS_TOOLS),,$(VENV)/ready)
ifneq ($(IS_NEW)$(GPU)$(CMAKE_FLAGS),)
	cmake -S . -B $(BUILD) -G Ninja -DPython_EXECUTABLE="$$(command -v python3)" \
		$(if $(IS_NEW)$(GPU),-DTILEWORK_TARGET=$(or $(GPU),native)) $(CMAKE_FLAGS)
endif

setup: $(VENV)/ready

$(VENV)/ready: requirements/build.txt scripts/setup.sh
	sh scripts/setup.sh $(VENV)
	touch $@

# The other sets of tools are installed when first needed.
$(VENV)/has-%: requirements/%.txt | $(VENV)/ready
	python -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

demo: configure
	cmake --build $(BUILD) --target tilework_cli
	$(BUILD)/tilework bench solve -n 6 --batch 1000000

# What is installed may be run on other machines, so it has every target.
PREFIX ?= /usr/local
install:
	$(MAKE) BUILD=build-all GPU=all CMAKE_FLAGS='-DTILEWORK_DEVELOPER=OFF -DTILEWORK_PYTHON=OFF'
	cmake --install build-all --prefix $(PREFIX)

# Tests run side by side, and threads that spin while they wait would slow each other down.
test test-torch sanitize: export OPENBLAS_NUM_THREADS := 1
test test-torch sanitize: export OMP_WAIT_POLICY := passive

test: all $(VENV)/has-test
	ctest --test-dir $(BUILD) --output-on-failure
	python -m pytest -n auto

# The tests that need PyTorch, which `make test` skips unless .venv has it. They run in an
# environment of their own, since PyPI's PyTorch brings gigabytes of CUDA with it.
TORCH_ENV := $(VENV)/torch
$(TORCH_ENV)/ready: requirements/torch.yml | $(VENV)/ready
	micromamba create --quiet --yes --prefix $(TORCH_ENV) --file $<
	touch $@

# All that the tests and the linters would install.
tools: $(VENV)/has-test $(VENV)/has-lint $(TORCH_ENV)/ready

test-torch: all $(TORCH_ENV)/ready
	$(TORCH_ENV)/bin/python -c 'import torch'
	$(TORCH_ENV)/bin/python -m pytest -n auto -k torch

# These need a package index, and without ccache they compile everything three more times.
test-install: all $(VENV)/has-test
	python -m pytest -m install

# The C tests for Arm, under emulation. docs/install.md names the packages that this needs.
# The loader and the C library must both be the cross compiler's, and that folder has no zlib.
test-aarch64: export QEMU_LD_PREFIX := /usr/aarch64-linux-gnu
test-aarch64: export QEMU_SET_ENV := LD_LIBRARY_PATH=/usr/aarch64-linux-gnu/lib
test-aarch64:
	CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++ $(MAKE) BUILD=build-aarch64 GPU=none \
		CMAKE_FLAGS='-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
		-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 -DZLIB_USE_STATIC_LIBS=ON -DTILEWORK_PYTHON=OFF'
	ctest --test-dir build-aarch64 --output-on-failure

# These compilers link against an old C library. They would also have every binary look in their folder.
WHEEL_ENV := $(VENV)/wheel
$(WHEEL_ENV)/ready: requirements/wheel.yml
	micromamba create --quiet --yes --prefix $(WHEEL_ENV) --file $<
	sed -i 's/!static:-rpath /!static:-rpath-link /' $(WHEEL_ENV)/lib/gcc/*/*/specs
	touch $@

wheel: export PATH := $(WHEEL_ENV)/bin:$(PATH)
wheel: $(WHEEL_ENV)/ready
	rm -rf build-wheel/dist
	CC=gcc CXX=g++ CUDAHOSTCXX=g++ CMAKE_PREFIX_PATH=$(WHEEL_ENV) python -m build --sdist --wheel \
		--outdir build-wheel/dist -Cbuild-dir=build-wheel -Ccmake.define.TILEWORK_BUNDLE_FROM=$(WHEEL_ENV)
	auditwheel repair --plat manylinux_2_28_x86_64 --wheel-dir dist build-wheel/dist/*.whl
	cp build-wheel/dist/*.tar.gz dist

SANITIZED_TESTS ?= not (gpu or large or install)
# The CPU tests again, built without CUDA and with the address and undefined-behaviour sanitizers.
# Python was built without them, so their runtime is preloaded, and leaks are sought in our programs.
sanitize: export ASAN_OPTIONS := allocator_may_return_null=1:malloc_context_size=0:quarantine_size_mb=16
sanitize: $(VENV)/has-test
	$(MAKE) BUILD=build-checked GPU=none CMAKE_FLAGS=-DTILEWORK_SANITIZE=ON
	ctest --test-dir build-checked --output-on-failure
	TILEWORK_BUILD=$(CURDIR)/build-checked ASAN_OPTIONS=$$ASAN_OPTIONS:detect_leaks=0 \
		LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
		python -m pytest -n auto -m '$(SANITIZED_TESTS)' --capture=sys

FUZZ_SECONDS ?= 60
fuzz: $(VENV)/ready
	CC=clang CXX=clang++ $(MAKE) BUILD=build-fuzz GPU=none \
		CMAKE_FLAGS='-DTILEWORK_PYTHON=OFF -DTILEWORK_FUZZ=ON'
	python scripts/fuzz.py build-fuzz $(FUZZ_SECONDS)

lint: all $(VENV)/has-lint
	sh scripts/lint.sh $(BUILD)

format: $(VENV)/has-lint
	sh scripts/lint.sh --fix

peers: all $(VENV)/has-peers
	cmake -S . -B $(BUILD) -DCMAKE_PREFIX_PATH=$(VENV)
	cmake --build $(BUILD) --target tilework-peers

clean:
	rm -rf $(BUILD)
