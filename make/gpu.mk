# Real jobs on a real GPU, with the PyTorch of GPU_PYTHON (python3). They skip without one.
.PHONY: test-gpu

test-gpu: all
	scripts/offline $(TEST_PYTHON) -m pytest tests/gpu $(PYTEST_ARGS)
