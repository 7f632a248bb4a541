ARG BASE=debian:12.11-slim
FROM ${BASE} AS python
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates procps python3 python3-venv \
 && apt-get clean && rm -rf /var/lib/apt/lists/* \
 && python3 -m compileall -q /usr/lib/python3.11

FROM python AS build
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends g++ make \
 && python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH
# Playing never runs the planner's search, so its -O3 and debugging symbols only slow the build.
RUN printf '#!/bin/sh\nexec g++ "$@" -O1 -g0 -w\n' > /usr/bin/quick-g++ \
 && chmod +x /usr/bin/quick-g++ \
 && CXX=quick-g++ pip install --no-cache-dir --no-deps fast-downward-textworld==20.6.4
# TextWorld's one wheel is marked x86-64 for the sake of Inform's programs, which ALFWorld never
# runs. The rest is Python, so it serves any processor.
RUN pip install --no-cache-dir --no-deps --platform manylinux2014_x86_64 \
      --target /opt/venv/lib/python3.11/site-packages textworld==1.8.0
# TextWorld imports jericho, which brings spaCy and plays Z-machine games. ALFWorld has none,
# so it gets only the names that the import needs.
COPY requirements.txt /opt/requirements.txt
RUN pip install --no-cache-dir --no-deps -r /opt/requirements.txt \
 && printf 'class %sWarning(Warning): pass\n' UnsupportedGame TruncatedInputAction \
      > /opt/venv/lib/python3.11/site-packages/jericho.py

FROM python
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH
