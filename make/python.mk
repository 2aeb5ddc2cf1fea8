.PHONY: test-python lint-types

test: test-python
lint: lint-types

test-python: all sanitized
	@scripts/nvidia-headers >/dev/null
	scripts/offline $(TEST_PYTHON) -m pytest tests/python $(PYTEST_ARGS)

lint-types:
	$$(scripts/python-env lint)/bin/mypy
