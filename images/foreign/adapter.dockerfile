# On top of someone else's image: what the guest needs, and what the image says of itself.
# It has few steps, because the engine makes a container for each.
ARG BASE
FROM ${BASE}
USER root
COPY adapt.sh as-user /opt/harness/
RUN ["/bin/sh", "/opt/harness/adapt.sh"]
ARG IMAGE_WORKDIR IMAGE_USER IMAGE_ENTRYPOINT IMAGE_HEALTHCHECK
ENV HARNESS_WORKDIR="${IMAGE_WORKDIR}" HARNESS_USER="${IMAGE_USER}" \
    HARNESS_ENTRYPOINT="${IMAGE_ENTRYPOINT}" HARNESS_HEALTHCHECK="${IMAGE_HEALTHCHECK}"
