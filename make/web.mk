# The dashboard. CMake builds its page; the packages installed here only check and test it.
.PHONY: test-web lint-web format-web bench-timeline
WITH_NODE = $(CURDIR)/scripts/with-node 20
WEB_BIN = $(WITH_NODE) web/node_modules/.bin
WEB_TESTS = tests/web/*.test.mjs
WEB_PRETTIER = $(WEB_BIN)/prettier --config web/package.json --log-level warn web tests/web

test: test-web
lint: lint-web
format: format-web
bench: bench-timeline
test-cloud test-frameworks-python: web/node_modules/.package-lock.json

web/node_modules/.package-lock.json: web/package-lock.json
	@scripts/install-packages build
	cd web && $(WITH_NODE) npm ci --prefer-offline --loglevel=error

test-web: sanitized web/node_modules/.package-lock.json
	scripts/offline $(WITH_NODE) node --test --test-concurrency=2 $(WEB_TESTS)

lint-web: web/node_modules/.package-lock.json
	$(WEB_BIN)/tsc --project web
	$(WEB_BIN)/eslint --config web/eslint.config.js web tests/web
	$(WEB_PRETTIER) --check

format-web: web/node_modules/.package-lock.json
	$(WEB_PRETTIER) --write

bench-timeline: all
	cmake --build build --target bench_viewport bench_xspace_lengthen
	scripts/offline python3 bench/timeline.py
