# What Dockerfiles expect of the official python and ubuntu images, and of uv's.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      curl libpython3-dev python-is-python3 python3-pip \
 && apt-get clean && rm -rf /var/lib/apt/lists/* /usr/lib/python3*/EXTERNALLY-MANAGED \
 && pip install --no-cache-dir --target /tmp/uv uv==0.9.7 \
 && mv /tmp/uv/bin/uv /tmp/uv/bin/uvx / && rm -r /tmp/uv
