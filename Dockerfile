# `docker build .` makes the worker. `--target feeder` adds DuckDB, for commands that read tables.
FROM python:3.13-slim-bookworm AS base
ENV PATH=/opt/tskstream/bin:$PATH PYTHONDONTWRITEBYTECODE=1

FROM base AS build
ENV PIP_NO_CACHE_DIR=1 PIP_ONLY_BINARY=:all: PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY image/requirements.txt image/
RUN /usr/local/bin/python -m venv --without-pip /opt/tskstream \
 && /usr/local/bin/python -m pip --python /opt/tskstream install --no-deps -r image/requirements.txt
COPY . .
RUN /usr/local/bin/python -m pip --python /opt/tskstream install --no-deps .
# Every model for every processor, unless narrowed: "--kinds anticipating --levels x86-64-v3".
ARG KERNELS=""
RUN python -m tskstream_worker.precompiled $KERNELS

FROM base AS runtime
COPY --from=build /opt/tskstream /opt/tskstream
USER 65532:65532
EXPOSE 8000
ENTRYPOINT ["tskstream"]
CMD ["run"]

FROM runtime AS feeder
USER 0
RUN /usr/local/bin/python -m pip --python /opt/tskstream install --no-cache-dir --no-deps duckdb==2.0.1
COPY examples/make_table.py /opt/examples/
USER 65532:65532

FROM runtime AS worker
