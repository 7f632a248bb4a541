# The mlip image with torch's CUDA build, which brings CUDA's libraries. The host gives the driver.
ARG BASE
FROM ${BASE}

# `===` refuses the CPU build, whose version has a suffix.
RUN /opt/venv/bin/pip install --no-cache-dir --disable-pip-version-check 'torch===2.13.0'
# Or torch sends some operations on a GPU to Triton, which needs a C compiler that the image lacks.
ENV TORCH_DISABLE_NATIVE_JIT=1
