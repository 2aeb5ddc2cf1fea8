# Cloud Storage, S3 and Vertex AI, against servers on loopback.
.PHONY: test-cloud
test: test-cloud

test-cloud: all sanitized
	@! command -v micromamba >/dev/null || scripts/framework-env minio >/dev/null
	scripts/offline $$(scripts/python-env cloud)/bin/python -m pytest tests/cloud $(PYTEST_ARGS)
