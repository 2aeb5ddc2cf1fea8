.PHONY: framework-envs test-frameworks-python bench-python bench-trace-budget bench-verdicts

test-frameworks: test-frameworks-python
bench: bench-python bench-trace-budget bench-verdicts

framework-envs:
	@scripts/install-packages test frameworks
	@for name in tensorflow jax pytorch; do scripts/framework-env $$name >/dev/null || exit; done
	@scripts/python-env ray >/dev/null

test-frameworks-python: all sanitized framework-envs
	scripts/offline $(TEST_PYTHON) -m pytest tests/frameworks $(PYTEST_ARGS)

bench-python: all framework-envs
	scripts/offline python3 bench/python_overhead.py

bench-trace-budget: all framework-envs
	scripts/offline python3 bench/trace_budget.py $(BENCH_ARGS)

bench-verdicts: all framework-envs
	scripts/offline python3 bench/mended_twins.py
	scripts/offline python3 bench/planted_faults.py
	scripts/offline python3 bench/planted_functions.py
