ARG BASE=debian:12.11-slim
FROM ${BASE}

# What AgentBench's operating-system tasks expect, and the SQLite shell.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      bc bzip2 ca-certificates curl file git less patch procps python3 python3-pip sqlite3 tree \
      unzip vim wget xz-utils zip \
 && apt-get clean && rm -rf /var/lib/apt/lists/* \
 && python3 -m compileall -q /usr/lib/python3.11
