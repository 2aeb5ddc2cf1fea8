.PHONY: bench-query
bench: bench-query

bench-query: bench-inputs
	scripts/offline python3 bench/query.py $(BENCH_ARGS)
