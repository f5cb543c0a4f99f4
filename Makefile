# Each target sets up what it needs, in .venv and build/, and redoes only what has changed.

PYTHON ?= python3
TORCH ?= 2.11.0
JOBS ?= $(shell nproc)
SYSTEM_PACKAGES ?= scripts/system-packages
# ON compiles and lints a folder at a time, which is quickest from scratch. OFF takes a file at a
# time, which is quicker after a small change, and finds missing includes and unused constants.
UNITY ?= ON
FUZZ_CXX ?= clang++-19
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= stored_graph dgl cache_entry load partition edge_list matrix_market metis
SEEDS ?= 100
FIRST_SEED := $(shell date +%s)

VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
export PATH := $(BIN):$(PATH)
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)

PIP := "$(BIN)/python" -m pip
INSTALL := $(PIP) install --quiet --constraint requirements-dev.txt
# Idle OpenMP threads sleep, since the processes share the cores.
PYTEST := env -u PYTHONPATH OMP_WAIT_POLICY=passive "$(BIN)/pytest" -q -n $(JOBS)
# Without isolation and in a folder that is kept, a second build compiles only what changed.
INCREMENTAL := --no-build-isolation --config-settings=build-dir=build/python \
  --config-settings=cmake.define.CMAKE_UNITY_BUILD=$(UNITY)
CONFIGURE := cmake -G Ninja -DTIGA_TESTS=ON -DCMAKE_UNITY_BUILD=$(UNITY) --log-level=WARNING

# Folders are listed too, so that removing a file counts as a change.
PACKAGE_FILES := CMakeLists.txt pyproject.toml \
  $(shell find include src python -name __pycache__ -prune -o ! -name _core.pyi ! -name '*.so' -print)
