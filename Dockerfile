# docker build -t gpuwhy .                      with nsys
# docker build -t gpuwhy:slim --target slim .   NVML and Triton only
# docs/install.md says how to run them.
ARG BUILD_IMAGE=golang:1.26-bookworm
ARG BASE_IMAGE=debian:bookworm-slim
# Or an image of your own that has nsys on PATH.
ARG NSYS_IMAGE=nvidia-package

FROM ${BASE_IMAGE} AS base

# Cross-compiles, which is far quicker than a compiler under emulation.
FROM --platform=${BUILDPLATFORM} ${BUILD_IMAGE} AS build
ARG TARGETARCH
RUN if [ "$TARGETARCH" != "$(dpkg --print-architecture)" ]; then \
        apt-get update && \
        apt-get install -y --no-install-recommends "crossbuild-essential-$TARGETARCH" && \
        rm -rf /var/lib/apt/lists/*; \
    fi
WORKDIR /src
COPY . .
RUN case "$TARGETARCH" in \
        "$(dpkg --print-architecture)") compiler=gcc ;; \
        amd64) compiler=x86_64-linux-gnu-gcc ;; \
        arm64) compiler=aarch64-linux-gnu-gcc ;; \
        *) echo "gpuwhy is for amd64 and arm64, not $TARGETARCH" >&2 && exit 1 ;; \
    esac && \
    make cross ARCH="$TARGETARCH" ARCH_CC="$compiler" && \
    install -D -t /out/usr/local/bin ".build/linux-$TARGETARCH/otelcol-gpuwhy" ".build/linux-$TARGETARCH/gpuwhy" && \
    install -D -m 644 -t /out/etc/gpuwhy otelcol-config.yaml deploy/*.yaml && \
    install -D -m 644 -t /out/usr/share/doc/gpuwhy LICENSE

FROM build AS slim-root
COPY --from=base / /base
RUN release/slim-root /base /slim

FROM scratch AS slim
COPY --from=slim-root /slim /
COPY --from=build /out /
# The NVIDIA runtime mounts NVML for "utility".
ENV PATH=/usr/local/bin:/usr/bin NVIDIA_DRIVER_CAPABILITIES=utility LISTEN_ADDRESS=0.0.0.0
USER 65532:65532
EXPOSE 9401
ENTRYPOINT ["otelcol-gpuwhy"]
CMD ["--config", "/etc/gpuwhy/otelcol-config.yaml"]

FROM base AS nvidia-package
ARG TARGETARCH
ARG NSYS_REPOSITORY=https://developer.download.nvidia.com/devtools/repos/ubuntu2204
ARG NSYS_PACKAGE=nsight-systems-cli-2025.6.1
# The source is a URL, which hadolint cannot see.
# hadolint ignore=DL3020
ADD ${NSYS_REPOSITORY}/${TARGETARCH}/nvidia.pub /usr/share/keyrings/nsys.asc
RUN export DEBIAN_FRONTEND=noninteractive && \
    apt-get update && \
    apt-get install -y --no-install-recommends ca-certificates && \
    chmod 644 /usr/share/keyrings/nsys.asc && \
    echo "deb [signed-by=/usr/share/keyrings/nsys.asc] $NSYS_REPOSITORY/$TARGETARCH/ /" >/etc/apt/sources.list.d/nsys.list && \
    apt-get update && \
    apt-get install -y --no-install-recommends "$NSYS_PACKAGE" && \
    rm -rf /var/lib/apt/lists/* /etc/apt/sources.list.d/nsys.list

# The last stage is the default. It runs as root, since the driver keeps its counters from other users.
FROM ${NSYS_IMAGE} AS nsys
# Without libdw, nsys profiles but writes no report.
RUN apt-get update && \
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates libdw1 tini && \
    rm -rf /var/lib/apt/lists/* && \
    nsys --version
COPY --from=build /out /
# nsys needs CUDA's driver library, which comes with "compute".
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LISTEN_ADDRESS=0.0.0.0 COMMAND=echo
WORKDIR /var/lib/gpuwhy
EXPOSE 9401
# tini reaps the helpers that nsys leaves behind in each round.
ENTRYPOINT ["tini", "-s", "--", "otelcol-gpuwhy"]
CMD ["--config", "/etc/gpuwhy/otelcol-config.yaml"]
