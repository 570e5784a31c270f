# For NVIDIA's GPU Operator before 26.7. An open NVML handle blocks a driver
# upgrade, so the pod borrows the label by which the operator pauses dcgm-exporter.
nodeSelector:
  nvidia.com/gpu.deploy.dcgm-exporter: "true"