CXX_FILES := $(shell find include src python tests examples benchmarks \
  -name '*.cpp' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh')

.PHONY: help demo install test test-cpp test-python test-emulated lint lint-python lint-cpp format wheel \
  sdist fuzz soak check-wheel check-install check-torch check-cmake sanitized clean
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' Makefile

demo: install ## Recover a plate's conductivities from its temperatures
	"$(BIN)/python" examples/plate.py

install: $(VENV)/tiga.stamp ## Build Tiga and install it into .venv

test: test-cpp test-python test-emulated ## Run all the tests

sanitized: $(VENV)/system.stamp
	$(CONFIGURE) -B build/sanitize -DTIGA_SANITIZE=ON -DTIGA_PYTHON=OFF -DCMAKE_CXX_FLAGS=-g1
	cmake --build build/sanitize

test-cpp: sanitized ## The C++ tests, under the sanitizers
	seq 0 $$(($(JOBS) - 1)) | UBSAN_OPTIONS=print_stacktrace=1 GTEST_TOTAL_SHARDS=$(JOBS) \
	  xargs -P $(JOBS) -I % env GTEST_SHARD_INDEX=% build/sanitize/tests/cpp/tiga_tests --gtest_brief=1

test-python: install $(VENV)/test.stamp ## The Python tests, against the installed package
	$(PYTEST)

test-emulated: install $(VENV)/test.stamp ## The same, as CUDA kernels on an emulated GPU
	$(PYTEST) --device=emulated -m "not once"

fuzz: install $(VENV)/fuzz.stamp ## Fuzz each parser for FUZZ_SECONDS
	cmake -G Ninja -S tests/fuzz -B build/fuzz -DCMAKE_CXX_COMPILER=$(FUZZ_CXX) --log-level=WARNING
	cmake --build build/fuzz
	PYTHONPATH=tests/python python tests/fuzz/seeds.py build/fuzz/corpus
	for target in $(FUZZ_TARGETS); do tests/fuzz/run build/fuzz $(FUZZ_SECONDS) $$target || exit; done

soak: install $(VENV)/test.stamp ## The random programs on SEEDS new seeds, and 100,000 calls for leaks
	TIGA_TEST_FIRST_SEED=$(FIRST_SEED) TIGA_TEST_SEEDS=$(SEEDS) $(MAKE) test-cpp
	TIGA_TEST_FIRST_SEED=$(FIRST_SEED) TIGA_TEST_SEEDS=$(SEEDS) TIGA_TEST_CALLS=100000 \
	  $(PYTEST) -k "test_random_ or test_leaks"

lint: lint-python lint-cpp ## Check formatting, lint and types

lint-python: python/tiga/_core.pyi $(VENV)/lint.stamp
	ruff format --check
	ruff check
	mypy

# build/lint is never built: it gives clang-tidy the command line of every file.
lint-cpp: $(VENV)/system.stamp $(VENV)/lint.stamp
	@clang-format --dry-run --Werror $(CXX_FILES)
	$(CONFIGURE) -B build/lint -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON -DPython_EXECUTABLE="$(BIN)/python"
	run-clang-tidy.py -quiet -hide-progress -j $(JOBS) -p build/lint '^(?!.*/nanobind)'

format: $(VENV)/lint.stamp ## Format all the code
	@clang-format -i $(CXX_FILES)
	ruff check --select I --fix --quiet
	ruff format

wheel: $(VENV)/build.stamp ## Build a wheel in dist/
	rm -f dist/tiga-*.whl
	$(PIP) wheel --quiet --no-deps $(INCREMENTAL) --wheel-dir dist .

sdist: $(VENV)/build.stamp ## Build a source archive in dist/
	rm -f dist/tiga-*.tar.gz
	python -c 'from scikit_build_core.build import build_sdist; build_sdist("dist")'

check-wheel: wheel ## Install the wheel into a clean environment and run an example there
	scripts/check-install $(PYTHON) "$(CURDIR)"/dist/tiga-*.whl

check-install: wheel sdist ## The same, and for the sdist and the git URL of the last commit
	scripts/check-install $(PYTHON) "$(CURDIR)"/dist/tiga-*.whl "$(CURDIR)"/dist/tiga-*.tar.gz \
	  "git+file://$(CURDIR)"

check-torch: wheel ## Test the wheel on another PyTorch: make check-torch TORCH=2.11.0
	scripts/check-torch $(PYTHON) "$(CURDIR)"/dist/tiga-*.whl $(TORCH)

# The library of the C++ tests has the same headers, exports and install rules as a user's.
check-cmake: sanitized install ## Install the C++ library, and build and run its examples against that
	scripts/check-cmake build/sanitize

clean: ## Remove everything built, but keep .venv
	rm -rf build dist python/tiga/_core.pyi $(VENV)/tiga.stamp

# torch goes first and alone, so that no other requirement chooses its version.
$(VENV)/build.stamp: requirements-dev.txt
	$(SYSTEM_PACKAGES) build $(PYTHON)
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	@echo "Installing PyTorch and the build tools, which can take some minutes"
	$(INSTALL) torch
	$(INSTALL) cmake nanobind ninja scikit-build-core
	touch $@

$(VENV)/system.stamp: $(VENV)/build.stamp
	$(SYSTEM_PACKAGES) test $(PYTHON)
	touch $@

$(VENV)/test.stamp: $(VENV)/build.stamp
	$(INSTALL) hypothesis nvidia-cuda-nvrtc pytest pytest-xdist torch_geometric xxhash
	touch $@

$(VENV)/fuzz.stamp: $(VENV)/test.stamp
	$(SYSTEM_PACKAGES) fuzz $(PYTHON)
	$(INSTALL) atheris
	touch $@

$(VENV)/lint.stamp: $(VENV)/build.stamp
	$(INSTALL) clang-format clang-tidy mypy ruff
	touch $@

$(VENV)/tiga.stamp: $(VENV)/build.stamp $(PACKAGE_FILES)
	@echo "Building Tiga, which takes some minutes the first time"
	$(INSTALL) $(INCREMENTAL) ".[draw,examples,metis]"
	touch $@

# mypy checks the source against the stub that the build generates from the extension.
python/tiga/_core.pyi: $(VENV)/tiga.stamp
	cp $(VENV)/lib/python*/site-packages/tiga/_core.pyi $@
