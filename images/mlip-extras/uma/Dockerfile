# The mlip image with an environment for UMA, which is built only for those who ask for it.
ARG BASE
FROM ${BASE}

# fairchem-core 2.21 is the last release that loads uma-s-1, and its default settings compile nothing.
# It needs an older torch, and so shares nothing with /opt/venv. torch itself pins CUDA's libraries.
COPY requirements.txt /opt/uma.txt
RUN /usr/bin/python3 -m venv /opt/uma \
 && /opt/uma/bin/pip install --no-cache-dir --disable-pip-version-check -r /opt/uma.txt
