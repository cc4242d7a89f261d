# testcam with Chromium and Node. Build testcam's own image first: docker build -t testcam .
ARG BASE=testcam
FROM ${BASE}
RUN apt-get update -qq \
 && apt-get install -y -qq --no-install-recommends chromium chromium-driver nodejs npm >/dev/null \
 && rm -rf /var/lib/apt/lists/*
