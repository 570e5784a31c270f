# For NVIDIA's GPU Operator before 26.7. values.yaml has the pod leave for a driver upgrade or
# a MIG change. With this it runs only where and when the operator would run dcgm-exporter.
nodeSelector:
  nvidia.com/gpu.deploy.dcgm-exporter: "true"
