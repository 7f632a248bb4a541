# The mlip image with an environment for UMA, which is built only for those who ask for it.
ARG BASE
FROM ${BASE}

# 2.21 is the last release that loads uma-s-1, and its default settings compile nothing. It needs
# an older torch, and so shares nothing with /opt/venv.
RUN /usr/bin/python3 -m venv /opt/uma \
 && /opt/uma/bin/pip install --no-cache-dir --disable-pip-version-check \
      fairchem-core==2.21.0 torch==2.8.0
