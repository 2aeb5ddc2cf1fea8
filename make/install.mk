# The archives for users, and the slow checks of other machines than this one.
.PHONY: wheel test-old-node test-arm64

wheel:
	@scripts/install-packages build
	scripts/wheel dist

test-old-node:
	@scripts/install-packages build test
	scripts/offline $(TEST_PYTHON) -m pytest tests/old_node $(PYTEST_ARGS)

test-arm64:
	@scripts/install-packages build arm64
	@libraries=$$(scripts/unpack-packages arm64-libraries arm64) && \
		$(CONFIGURE) --no-warn-unused-cli -B build/arm64 --toolchain cmake/arm64.cmake \
		-DARM64_ROOT="$$libraries" -DSTEPSCOPE_TESTS=ON >/dev/null
	@cmake --build build/arm64
	scripts/offline ctest --test-dir build/arm64 --output-on-failure -j 2
