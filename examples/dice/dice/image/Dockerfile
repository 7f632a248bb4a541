# BASE is the task's `image`. This folder is the build context, so it holds no answers.
ARG BASE
FROM ${BASE}

COPY --chown=root:root highest /usr/local/bin/highest
RUN chmod 755 /usr/local/bin/highest
