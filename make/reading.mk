.PHONY: bench-inputs bench-reading bench-shards

bench: bench-reading bench-shards

bench-inputs: all
	@cmake --build build --target bench_xspace_lengthen bench_xspace_walk

bench-reading: bench-inputs
	@scripts/install-packages test
	@for name in tensorflow simdjson; do scripts/framework-env $$name >/dev/null || exit; done
	@scripts/python-env hta >/dev/null
	scripts/offline python3 bench/reading.py $(BENCH_ARGS)

bench-shards: bench-inputs
	scripts/offline python3 bench/shards.py
