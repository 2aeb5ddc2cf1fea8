# The C example, ready for a Vertex AI custom job. This file has never been built.
# From the repository's root:  docker build -f examples/vertex/Dockerfile -t IMAGE .
FROM debian:bookworm-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make ca-certificates
COPY . /stepscope
WORKDIR /stepscope
RUN make clean all

FROM debian:bookworm-slim
# stepscope loads libcurl when it first talks to Google Cloud.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libcurl4 ca-certificates dataset-fashion-mnist \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /stepscope/build/stepscope /stepscope/build/examples/mnist /usr/local/bin/
COPY --from=build /stepscope/build/libstepscope.so.0 /usr/local/lib/
RUN ldconfig
# With `stepscope run` as its parent, a trainer that crashes still leaves a capture.
ENTRYPOINT ["stepscope", "run", "--", "mnist"]
