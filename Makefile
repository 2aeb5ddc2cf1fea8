# Every target installs what it is missing. The files in make/ add to test, lint and bench.
SHELL := bash
.DEFAULT_GOAL := all
.NOTPARALLEL:
PREFIX ?= /usr/local
WERROR ?= $(if $(CI),ON,OFF)
CONFIGURE = cmake -G Ninja --log-level=WARNING -DSTEPSCOPE_WERROR=$(WERROR)
TEST_PYTHON = $$(scripts/python-env test)/bin/python

.PHONY: all install demo clean format locks sanitized
.PHONY: test test-unit test-threads test-e2e test-frameworks lint lint-c lint-python lint-shell
.PHONY: lint-includes bench bench-recorder fuzz

all:
	@scripts/install-packages build
	@$(CONFIGURE) -B build >/dev/null
	@cmake --build build

install: all
	cmake --install build --prefix $(PREFIX)

demo: all
	@scripts/install-packages demo
	@scripts/demo $(DEMO_ARGS)

sanitized:
	@scripts/install-packages build test
	@$(CONFIGURE) -B build/sanitize -DCMAKE_BUILD_TYPE=Debug -DSTEPSCOPE_TESTS=ON \
		-DSTEPSCOPE_SANITIZE=address,undefined >/dev/null
	@cmake --build build/sanitize

test: test-unit test-threads test-e2e

test-unit: sanitized
	scripts/offline ctest --test-dir build/sanitize --output-on-failure -j 2

# Without address randomisation, which ThreadSanitizer cannot follow on recent kernels.
test-threads: all
	@scripts/install-packages test
	@$(CONFIGURE) -B build/thread -DCMAKE_BUILD_TYPE=Debug -DSTEPSCOPE_TESTS=ON \
		-DSTEPSCOPE_SANITIZE=thread >/dev/null
	@cmake --build build/thread --target recorder_test
	scripts/offline setarch -R ctest --test-dir build/thread --output-on-failure -R '^recorder'

test-e2e: all sanitized
	scripts/offline $(TEST_PYTHON) -m pytest tests/e2e -n 3 $(PYTEST_ARGS)

lint: lint-c lint-includes lint-python lint-shell

lint-c: sanitized
	@scripts/install-packages lint
	scripts/lint-c

lint-includes:
	scripts/lint-includes

lint-python:
	$$(scripts/python-env lint)/bin/ruff check .
	$$(scripts/python-env lint)/bin/ruff format --check .

lint-shell:
	@scripts/install-packages lint
	shellcheck .ci/run $$(grep -rlE '^#!.*\b(ba)?sh$$' scripts)

bench: bench-recorder

bench-recorder: all framework-envs
	@cmake --build build --target bench_scope bench_sleeper
	scripts/offline python3 bench/scope_cost.py
	scripts/offline python3 bench/many_workers.py

FUZZ_SECONDS ?= 600
fuzz:
	@scripts/install-packages build test fuzz
	@CC=clang $(CONFIGURE) -B build/fuzzing -DCMAKE_BUILD_TYPE=Debug -DSTEPSCOPE_TESTS=ON \
		-DSTEPSCOPE_FUZZ=ON -DSTEPSCOPE_SANITIZE=address,undefined >/dev/null
	@cmake --build build/fuzzing --target fuzzers
	scripts/offline scripts/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

format:
	git ls-files -z '*.c' '*.h' '*.cc' | xargs -0 clang-format -i
	$$(scripts/python-env lint)/bin/ruff format .

locks:
	scripts/lock-envs $(LOCKS)

clean:
	rm -rf build

include $(wildcard make/*.mk)
