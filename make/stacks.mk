.PHONY: bench-sampler

bench: bench-sampler

bench-sampler: all framework-envs
	scripts/offline python3 bench/sampler.py $(BENCH_ARGS)
