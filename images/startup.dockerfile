# Last, for one whose image.toml lists code under `startup`.
COPY startup /opt/startup
RUN python3 -m compileall -q /opt/startup
ENV PATH=/opt/startup/bin:$PATH PYTHONPATH=/opt/startup
