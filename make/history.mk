.PHONY: bench-history

bench: bench-history

bench-history: all
	@cmake --build build --target bench_long_run
	scripts/offline python3 bench/long_run.py $(BENCH_ARGS)
