# Cloud Storage and Vertex AI, against servers on loopback.
.PHONY: test-cloud
test: test-cloud

test-cloud: all sanitized
	scripts/offline $$(scripts/python-env cloud)/bin/python -m pytest tests/cloud $(PYTEST_ARGS)
