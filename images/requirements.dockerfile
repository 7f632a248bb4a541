# Next, for one with a requirements.txt. pip compiles bytecode, which each sandbox would do again.
COPY requirements.txt /opt/requirements.txt
RUN python3 -m venv /opt/venv \
 && /opt/venv/bin/pip install --no-cache-dir --disable-pip-version-check -r /opt/requirements.txt
ENV PATH=/opt/venv/bin:$PATH
