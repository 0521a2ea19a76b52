# Build from the repository's root: docker build -f deploy/Dockerfile -t rhonode .

FROM python:3.11-slim-bookworm AS build
# Give PyTorch's index of CPU builds here for an image that is several gigabytes smaller.
ARG TORCH_INDEX
WORKDIR /source
COPY constraints.txt ./
RUN python -m venv /opt/rhonode \
    && /opt/rhonode/bin/pip install --no-cache-dir --no-deps -c constraints.txt ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch
COPY pyproject.toml README.md ./
COPY conversion conversion
COPY db db
COPY models models
COPY node node
RUN /opt/rhonode/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --home-dir /var/lib/rhonode --shell /usr/sbin/nologin rhonode \
    && install -d -o rhonode -g rhonode -m 700 /var/lib/rhonode
COPY --from=build /opt/rhonode /opt/rhonode
ENV PATH=/opt/rhonode/bin:$PATH RHONODE_HOME=/var/lib/rhonode XDG_CACHE_HOME=/tmp MPLCONFIGDIR=/tmp
USER 10001
VOLUME /var/lib/rhonode
EXPOSE 11112 8112
CMD ["rhonode", "serve"]
