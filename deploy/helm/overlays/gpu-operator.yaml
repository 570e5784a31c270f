# For NVIDIA's GPU Operator from 26.7. An open NVML handle blocks a driver upgrade
# or a MIG change, so the operator changes this label first, and waits for the
# pods that have it in their nodeSelector to go.
nodeSelector:
  nvidia.com/gpu.deploy.client: "true"
