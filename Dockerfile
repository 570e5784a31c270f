# docker build -t gpuwhy .
# docker run --gpus all -p 9401:9401 gpuwhy
ARG BUILD_IMAGE=golang:1.26-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN make build

# Not a static or musl base: the driver's library needs glibc.
FROM ${BASE_IMAGE}
COPY --from=build /src/bin/otelcol-gpuwhy /src/bin/gpuwhy /usr/local/bin/
COPY otelcol-config.yaml /etc/gpuwhy/otelcol-config.yaml
# The NVIDIA container runtime mounts NVML for the "utility" capability.
ENV NVIDIA_DRIVER_CAPABILITIES=utility LISTEN_ADDRESS=0.0.0.0
USER 65532:65532
EXPOSE 9401
ENTRYPOINT ["otelcol-gpuwhy"]
CMD ["--config", "/etc/gpuwhy/otelcol-config.yaml"]
